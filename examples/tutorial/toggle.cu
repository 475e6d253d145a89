// An experiment of the tutorial's own: what a lock costs when many threads want it.
#include <cstddef>
#include <cstdint>

#include <slabkit/experiments/harness/timing.cuh>

#include "chain_map.cuh"

namespace tutorial {

using namespace slabkit::experiments;
using Backend = SLABKIT_BACKEND;

void toggle(trial& running) {
  const std::size_t threads = running.count("threads");
  const std::size_t keys = running.count("hot_keys");
  const auto stream = shared_stream<Backend>();
  chain_map<std::uint64_t, std::uint64_t, Backend> map;
  map.reserve(threads);
  const auto ref = map.ref();
  const auto come_and_go = [=] SLABKIT_HD(std::size_t i) {
    if (ref.insert(i % keys, i) == status::inserted) ref.erase(i % keys);
  };

  while (running.next_sample()) {
    timed<Backend>(running, stream, [&] { Backend::launch(threads, come_and_go, stream); });
    running.items(threads);
    map.wait(stream);
    trial::require(map.size() == 0, "each key is erased by the thread that inserted it");
  }
}

const registration added([](catalog& all) {
  all.add({.name = "toggle",
           .structure = "chain_map",
           .about = "Each thread inserts one of a few keys, and erases it if it won.",
           .axes = {count_axis("threads", "4096"), count_axis("log2_hot_keys", "0..12:4")},
           .run = toggle});
});

}  // namespace tutorial
