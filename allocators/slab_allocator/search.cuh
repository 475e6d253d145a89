// Finding free blocks when a warp's list has none.
//
// Each team's leader picks a spot, and the team claims what is free there. Partly used pages come first, then expired
// blocks, then vacant pages, so that a structure that churns does not spread over the pool. An attempt fails only if
// the cursor was off its set, and the leader then moves it; if a set has a stale entry, which the leader then removes;
// or if another thread has marked the blocks. Of claims that overlap, the one that starts lowest keeps some. So the
// search is lock-free.
//
// A kernel gets as many registers as its deepest chain of calls needs, however rare. So each step is a call that makes
// no other, and `persist`, which strings them together, remembers few words.
#pragma once

#include <cstdint>

#include <slabkit/allocators/slab_allocator/claim.cuh>
#include <slabkit/allocators/slab_allocator/page.cuh>
#include <slabkit/allocators/slab_allocator/placement.cuh>
#include <slabkit/allocators/slab_allocator/scavenger.cuh>
#include <slabkit/allocators/slab_allocator/warp_list.cuh>
#include <slabkit/kernels/tile.cuh>

namespace slabkit::detail {

template <backend Backend>
class search {
  using claim = detail::claim<Backend>;
  using page = detail::page<Backend>;
  using placer = detail::placer<Backend>;
  using warp_list = detail::warp_list<Backend>;

 public:
  /// Collective over `lanes`, of which `team` ask this pool for this class. Gives `no_block` if the pool is full.
  SLABKIT_INLINE static std::uint32_t refill(pool_map<Backend> pool, tile<Backend> lanes, tile<Backend> team,
                                             request asked) {
    const progress first = attempt(pool, {lanes, team, asked});
    if (first.got.handle == no_block) return persist(pool, first);
    if (first.got.left.kinds != 0) claim::finish(pool, asked.size(), first.got.left);
    return first.got.handle;
  }

 private:
  struct progress {
    tile<Backend> lanes;  // Those that are still searching.
    tile<Backend> team;
    request asked;
    spot where{};  // To try, or that gave the whole team nothing.
    typename claim::outcome got{};
  };

  /// Most searches end after one attempt, which finds its own spot at the cursor. It makes no call.
  SLABKIT_NOINLINE static progress attempt(pool_map<Backend> pool, progress now) {
    const size_class size = now.asked.size();
    const std::uint32_t end_page = pool.end_page_hint();
    if (!now.asked.is(request::persists)) {
      const bool vacant = !pool.partial(size).may_have_members();
      const bool must_sweep = vacant && retired_blocks<Backend>(pool).seem_ripe();
      if (now.team.leads() && !must_sweep && !now.asked.is(request::list_is_low))
        now.where = placer::draw(pool, now.asked, now.team.size(), vacant, end_page);
    }
    now.where = now.lanes.shuffle(now.where, now.team.leader());
    now.got = claim::take(pool, now.lanes, now.team, size, now.where, end_page);
    const lane_mask short_lanes = now.lanes.ballot(now.got.handle == no_block);
    const lane_mask served = now.team.mask() & ~short_lanes;
    if (now.where && lane_count(served) * pool_tuning::fair_fraction < now.team.size()) now.asked.count_failure();
    if (served != 0) now.where = {};
    return {tile<Backend>(short_lanes), tile<Backend>(now.team.mask() & short_lanes), now.asked, now.where, now.got};
  }

  SLABKIT_NOINLINE static std::uint32_t persist(pool_map<Backend> pool, progress now) {
    const size_class size = now.asked.size();
    if (now.asked.is(request::list_is_low)) warp_list::spill(pool, warp_list(pool, pool.home(), size).number());
    now.asked.set(request::persists);
    now.asked.add_salt(now.where.first);
    scavenger<Backend> scavenger;
#ifndef __CUDA_ARCH__
    scavenger = {};  // g++ cannot see that `start` comes first, and would warn.
#endif
    while (true) {
      if (now.got.left.kinds != 0) claim::finish(pool, size, now.got.left);
      if (now.got.handle != no_block) return now.got.handle;
      if (now.team.leads()) {
        if (now.where) now.where = reconsider(pool, now.asked, now.where);
        if (!now.where) now.where = choose(pool, now.asked, now.team.size(), scavenger);
      }
      now.lanes.sync();
      const bool is_full = !now.lanes.shuffle(static_cast<bool>(now.where), now.team.leader());
      now.lanes = now.lanes.partition(is_full);
      if (is_full) return no_block;
      now = attempt(pool, now);
    }
  }

  /// None if the pool is full.
  SLABKIT_INLINE static spot choose(pool_map<Backend> pool, request& asked, std::uint32_t lanes,
                                    scavenger<Backend>& scavenger) {
    const bool contended = asked.is(request::contended);
    for (bool vacant = contended;; vacant = !vacant) {
      if (vacant && !asked.is(request::swept)) {
        asked.set(request::swept);
        if (retired_blocks<Backend>(pool).sweep_ripe()) vacant = contended;
      }
      // Vacant pages are always opened in order, so that few are part full.
      const spot found =
          vacant || !contended ? placer::seek(pool, asked, lanes, vacant) : placer::anywhere(pool, asked, lanes);
      if (found) return found;
      if (vacant == contended) continue;
      if (!asked.is(request::scavenging)) scavenger.start(pool, asked.size());
      asked.set(request::scavenging);
      asked.set(request::with_surplus, false);
      if (!scavenger.step(pool)) return {};
    }
  }

  /// After a spot that gave nothing: another try in its page if that may help, or none.
  SLABKIT_INLINE static spot reconsider(pool_map<Backend> pool, request& asked, spot failed) {
    const size_class size = asked.size();
    const slot_grid grid(pool, size);
    const page chosen(pool, grid.page_of(failed.first));
    if (!failed.is(spot::retry)) {
      if (chosen.number() >= pool.end_page_hint()) return {};
      if (!pool.pages_for(size, failed.is(spot::vacant)).contains(chosen.number())) return {};
      if (failed.is(spot::vacant) && page::convert(chosen, size))
        return {failed.first, failed.count_and_flags | spot::retry};
    }
    const std::uint32_t group = page::group_with_room(chosen, size, grid.group_of(failed.first));
    if (group == page::no_group) {
      Backend::reached("allocator.refile");
      page::refile(chosen, size);
      if (failed.is(spot::vacant)) placer::leap(pool, size, chosen.number(), asked.count_stale());
      return {};
    }
    Backend::reached("allocator.lost_race");
    if (failed.is(spot::retry)) return {};
    return {grid.slot(chosen.number(), group),
            least(failed.count(), grid.group_slots()) | (failed.count_and_flags & spot::vacant) | spot::retry};
  }
};

}  // namespace slabkit::detail
