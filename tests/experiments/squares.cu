// The example in docs/experiments.md.
#include <slabkit/experiments/harness/timing.cuh>

namespace slabkit::experiments {

using Backend = SLABKIT_BACKEND;

void write_squares(trial& running) {
  const std::size_t n = running.count("n");
  const auto stream = shared_stream<Backend>();
  buffer<std::uint64_t, Backend> squares(n);
  std::uint64_t* out = squares.data();
  const auto write = [out] SLABKIT_HD(std::size_t i) { out[i] = i * i; };
  const auto is_wrong = [out] SLABKIT_HD(std::size_t i) { return out[i] != i * i; };

  while (running.next_sample()) {
    squares.zero(stream);
    timed<Backend>(running, stream, [&] { Backend::launch(n, write, stream); });
    running.items(n);
    trial::require(count_where<Backend>(n, is_wrong, stream) == 0, "every square is written");
  }
}

const registration squares([](catalog& all) {
  all.add({.name = "squares",
           .structure = "array",
           .about = "Writes n squares.",
           .axes = {count_axis("log2_n", by_backend<Backend>("20,28", "16"))},
           .run = write_squares});
});

}  // namespace slabkit::experiments
