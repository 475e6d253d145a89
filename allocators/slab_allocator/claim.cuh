// Taking the blocks of a spot. The lanes that ask for one class are a *team*.
//
// Each lane marks a group of the spot, or a chunk of groups, if those are wholly free and adjoin. If there are none,
// the leader marks a stretch of its group. Either is a run: each lane takes a block, and the rest goes to the warp's
// list. Where free blocks lie apart, each lane gleans one for itself instead.
//
// Whatever is seldom needed is left as chores for a call of its own. Here it would make every claim spill registers,
// and a fence waits for those stores.
#pragma once

#include <cstdint>

#include <cuda/std/bit>

#include <slabkit/allocators/slab_allocator/page.cuh>
#include <slabkit/allocators/slab_allocator/placement.cuh>
#include <slabkit/allocators/slab_allocator/warp_list.cuh>
#include <slabkit/kernels/tile.cuh>

namespace slabkit::detail {

/// What a lane has left to do after a claim.
struct chores {
  enum kind : std::uint8_t {
    unmark_groups = 7,  ///< A bit for each of the groups after that of `place`, which are marked and not used.
    unmark_bits = 8,    ///< So are the `bits` of that group.
    check_full = 16,    ///< Its page may be full now.
    prune = 32,         ///< A set has no page of its region any more.
    release_run = 64,   ///< Alone: `bits` blocks from handle `place` on have been put out of the list.
  };

  std::uint32_t kinds = 0;
  std::uint32_t place = 0;  // A slot.
  std::uint32_t bits = 0;
};

/// Several teams may share `lanes`. Every collective is over all of them, so that the teams keep in step.
template <backend Backend>
class claim {
  using page = detail::page<Backend>;

 public:
  struct outcome {
    std::uint32_t handle = no_block;
    chores left;
  };

  /// Collective over `lanes`.
  SLABKIT_INLINE static outcome take(pool_map<Backend> pool, tile<Backend> lanes, tile<Backend> team, size_class size,
                                     spot where, std::uint32_t end_page) {
    const slot_grid grid(pool, size);
    std::uint32_t slot = where.first + (team.rank() * grid.stride(where));
    const page chosen(pool, grid.page_of(slot));
    const std::uint32_t group = grid.group_of(slot);

    typename page::sight seen{};
    bool is_member = false;
    if (slot - where.first < where.count() && chosen.number() - 1 < end_page - 1) {  // Slots can wrap to page 0.
      const bool is_listed = pool.pages_for(size, where.is(spot::vacant)).contains(chosen.number());
      seen = chosen.glance(group, size);
      is_member = is_listed || where.is(spot::retry);
      if (!is_member) seen = {};
    }
    const std::uint32_t room = seen.room;
    const bool is_whole = room != 0 && room == chosen.valid(group, size) && where.count() >= grid.group_slots() &&
                          (seen.chunk_is_free || !where.is(spot::in_chunks));
    // A vacant page's run starts with the leader, who may have converted the page and must then open it.
    const lane_mask wholes = lanes.ballot(is_whole) & team.mask();
    const lane_mask onward = team.mask() & (where.is(spot::vacant) ? ~0U : wholes | (0U - wholes));
    const lane_mask breaks = onward & ~wholes;
    const lane_mask joined = onward & (breaks - 1) & ~breaks;
    std::uint32_t wanted = (joined >> lanes.lane()) % 2 == 1 ? room : 0;
    if (team.leads() && joined == 0) wanted = stretch_near(room, slot % grid.group_slots(), where.count());

    const bool is_sparse = team.leads() && is_member && joined == 0 && cuda::std::popcount(wanted) < team.size();
    const bool gleans = (lanes.ballot(is_sparse && !where.is(spot::vacant) && team.size() > 1) & team.mask()) != 0;
    lanes = lanes.partition(gleans);
    if (!gleans) return take_run(pool, lanes, team, size, {slot, wanted, joined, where.is(spot::in_chunks)});
    // A lane takes the lowest block of its own group, or the highest of another. Those beyond the spot spread over its
    // first page.
    if (!is_member) slot = grid.slot(grid.page_of(where.first), team.rank() * chosen.groups(size) / 32);
    const bool borrows = room == 0 && seen.room_beside != 0;
    return glean(pool, size, borrows ? slot ^ group_blocks : slot,
                 borrows ? highest_bit(seen.room_beside) : room & (0U - room));
  }

  SLABKIT_NOINLINE static void finish(pool_map<Backend> pool, size_class size, chores left) {
    if (left.kinds == chores::release_run) return page::release_run(pool, {left.place, left.bits}, size);
    const slot_grid grid(pool, size);
    const page chosen(pool, grid.page_of(left.place));
    SLABKIT_ROLLED
    for (std::uint32_t rest = left.kinds % chores::check_full; rest != 0; rest &= rest - 1) {
      const std::uint32_t group = grid.group_of(left.place);
      chosen.unmark(rest == chores::unmark_bits ? block_set{group, left.bits}
                                                : block_set{group + 1 + cuda::std::countr_zero(rest), whole_group});
    }
    if ((left.kinds & chores::prune) != 0 || ((left.kinds & chores::check_full) != 0 && chosen.withdraw_if_full(size)))
      chosen.prune_sets(size);
  }

 private:
  /// A lane's part in a run.
  struct part {
    std::uint32_t slot;
    std::uint32_t wanted;  // Of that slot's group.
    lane_mask joined;      // The lanes that want whole groups.
    bool in_chunks;
  };

  /// Collective over `lanes`.
  SLABKIT_INLINE static outcome take_run(pool_map<Backend> pool, tile<Backend> lanes, tile<Backend> team,
                                         size_class size, part own) {
    const slot_grid grid(pool, size);
    const page chosen(pool, grid.page_of(own.slot));
    const std::uint32_t group = grid.group_of(own.slot);
    const bool joins = own.wanted != 0 && own.joined != 0;
    const std::uint32_t more = joins && own.in_chunks ? page::chunk_groups - 1 : 0;

    const std::uint32_t taken = own.wanted == 0 ? 0 : chosen.mark({group, own.wanted});
    const std::uint32_t more_won = chosen.mark_groups(group + 1, more);
    const std::uint32_t won = own.wanted & ~taken;
    // Of the warps that share a page, the last to mark its groups sees the page's last group full.
    const bool ends_run = won != 0 && (own.joined >> lanes.lane()) <= 1 && chosen.is_read_at_once(size);
    const std::uint32_t last_group = chosen.groups(size) - 1;
    const std::uint32_t last_marks = ends_run ? Backend::load(chosen.used(last_group), relaxed{}) : 0;
    const bool is_confirmed = won != 0 && chosen.confirm(size);
    chores left{last_marks == chosen.valid(last_group, size) ? +chores::check_full : 0U, own.slot, 0};

    // If any lane has lost a race, the run is what its first lane has in one piece, and leaves no surplus.
    const bool has_lost = own.wanted != 0 && (!is_confirmed || won != own.wanted || more_won != low_bits(more));
    const bool is_intact = (lanes.ballot(has_lost) & team.mask()) == 0;
    const int head = first_lane(own.joined != 0 ? own.joined : team.mask());
    std::uint32_t kept = won;
    if (!is_intact) {
      Backend::reached(more_won != 0 ? "allocator.chunk_broken" : "allocator.run_broken");
      kept = lanes.lane() == head && is_confirmed ? stretch_near(won, 0, team.size()) : 0;
      left = {more_won | (won != kept ? +chores::unmark_bits : 0U), own.slot, won & ~kept};
    }
    const std::uint32_t index = (group * group_blocks) + cuda::std::countr_zero(kept);
    const std::uint32_t stride = own.in_chunks ? chunk_slots : grid.group_slots();
    block_run run{chosen.handle(index, size), static_cast<std::uint32_t>(cuda::std::popcount(kept))};
    if (is_intact && joins) run.count = lane_count(own.joined) * stride;
    if (size.is_halfway() && kept != 0) run.count = least(run.count, chosen.blocks(size) - index);
    run = lanes.shuffle(run, head);

    if (is_intact && kept != 0 && index + (joins ? stride : cuda::std::popcount(kept)) >= chosen.blocks(size)) {
      left.kinds = chores::check_full;
      if (run.first <= chosen.handle(0, size)) left.kinds = chosen.withdraw(size) ? +chores::prune : 0U;
    }
    lanes.sync();  // Passes on what each lane has acquired.
    const std::uint32_t needed = team.size();
    if (lanes.lane() == head && run.count > needed) {
      const block_run displaced = warp_list<Backend>(pool, pool.home(), size).restock(run.after(needed, size));
      if (displaced.count != 0) left = {chores::release_run, displaced.first, displaced.count};
    }
    const std::uint32_t rank = team.rank();
    return {rank < run.count ? run.at(rank, size) : no_block, left};
  }

  /// Tries for any one block of the slot's page. It starts with `bit` of the slot's group, if that is not zero.
  SLABKIT_INLINE static outcome glean(pool_map<Backend> pool, size_class size, std::uint32_t slot, std::uint32_t bit) {
    const slot_grid grid(pool, size);
    const page chosen(pool, grid.page_of(slot));
    std::uint32_t group = grid.group_of(slot);
    SLABKIT_ROLLED
    for (int tries = pool_tuning::tries_per_glean; true; --tries) {
      const std::uint32_t marked = bit == 0 ? whole_group : chosen.mark({group, bit});
      if ((bit & ~marked) != 0) break;
      if (tries == 0) return {};
      std::uint32_t room = chosen.valid(group, size) & ~marked;
      if (room == 0) {
        group = (group + 1) * group_blocks < chosen.blocks(size) ? group + 1 : 0;
        room = chosen.glance(group, size).room;
      }
      bit = highest_bit(room);
    }
    if (!chosen.confirm(size)) return {no_block, {chores::unmark_bits, grid.slot(chosen.number(), group), bit}};
    Backend::reached("allocator.glean");
    return {chosen.handle((group * group_blocks) + log2_of(bit), size), {}};
  }
};

}  // namespace slabkit::detail
