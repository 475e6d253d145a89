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
  /// Why a claim or a search got nothing. It is passed as the `first` of an empty run.
  enum setback : std::uint8_t { pool_full, too_sparse, other_class, misfiled, lost_race };

  /// At least one block, unless the pool is full, or its free blocks are too sparse for one lane to gather many.
  /// `salt` should differ from call to call.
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
        if (const block_run found = try_page(pool, asked, place); found.count != 0 || found.first == too_sparse)
          return found;
      } else if (region = placer::other_region(pool, asked, random); region == no_member) {
        if (!asked.is(request::scavenging)) scavenger.start(pool, asked.size());
        asked.set(request::scavenging);
        asked.set(request::with_surplus, false);
        if (!scavenger.step(pool)) return {pool_full, 0};
        region = placer::home_region;
      }
    }
  }

 private:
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
      if (found.count == place.wanted) found.count += claim_following(pool, asked, place);
      if (found.count > asked.blocks()) keep(pool, found.after(asked.blocks(), asked.size()), asked.size());
    } else if (found.first == lost_race) {
      Backend::reached("allocator.lost_race");
      if (asked.is(request::contended)) asked.set(request::scattered);
      asked.set(request::contended);
    } else if (found.first != too_sparse) {
      page::refile(page(pool, place.page), asked.is(request::vacant) ? size_class{} : asked.size());
    }
    return found;
  }

  /// After a whole page: the number of blocks in the vacant pages that it can take whole right behind it.
  SLABKIT_INLINE static std::uint32_t claim_following(pool_map<Backend> pool, request asked, placement place) {
    asked.set(request::vacant);
    asked.set(request::converted, false);
    std::uint32_t count = 0;
    for (; place.more_pages != 0; --place.more_pages) {
      ++place.page;
      const block_run next = claim(pool, asked, place);
      if (next.count != place.wanted) {
        if (next.count != 0) give_back(pool, next, asked.size());
        break;
      }
      count += next.count;
    }
    return count;
  }

  SLABKIT_NOINLINE static block_run claim(pool_map<Backend> pool, request asked, placement place) {
    const page chosen(pool, place.page);
    const size_class size = asked.size();
    std::uint32_t group = place.start / group_blocks;
    const chunk<std::uint32_t> used = chosen.used_from(group - (group % page::chunk_groups));
    page_header header = chosen.header();
    if (!header.size()) static_cast<void>(chosen.format(header, size));
    if (header.size() != size)
      return {asked.is(request::vacant) && !asked.is(request::converted) ? other_class : misfiled, 0};
    // Whoever takes a fresh page out of `vacant` files it, in case its converter is slow.
    if (header.is(page_header::fresh)) asked.set(request::converted);

    nearby room = room_in(chosen, size, used, group);
    if (room.is_sparse && asked.blocks() >= pool_tuning::wide_request && !asked.is(request::converted))
      return {too_sparse, 0};
    // Warps that share a group start apart in it. Any other starts at its edge, to leave the rest in one piece.
    const std::uint32_t skipped =
        asked.is(request::scattered) || place.wanted >= group_blocks ? 0 : place.start % group_blocks;
    std::uint32_t won = 0;
    SLABKIT_ROLLED
    for (int tries = 0;
         (won = mark(chosen, room.blocks, skipped, place.wanted)) == 0 && tries < pool_tuning::tries_per_page;
         ++tries) {
      group = room.blocks.mask != 0 ? room.blocks.group : chosen.look(size, group).room_near;
      if (group == page::no_group) break;
      room = room_in(chosen, size, chosen.used_from(group - (group % page::chunk_groups)), group);
    }
    if (won == 0) {
      if (asked.is(request::converted) && chosen.confirm(size)) chosen.announce(size);  // It must not stay fresh.
      return {group == page::no_group ? misfiled : lost_race, 0};
    }
    return settle(pool, asked, place, {room.blocks.group, won});
  }

  /// Extends the first stretch of the marked blocks as far as it is wanted, and makes that the caller's.
  SLABKIT_INLINE static block_run settle(pool_map<Backend> pool, request asked, placement place, block_set won) {
    const page chosen(pool, place.page);
    const size_class size = asked.size();
    const std::uint32_t kept = first_stretch(won.mask);
    const std::uint32_t first = (won.group * group_blocks) + cuda::std::countr_zero(kept);
    std::uint32_t count = cuda::std::popcount(kept);
    const std::uint32_t more = (least<std::uint32_t>(place.wanted, chosen.blocks(size) - first) - count) / group_blocks;
    if ((first + count) % group_blocks == 0) count += group_blocks * chosen.mark_groups(won.group + 1, more);

    const bool is_whole = count == chosen.blocks(size);
    const bool confirmed = chosen.confirm(size);
    if (!confirmed) chosen.clear(first, count);
    if (!confirmed || kept != won.mask) chosen.unmark({won.group, won.mask & ~kept});
    if (!confirmed) return {misfiled, 0};
    if (asked.is(request::converted) && !is_whole) pool.partial(size).insert(chosen.number());
    if (is_whole) pool.partial(size).discard(chosen.number());
    if (asked.is(request::vacant)) pool.vacant().discard(chosen.number());
    return {chosen.handle(first, size), count};
  }

  struct nearby {
    block_set blocks;
    bool is_sparse;
  };

  /// The free blocks of one of the groups whose bits are `used`: of `preferred` or the next after it, if it can.
  SLABKIT_INLINE static nearby room_in(page chosen, size_class size, chunk<std::uint32_t> used,
                                       std::uint32_t preferred) {
    const std::uint32_t first = preferred - (preferred % page::chunk_groups);
    block_set found{first, 0};
    std::uint32_t broken_groups = 0;
    SLABKIT_UNROLL
    for (std::uint32_t i = 0; i < page::chunk_groups; ++i) {
      const std::uint32_t room = chosen.valid(first + i, size) & ~used.words[i];
      if (room != 0 && (found.mask == 0 || found.group < preferred)) found = {first + i, room};
      broken_groups += room != 0 && used.words[i] != 0 ? 1 : 0;
    }
    return {found, broken_groups >= page::chunk_groups - 1};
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
    page::release_run(pool, surplus, size);
  }

  SLABKIT_NOINLINE static void give_back(pool_map<Backend> pool, block_run run, size_class size) {
    page::release_run(pool, run, size);
  }
};

}  // namespace slabkit::detail
