// A whole warp copies out a range for each of its lanes.
//
// A lane that wrote its own pairs would make one request to memory for each, and leave every sector half written. Here
// a lane only notes which leaves its range lies in. The warp then copies one range at a time, with one lane a pair,
// and then its lane checks that its leaves are unchanged. Only a plain order may be used, as keys are compared
// before that check.
#pragma once

#include <cstddef>
#include <cstdint>

#include <slabkit/kernels/tile.cuh>
#include <slabkit/structures/slab_map/tree.cuh>

namespace slabkit::detail::slabs {

/// A piece of a range that lies in a few adjoining leaves, and where it is to go.
struct stretch {
  static constexpr int most_leaves = 6;

  std::size_t target;
  handle leaves[most_leaves];
  /// Byte `i` counts the pairs of the leaves before leaf `i + 1`. Past the last leaf it is 255.
  std::uint64_t starts;
  std::uint16_t skipped;  ///< The first leaf's pairs that lie before the range.
  std::uint16_t pairs;

  struct location {
    handle leaf;
    int slot;
  };

  [[nodiscard]] SLABKIT_INLINE location locate(int pair) const {
    location found{leaves[0], pair + skipped};
    SLABKIT_UNROLL
    for (int i = 1; i < most_leaves; ++i) {
      const int slot = pair + skipped - static_cast<int>((starts >> (8 * (i - 1))) & 255);
      found = {slot >= 0 ? leaves[i] : found.leaf, slot >= 0 ? slot : found.slot};
    }
    return found;
  }
};

/// How many lanes' stretches are copied at once, so that their loads overlap.
template <class Tree>
inline constexpr int stretches_at_once = sizeof(typename Tree::leaf::entry) <= 8 ? 8 : 4;

/// Copies the stretches of the lanes from `base` on. Each step gives a stretch a whole warp, and then a quarter of one,
/// so that a few pairs over 32 do not cost as much again.
template <class Tree, class Put>
SLABKIT_INLINE void copy_stretches(const Tree& tree, const stretch& own, int base, Put put) {
  using leaf = typename Tree::leaf;
  constexpr int owners = stretches_at_once<Tree>;
  constexpr int turns = owners + (owners / 4);
  const auto warp = tile<typename Tree::backend_type>::warp();
  const int lane = warp.lane();
  SLABKIT_ROLLED
  for (int first = 0; warp.any(lane >= base && lane < base + owners && first < own.pairs); first += 32 + 8) {
    typename leaf::entry entries[turns]{};
    std::size_t targets[turns];
    bool copies[turns];
    SLABKIT_UNROLL
    for (int i = 0; i < turns; ++i) {
      const stretch theirs = warp.shuffle(own, base + (i < owners ? i : (4 * (i - owners)) + (lane / 8)));
      const int pair = first + (i < owners ? lane : 32 + (lane % 8));
      const stretch::location source = theirs.locate(pair);
      const leaf& slab = tree.template get<leaf>(source.leaf);
      copies[i] = pair < theirs.pairs;
      targets[i] = theirs.target + pair;
      if (copies[i]) entries[i] = {slab.key(source.slot), slab.item(source.slot)};
    }
    SLABKIT_UNROLL
    for (int i = 0; i < turns; ++i) {
      if (copies[i]) put(targets[i], entries[i].key.value(), Tree::value_of(entries[i].item));
    }
  }
  Tree::backend_type::fence(acquire{});  // With the sync, an owner's check then covers what other lanes have read.
  warp.sync();
}

/// The versions of a stretch's leaves. Past the last leaf they are blank.
struct versions {
  control of[stretch::most_leaves];
};

/// Notes the leaves from `sight` on that the span seems to reach, leaves `sight` at the last, and counts the pairs
/// before that one. It reads each high bound together with its control word and not after it, which saves a trip but
/// makes this a guess.
template <class Tree, class Until>
SLABKIT_INLINE int note_leaves(const Tree& tree, const Until& until, int room, sighting<typename Tree::key_type>& sight,
                               stretch& own, versions& seen) {
  using leaf = typename Tree::leaf;
  auto high = tree.template get<leaf>(sight.at).key(leaf::high);
  int before = 0;
  SLABKIT_UNROLL
  for (int i = 0; i < stretch::most_leaves; ++i) {
    own.leaves[i] = sight.at;
    seen.of[i] = sight.seen;
    if (i + 1 == stretch::most_leaves || !sight.seen.open() || sight.seen.next() == 0 || !until(high.value()) ||
        before + sight.seen.count() - own.skipped > room) {
      break;
    }
    before += sight.seen.count();
    own.starts ^= static_cast<std::uint64_t>(before ^ 255) << (8 * i);
    sight.at = sight.seen.next();
    sight.seen = tree.template get<leaf>(sight.at).peek();
    high = tree.template get<leaf>(sight.at).key(leaf::high);
    Tree::backend_type::fence(acquire{});  // Makes the peek an `observe`.
  }
  return before;
}

/// Copies every lane's stretch, and gives whether this lane's leaves were unchanged.
template <class Tree, class Put>
SLABKIT_INLINE bool copy_and_check(const Tree& tree, const stretch& own, const versions& seen, Put put) {
  const auto warp = tile<typename Tree::backend_type>::warp();
  warp.sync();  // Passes on each lane's acquires of its leaves.
  versions now;
  SLABKIT_ROLLED
  for (int base = 0; base < 32; base += stretches_at_once<Tree>) {
    copy_stretches(tree, own, base, put);
    if (warp.lane() < base || warp.lane() >= base + stretches_at_once<Tree>) continue;
    SLABKIT_UNROLL
    for (int i = 0; i < stretch::most_leaves; ++i) {  // At once, while the leaves are still in L2.
      if (own.leaves[i] != 0) now.of[i] = tree.template get<typename Tree::leaf>(own.leaves[i]).peek();
    }
  }
  bool unchanged = true;
  SLABKIT_UNROLL
  for (int i = 0; i < stretch::most_leaves; ++i) unchanged &= now.of[i].bits() == seen.of[i].bits();
  return unchanged;
}

/// Calls `put(slot, key, value)` for the pairs of each lane's span, with `slot` counting up to that lane's `end`, and
/// counts one more if there is one. It gives false for a lane that met a writer: what was put for it may be torn, and
/// it must scan by itself.
template <class Tree, class Span, class Put>
SLABKIT_INLINE bool copy_ranges(const Tree& tree, const Span& span, std::size_t& slot, std::size_t end, Put put) {
  using leaf = typename Tree::leaf;
  sighting<typename Tree::key_type> sight{};
  if (span.valid) sight = tree.template seek<leaf>(0, hurried<decltype(span.from)>{span.from});
  bool failed = span.valid && sight.outcome != verdict::here;

  for (bool more = span.valid && !failed; tile<typename Tree::backend_type>::warp().any(more); sight.rank = 0) {
    stretch own{slot, {}, ~std::uint64_t{0}, static_cast<std::uint16_t>(sight.rank), 0};
    versions seen;
    if (more) {
      const int room = end - slot < 255 ? static_cast<int>(end - slot) : 255;
      const int before = note_leaves(tree, span.until, room, sight, own, seen);
      // The last leaf's own bounds confirm the guess.
      const auto last =
          tree.template look_since<leaf>(sight.at, 0, sight.seen, hurried<decltype(span.until)>{span.until});
      failed = last.outcome != verdict::here && last.outcome != verdict::right;
      const int through = before + (last.outcome == verdict::right ? sight.seen.count() : last.rank);
      const int pairs = failed || through < own.skipped ? 0 : through - own.skipped;
      own.pairs = pairs < room ? pairs : room;
      slot += pairs > room ? room + 1 : pairs;
      more = last.outcome == verdict::right && pairs <= room;
    }
    failed |= !copy_and_check(tree, own, seen, put);
    more = more && !failed;
    if (!more) continue;
    sight.at = sight.seen.next();
    sight.seen = tree.template get<leaf>(sight.at).observe();
  }
  return !failed;
}

}  // namespace slabkit::detail::slabs
