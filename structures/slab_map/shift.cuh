// A whole warp makes room in, or closes up, one slab for each of its lanes.
//
// A lane that moves its own entries makes a request to L2 for every chunk, and those requests limit the rate of
// updates. Where a slab is one line of 32-bit words, eight lanes read it with one request and write it with another.
#pragma once

#include <cstdint>

#include <slabkit/kernels/tile.cuh>
#include <slabkit/structures/slab_map/slab.cuh>

namespace slabkit::detail::slabs {

/// One entry to put into, or take out of, a slab that the lane has locked.
template <class Slab>
struct shift {
  handle at;  ///< Zero if the lane has none.
  int slot;
  int count;
  typename Slab::entry added;
};

/// With fewer, each lane is done sooner by itself.
inline constexpr int fewest_shifts = 12;

/// Whether these lanes are a whole warp, in which each lock has one holder.
template <class Slab, class Crew, class Backend>
SLABKIT_INLINE bool can_help(tile<Backend> lanes, const Crew& team) {
  return Slab::is_one_line && Backend::warp_size == 32 && lanes.size() == 32 && !team.shared();
}

/// Whether they should leave their shifts to `shift_together`.
template <class Slab, class Crew, class Backend>
SLABKIT_INLINE bool can_shift_together(tile<Backend> lanes, const Crew& team) {
  return can_help<Slab>(lanes, team) && lane_count(lanes.ballot(team.joined())) >= fewest_shifts;
}

/// Comes just before the crews unlock.
template <bool Inserting, class Slab, class Tree>
SLABKIT_INLINE void shift_together([[maybe_unused]] const Tree& tree, [[maybe_unused]] const shift<Slab>& own) {
  using backend_type = typename Tree::backend_type;
  if constexpr (Slab::is_one_line && backend_type::warp_size == 32) {
    constexpr int turns = 4;  // Loads in flight for each lane.
    const auto warp = tile<backend_type>::warp();
    const int part = warp.lane() % 8;
    const int first = part % 4 * 4;  // The first slot of this lane's keys or items.
    const int own_end = own.at == 0 ? 0 : own.count + (Inserting ? 1 : 0);
    const lane_mask owners = warp.ballot(own.at != 0);

    warp.sync();  // Passes on each lock, and what its holder has written so far.
    SLABKIT_ROLLED
    for (int base = 0; base < 32; base += 4 * turns) {
      if (static_cast<std::uint16_t>(owners >> base) == 0) continue;
      const auto owner = [&](int turn) { return base + (4 * turn) + (warp.lane() / 8); };
      chunk<std::uint32_t> held[turns]{};
      handle slabs[turns];
      int spans[turns];
      SLABKIT_UNROLL
      for (int turn = 0; turn < turns; ++turn) {
        slabs[turn] = warp.shuffle(own.at, owner(turn));
        spans[turn] = warp.shuffle((own_end << 8) | own.slot, owner(turn));
        if (first + 4 <= spans[turn] % 256 || first >= spans[turn] / 256) slabs[turn] = 0;
        if (slabs[turn] != 0) held[turn] = tree.template get<Slab>(slabs[turn]).read_part(part);
      }
      SLABKIT_UNROLL
      for (int turn = 0; turn < turns; ++turn) {
        const int slot = (spans[turn] % 256) - first;
        const int end = (spans[turn] / 256) - first;
        const auto& was = held[turn].words;
        chunk<std::uint32_t> now;
        if constexpr (Inserting) {
          const std::uint32_t before = warp.shuffle(was[3], (warp.lane() + 31) % 32);
          const auto added = warp.shuffle(own.added, owner(turn));
          const std::uint32_t word = part < 4 ? added.key.words[0] : added.item.words[0];
          SLABKIT_UNROLL
          for (int i = 0; i < 4; ++i)
            now.words[i] = i < slot || i >= end ? was[i] : i == slot ? word : i == 0 ? before : was[(i + 3) % 4];
        } else {
          const std::uint32_t after = warp.shuffle(was[0], (warp.lane() + 1) % 32);
          SLABKIT_UNROLL
          for (int i = 0; i < 4; ++i)
            now.words[i] = i < slot || i + 1 >= end ? was[i] : i == 3 ? after : was[(i + 1) % 4];
        }
        if (slabs[turn] != 0) tree.template get<Slab>(slabs[turn]).write_part(part, now);
      }
    }
    warp.sync();  // Puts the writes before each owner's release.
  }
}

}  // namespace slabkit::detail::slabs
