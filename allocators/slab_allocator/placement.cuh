// Where in the pool a warp looks for blocks.
//
// Each warp has a home region, and prefers its partly used pages to its vacant ones. The warps of a region start at
// different places, spaced by how much they take, so they seldom meet and yet open few pages.
#pragma once

#include <cstdint>

#include <cuda/std/bit>

#include <slabkit/allocators/slab_allocator/layout.cuh>
#include <slabkit/allocators/slab_allocator/request.cuh>
#include <slabkit/allocators/slab_allocator/retired_blocks.cuh>
#include <slabkit/allocators/slab_allocator/warp_list.cuh>

namespace slabkit::detail {

struct placement {
  enum kind : std::uint8_t { partial_page, vacant_page, sweep_region, no_page };

  std::uint32_t page;            // With no page, any of the region's.
  std::uint32_t start : 12;      // The block to try first.
  std::uint32_t wanted : 13;     // Blocks, with the surplus for the list.
  std::uint32_t more_pages : 5;  // To add to the run if it is the whole page.
  std::uint32_t found : 2;
};

template <backend Backend>
class placer {
 public:
  static constexpr std::uint32_t home_region = ~0U;

  /// Picks a page of `region`.
  SLABKIT_NOINLINE static placement place(pool_map<Backend> pool, request asked, std::uint32_t region,
                                          std::uint32_t random) {
    const size_class size = asked.size();
    const std::uint32_t home = pool.home();
    // Small pools use all their regions for every class. In a large one the classes take turns.
    const int region_bits = region_bits_of(asked.pool_bits());
    const int zone_bits = least(region_bits, log2_of((pool.homes() / pool_tuning::homes_per_region) | 1));
    if (region == home_region)
      region = (((size.id / 2) << zone_bits) | (home % (1U << zone_bits))) % (1U << region_bits);

    const std::uint64_t partial = pool.partial(size).leaf(region);
    const std::uint64_t vacant = pool.vacant().leaf(region);
    // Reusing retired blocks before opening a page keeps a structure that churns from spreading over the pool.
    const bool sweeps =
        retired_blocks<Backend>(pool).any_in_region(region) && partial == 0 && !asked.is(request::swept);
    if (sweeps || (partial | vacant) == 0)
      return {region * region_pages, 0, 0, 0, sweeps ? placement::sweep_region : placement::no_page};

    const std::uint32_t allowed = allowance(pool, asked);
    const std::uint32_t wanted = allowed > asked.blocks() ? allowed : asked.blocks();
    const std::uint32_t offset = (home >> zone_bits) * (asked.is(request::contended) ? wanted : allowed) * size.units();
    // Each page that the region's warps will fill at once has three to follow it, and classes start apart.
    const std::uint32_t way = pool.page_of(offset) % most_ways(asked.pool_bits());
    const std::uint32_t own = ((4 * way) + (way / 16) + (size.id / 8) + (16 * size.id)) % region_pages;

    const bool scattered = asked.is(request::scattered);
    std::uint64_t may_open = scattered ? 0 : vacant & (std::uint64_t{1} << own);
    if (partial == 0 || asked.is(request::contended)) may_open = vacant;
    const std::uint32_t bit = next_bit(partial | may_open, scattered && may_open == 0 ? random : own);
    const std::uint32_t blocks = size.blocks_in(pool.page_units());
    const std::uint32_t start =
        scattered ? ((random >> 16) * blocks) >> 16 : least(pool.index_of(offset, size), blocks - 1);

    const bool takes_pages = allowed * size.units() == pool.page_units() &&
                             asked.blocks() >= pool_tuning::wide_request && asked.is(request::with_surplus);
    const std::uint32_t following = cuda::std::countr_one(static_cast<std::uint32_t>(vacant >> bit >> 1));
    const std::uint32_t most = least(pool_tuning::most_pages, pool.page_of(pool_tuning::wide_refill * size.units()));
    return {(region * region_pages) + bit, start, wanted, takes_pages ? least(following, most - 1) : 0,
            ((vacant >> bit) & 1) != 0 ? placement::vacant_page : placement::partial_page};
  }

  /// A region with a page that may serve, or `no_member`.
  SLABKIT_NOINLINE static std::uint32_t other_region(pool_map<Backend> pool, request asked, std::uint32_t random) {
    SLABKIT_ROLLED
    for (int turn = 0; turn < 2; ++turn) {
      const bool takes_vacant = (turn == 0) == asked.is(request::contended);
      const std::uint32_t member = pool.partial(takes_vacant ? size_class{} : asked.size()).any(random);
      if (member != no_member) return member / region_pages;
    }
    return no_member;
  }

 private:
  /// The pages of a region that one class may open at once. However many warps race, they leave room for other sizes.
  SLABKIT_INLINE static std::uint32_t most_ways(int pool_bits) {
    if (pool_bits >= pool_tuning::roomy_pool_bits) return region_pages;
    return pool_bits > log2_of(region_pages) + 1 ? pool_tuning::ways_in_small_pool : 1;
  }

  /// The blocks that each warp could take at once without straining the pool, up to a page.
  SLABKIT_INLINE static std::uint32_t allowance(pool_map<Backend> pool, request asked) {
    int share_bits = asked.pool_bits() + pool.page_bits - pool.home_bits - log2_of(pool_tuning::listed_fraction);
    if (asked.pool_bits() >= pool_tuning::middling_pool_bits && asked.pool_bits() <= pool_tuning::roomy_pool_bits &&
        asked.blocks() < pool_tuning::wide_request &&
        warp_list<Backend>(pool, pool.home(), asked.size()).peek().is_listed()) {
      share_bits += log2_of(pool_tuning::repeat_multiple);
    }
    const std::uint32_t share =
        share_bits < 0 ? 0 : asked.size().blocks_in(1U << least<int>(share_bits, pool.page_bits));
    if (!asked.is(request::with_surplus)) return least(share, asked.blocks());
    return least(share,
                 asked.blocks() < pool_tuning::wide_request ? pool_tuning::narrow_refill : pool_tuning::wide_refill);
  }
};

}  // namespace slabkit::detail
