// Finding free blocks when a warp's list has none.
//
// A search places itself in a page, claims a run there, and puts what it does not need in the warp's list. A step is
// repeated only after another thread has taken blocks or a stale entry has left a set, so the search is lock-free.
//
// A processor's warps all tend to search at once, so what counts is the number of instructions. And a kernel gets as
// many registers as its deepest chain of calls needs, however rare. So each step is a call that makes no other, and
// `find`, which strings them together, remembers only three words.
#pragma once

#include <cstdint>

#include <cuda/std/bit>

#include <slabkit/allocators/slab_allocator/page.cuh>
#include <slabkit/allocators/slab_allocator/placement.cuh>
#include <slabkit/allocators/slab_allocator/scavenger.cuh>
#include <slabkit/allocators/slab_allocator/warp_list.cuh>

namespace slabkit::detail {

template <backend Backend>
class search {
  using page = detail::page<Backend>;
  using placer = detail::placer<Backend>;

 public:
  /// At least one block, unless the pool is full. `salt` should differ from call to call.
  SLABKIT_INLINE static block_run find(pool_map<Backend> pool, request asked, std::uint32_t salt) {
    std::uint32_t random = (salt << 20) + (Backend::home() * 32) + Backend::lane();
    std::uint32_t region = placer::home_region;
    scavenger<Backend> scavenger;
    while (true) {
      random = scramble(random);
      const placement place = placer::place(pool, asked, region, random);
      region = place.page / region_pages;
      if (place.found == placement::sweep_region) {
        asked.set(request::swept);
        retired_blocks<Backend>(pool).sweep_in_region(region, random);
      } else if (place.found != placement::no_page) {
        if (const block_run found = try_page(pool, asked, place); found.count != 0) return found;
      } else if (region = placer::other_region(pool, asked, random); region == no_member) {
        if (!asked.is(request::scavenging)) scavenger.start(pool, asked.size());
        asked.set(request::scavenging);
        asked.set(request::with_surplus, false);
        if (!scavenger.step(pool)) return {};
        region = placer::home_region;
      }
    }
  }

 private:
  /// Why a claim got nothing. It is passed as the `first` of an empty run.
  enum setback : std::uint8_t { other_class, misfiled, lost_race };

  SLABKIT_INLINE static block_run try_page(pool_map<Backend> pool, request& asked, placement place) {
    asked.set(request::vacant, place.found == placement::vacant_page);
    asked.set(request::converted, false);
    block_run found = claim(pool, asked, place);
    if (found.count == 0 && found.first == other_class) {
      if (!page::convert(page(pool, place.page), asked.size())) return {};
      asked.set(request::converted);
      found = claim(pool, asked, place);
    }
    if (found.count != 0) {
      if (found.count > asked.blocks()) keep(pool, found.after(asked.blocks(), asked.size()), asked.size());
    } else if (found.first == lost_race) {
      Backend::reached("allocator.lost_race");
      if (asked.is(request::contended)) asked.set(request::scattered);
      asked.set(request::contended);
    } else {
      page::refile(page(pool, place.page), asked.is(request::vacant) ? size_class{} : asked.size());
    }
    return found;
  }

  SLABKIT_NOINLINE static block_run claim(pool_map<Backend> pool, request asked, placement place) {
    const page chosen(pool, place.page);
    const size_class size = asked.size();
    bool converted = asked.is(request::converted);
    if (asked.is(request::vacant) && !converted) {
      page_header seen = chosen.header();
      converted = !seen.size() && chosen.format(seen, size);
      if (seen.size() != size) return {other_class, 0};
    }

    // Warps that share a group start apart in it. Any other starts at its edge, to leave the rest in one piece.
    const bool shares_group = !asked.is(request::scattered) && place.wanted < group_blocks;
    const block_set room = seek_room(chosen, size, place.start / group_blocks);
    const std::uint32_t won = mark(chosen, room, shares_group ? place.start % group_blocks : 0, place.wanted);
    const bool confirmed = (won != 0 || converted) && chosen.confirm(size);
    const std::uint32_t kept = confirmed ? first_stretch(won) : 0;
    if (kept != won || (kept == 0 && converted)) chosen.unmark({room.group, won & ~kept});
    if (kept == 0) return {room.mask != 0 && won == 0 ? lost_race : misfiled, 0};

    const std::uint32_t first = (room.group * group_blocks) + cuda::std::countr_zero(kept);
    std::uint32_t count = cuda::std::popcount(kept);
    const std::uint32_t more = (least<std::uint32_t>(place.wanted, chosen.blocks(size) - first) - count) / group_blocks;
    if (more != 0 && (first + count) % group_blocks == 0) count += group_blocks * chosen.take_groups(room.group + 1, more);
    if (asked.is(request::vacant)) chosen.occupy(count, size);
    return {chosen.handle(first, size), count};
  }

  SLABKIT_INLINE static block_set seek_room(page chosen, size_class size, std::uint32_t group) {
    SLABKIT_ROLLED
    for (std::uint32_t tries = 1;; ++tries) {
      const std::uint32_t room = chosen.room_in(group, size);
      if (room != 0) return {group, room};
      if (++group == chosen.groups(size)) group = 0;
      if (tries % page::chunk_groups == 0) group = chosen.look(size, group).room_near;
      if (group == page::no_group) return {0, 0};
    }
  }

  /// Marks up to `count` adjacent blocks of `room`, past the `skipped` ones if it can. Other threads may get some or
  /// all of them first.
  SLABKIT_INLINE static std::uint32_t mark(page chosen, block_set room, std::uint32_t skipped, std::uint32_t count) {
    while (room.mask != 0) {
      const std::uint32_t ahead = room.mask & (whole_group << skipped);
      const std::uint32_t stretch = first_stretch(ahead != 0 ? ahead : room.mask);
      const std::uint32_t bits = stretch & (low_bits(count) << cuda::std::countr_zero(stretch));
      room.mask &= ~chosen.mark({room.group, bits});
      if ((room.mask & bits) != 0) return room.mask & bits;
    }
    return 0;
  }

  SLABKIT_NOINLINE static void keep(pool_map<Backend> pool, block_run surplus, size_class size) {
    const warp_list<Backend> list(pool, pool.home(), size);
    const list_word seen = list.peek();
    Backend::fence(release{});  // Passes on what the claim acquired.
    if (list.offer(surplus, seen)) return;
    Backend::reached("allocator.list_refuses_surplus");
    page(pool, pool.page_of(surplus.first)).release_run(surplus, size);
  }
};

}  // namespace slabkit::detail
