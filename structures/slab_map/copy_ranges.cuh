// A whole warp copies out a range for each of its lanes.
//
// A lane that wrote its own pairs would make one request to memory for each. Here a lane only walks its range's leaves,
// and the warp copies each leaf with one lane a slot, so that it is read and written a line at a time.
#pragma once

#include <cstddef>
#include <cstdint>

#include <slabkit/kernels/tile.cuh>
#include <slabkit/structures/slab_map/tree.cuh>

namespace slabkit::detail::slabs {

/// The entries [source, source + count) of a leaf, and where they go.
struct leaf_run {
  handle at;
  std::uint16_t source;
  std::uint16_t count;
  std::size_t target;
};

/// Copies every lane's run.
template <class Tree, class Put>
SLABKIT_INLINE void copy_runs(const Tree& tree, const leaf_run& own, Put put) {
  using leaf = typename Tree::leaf;
  constexpr int width = leaf::slots <= 16 ? 16 : 32;  // Lanes to a leaf.
  constexpr int turns = sizeof(typename leaf::entry) <= 16 ? 4 : 1;  // Loads in flight for each lane.
  constexpr int at_once = turns * 32 / width;
  const auto warp = tile<typename Tree::backend_type>::warp();
  const int offset = warp.lane() % width;
  const lane_mask owners = warp.ballot(own.count != 0);
  warp.sync();  // Passes on each lane's acquire of its leaf.
  SLABKIT_ROLLED
  for (int base = 0; base < 32; base += at_once) {
    if ((owners >> base << (32 - at_once)) == 0) continue;
    leaf_run runs[turns];
    typename leaf::entry entries[turns];
    SLABKIT_UNROLL
    for (int turn = 0; turn < turns; ++turn) {
      runs[turn] = warp.shuffle(own, base + (((turn * 32) + warp.lane()) / width));
      const leaf& slab = tree.template get<leaf>(runs[turn].at);
      const int source = runs[turn].source + offset;
      entries[turn] = offset < runs[turn].count ? typename leaf::entry{slab.key(source), slab.item(source)} : typename leaf::entry{};
    }
    SLABKIT_UNROLL
    for (int turn = 0; turn < turns; ++turn) {
      if (offset < runs[turn].count) put(runs[turn].target + offset, entries[turn].key.value(), Tree::value_of(entries[turn].item));
    }
  }
  Tree::backend_type::fence(acquire{});  // With the sync, an owner's check then covers what other lanes have read.
  warp.sync();
}

/// Calls `put(slot, key, value)` for the pairs of each lane's span, with `slot` counting up to that lane's `end`, and
/// counts one more if there is one. It gives false for a lane that met a writer: what was put for it may be torn, and
/// it must scan by itself.
template <class Tree, class Span, class Put>
SLABKIT_INLINE bool copy_ranges(const Tree& tree, const Span& span, std::size_t& slot, std::size_t end, Put put) {
  using leaf = typename Tree::leaf;
  const auto warp = tile<typename Tree::backend_type>::warp();
  sighting<typename Tree::key_type> sight{};
  if (span.valid) sight = tree.template seek<leaf>(0, span.from);
  bool failed = span.valid && sight.outcome != verdict::here;
  for (handle at = failed ? 0 : sight.at; warp.any(at != 0); sight.rank = 0) {
    const leaf& slab = tree.template get<leaf>(at);
    int stop = sight.seen.count();
    bool last = sight.seen.next() == 0;
    if (at != 0) {
      const auto high = slab.key(leaf::high);
      failed = !Tree::plain_order && !slab.unchanged(sight.seen);
      last = last || failed || !span.until(high.value());
      if (last && !failed) failed = !tree.rank_in(slab, sight.seen, span.until, stop);
    }
    const std::size_t pairs = at == 0 || failed || stop < sight.rank ? 0 : stop - sight.rank;
    const std::size_t fitting = at != 0 && pairs > end - slot ? end - slot : pairs;
    copy_runs(tree, {at, static_cast<std::uint16_t>(sight.rank), static_cast<std::uint16_t>(fitting), slot}, put);
    if (at == 0) continue;

    slot += fitting < pairs ? fitting + 1 : pairs;
    const control seen = sight.seen;
    at = last || fitting < pairs ? 0 : seen.next();
    if (at != 0) sight.seen = tree.template get<leaf>(at).peek();  // The next check's fence makes this an `observe`.
    failed = failed || !slab.unchanged(seen) || !sight.seen.open();
    if (failed) at = 0;
  }
  return !failed;
}

}  // namespace slabkit::detail::slabs
