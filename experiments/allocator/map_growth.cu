// What the per-warp lists are worth to a structure: the same `slab_map` on pools with and without them.
#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <slabkit/experiments/harness/timing.cuh>
#include <slabkit/experiments/keys/random.cuh>
#include <slabkit/structures/slab_map.cuh>

namespace slabkit::experiments::allocator {

using Backend = SLABKIT_BACKEND;
using map_type = slab_map<std::uint32_t, std::uint32_t, Backend>;

/// Inserts the keys of one seeded sequence, from number `first` on.
struct insert_keys {
  map_type::ref_type map;
  std::uint64_t seed;
  std::size_t first;

  SLABKIT_HD void operator()(std::size_t i) const {
    const auto key = static_cast<std::uint32_t>(scramble(first + i, 32, seed));
    static_cast<void>(map.insert(key, ~key));  // The size shows whether it worked.
  }
};

namespace {

template <bool Lists>
void measure_growth(trial& t) {
  const auto stream = shared_stream<Backend>();
  const std::size_t pairs = t.count("n");
  while (t.next_sample()) {
    map_type map(slab_allocator<Backend>({.per_warp_lists = Lists}));
    map.reserve(pairs, stream);
    // Each batch doubles the map, and only the last is timed.
    for (std::size_t size = 0; size < pairs;) {
      const std::size_t end = size == 0 ? 1 : (size < pairs / 2 ? std::min(2 * size, pairs / 2) : pairs);
      const auto insert = [&] { Backend::launch(end - size, insert_keys{map.ref(), t.seed(), size}, stream); };
      if (end == pairs) {
        timed<Backend>(t, stream, insert);
        t.items(end - size);
      } else {
        insert();
      }
      size = end;
    }
    trial::require(map.size(stream) == pairs, "every key is inserted");
  }
}

const registration added([](catalog& all) {
  for (const bool lists : {true, false}) {
    all.add({.name = "map_growth",
             .structure = lists ? "slab_allocator" : "slab_allocator_no_lists",
             .about = "Ref inserts double a slab_map to n pairs, so that nearly every slab splits.",
             .axes = {count_axis("log2_n", by_backend<Backend>("20,24", "18"), 2)},
             .run = lists ? measure_growth<true> : measure_growth<false>});
  }
  all.preset("allocator", {"map_growth"});
});

}  // namespace
}  // namespace slabkit::experiments::allocator
