#include <cstddef>

#include <slabkit/experiments/harness/timing.cuh>

namespace research {

using namespace slabkit::experiments;
using Backend = SLABKIT_BACKEND;

void zero(trial& sampled) {
  const auto stream = shared_stream<Backend>();
  slabkit::buffer<char, Backend> bytes(sampled.count("bytes"));
  while (sampled.next_sample()) {
    timed<Backend>(sampled, stream, [&] { bytes.zero(stream); });
    sampled.bytes(bytes.size());
    trial::require(slabkit::fetch<Backend>(bytes.end() - 1, stream) == 0, "the last byte is zero");
  }
}

const registration added([](catalog& all) {
  all.add({.name = "zero",
           .structure = "buffer",
           .about = "Zeroes a buffer.",
           .axes = {count_axis("log2_bytes", "16,20")},
           .run = zero});
});

}  // namespace research
