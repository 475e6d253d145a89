// Holding all of a slab's keys, and its bounds, against a position in one trip to memory.
//
// A lane that reads the keys by itself makes a request for each chunk, and requests limit the rate of finds. When a
// whole warp is at it, four lanes read each lane's slab with one request. Updates are limited by their latency, and go
// alone.
#pragma once

#include <cstdint>

#include <slabkit/kernels/tile.cuh>
#include <slabkit/structures/slab_map/slab.cuh>

namespace slabkit::detail::slabs {

/// A bit for each key cell.
struct standing {
  std::uint32_t before;
  std::uint32_t equal;  ///< Only for a position with `matches`.
};

template <class Key, int Count, class Position>
SLABKIT_INLINE standing compare(const cell<Key> (&keys)[Count], const Position& position) {
  standing result{};
  SLABKIT_UNROLL
  for (int i = 0; i < Count; ++i) {
    result.before |= position(keys[i].value()) ? 1U << i : 0;
    if constexpr (requires { position.matches(keys[i].value()); })
      result.equal |= position.matches(keys[i].value()) ? 1U << i : 0;
  }
  return result;
}

template <bool Hint, class Backend, class Slab, class Position>
SLABKIT_INLINE standing compare_together(const Slab& slab, const Position& position) {
  const auto warp = tile<Backend>::warp();
  const int part = warp.lane() % 4;
  const int first = warp.lane() - part;
  cell<typename Slab::key_type> keys[4][4];
  warp.sync();  // Passes on each lane's acquire of its slab.
  SLABKIT_UNROLL
  for (int owner = 0; owner < 4; ++owner)
    warp.shuffle(&slab, first + owner)->template read_keys<Hint>(4 * part, keys[owner]);

  std::uint32_t bytes = 0;  // One for each owner, with four bits of each kind.
  SLABKIT_UNROLL
  for (int owner = 0; owner < 4; ++owner) {
    Position wanted = position;
    wanted.key = warp.shuffle(position.key, first + owner);
    const standing theirs = compare(keys[owner], wanted);
    bytes |= (theirs.before | (theirs.equal << 4)) << (8 * owner);
  }
  if (!Hint) Backend::fence(acquire{});  // With the sync, an owner's check then covers what other lanes have read.
  warp.sync();

  standing result{};
  SLABKIT_UNROLL
  for (int helper = 0; helper < 4; ++helper) {
    const std::uint32_t byte = warp.shuffle(bytes, first + helper) >> (8 * part);
    result.before |= (byte & 15) << (4 * helper);
    result.equal |= ((byte >> 4) & 15) << (4 * helper);
  }
  return result;
}

/// For a plain order only, since the keys may be torn.
template <bool Hint, class Backend, class Slab, class Position>
SLABKIT_INLINE standing compare_all(const Slab& slab, const Position& position) {
  using key_cell = cell<typename Slab::key_type>;
  if constexpr (Backend::warp_size == 32 && Slab::key_cells == 16 && sizeof(key_cell) == 4 &&
                requires { position.together; }) {
    if (position.together && tile<Backend>::active().size() == 32) {
      Backend::reached("slab_map.compare_together");
      return compare_together<Hint, Backend>(slab, position);
    }
  }
  key_cell keys[Slab::key_cells];
  slab.template read_keys<Hint>(0, keys);
  return compare(keys, position);
}

}  // namespace slabkit::detail::slabs
