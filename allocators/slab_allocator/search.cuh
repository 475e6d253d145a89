// Finding free blocks when a warp's list has none.
//
// A search tries, in order: the partly used and then the vacant pages of the warp's own region; those of any region;
// retired blocks; and other warps' lists. The warps of a region start at different places, spaced by how much they
// take, so they seldom meet and yet open few pages. A step is repeated only after another thread has taken blocks or a
// stale entry has left a set, so the search is lock-free.
#pragma once

#include <cstdint>

#include <cuda/std/bit>

#include <slabkit/allocators/slab_allocator/page.cuh>
#include <slabkit/allocators/slab_allocator/retired_blocks.cuh>
#include <slabkit/allocators/slab_allocator/warp_list.cuh>

namespace slabkit::detail {

/// What one lane seeks for itself and, unless it is `alone`, for others of its warp and for their list.
struct request {
  size_class size;
  std::uint32_t blocks;
  bool alone;
};

template <backend Backend>
class search {
 public:
  /// At least one block, and maybe more than were asked for, unless the pool is full.
  SLABKIT_INLINE static block_run run(pool_layout<Backend> pool, request asked) {
    const block_run found = in_pages(pool, asked, pool.has_lists && !asked.alone);
    return found.empty() ? in_full_pool(pool, asked) : found;
  }

 private:
  struct candidate {
    std::uint32_t page = no_member;
    bool is_vacant = false;
  };

  SLABKIT_INLINE search(pool_layout<Backend> pool, request asked, bool with_surplus)
      : pool_(pool), size_(asked.size), wanted_(asked.blocks), scattered_(asked.alone) {
    const std::uint32_t home = pool.home();
    const std::uint32_t end = pool.end_page();
    const std::uint32_t regions = least(end / region_pages, pool.homes() / pool_tuning::warps_per_region);
    region_ = regions == 0 ? 0 : home % regions;
    place_ = regions == 0 ? home : home / regions;
    if (asked.alone) place_ = (place_ * Backend::warp_size) + Backend::lane();
    random_ = scramble((home * Backend::warp_size) + Backend::lane());

    // `homes` is rounded up to a power of two, to nearly twice the number of warps.
    const std::uint64_t share = (std::uint64_t{end} << (pool.page_shift + 1)) >> cuda::std::countr_zero(pool.homes());
    const auto share_bytes = static_cast<std::uint32_t>(least<std::uint64_t>(share / pool_tuning::listed_fraction, pool.page_bytes()));
    const std::uint32_t refill = round_up(asked.blocks * pool_tuning::refill_multiple, group_blocks);
    spacing_ = least(with_surplus ? refill : asked.blocks, size_.blocks_in(cuda::std::bit_floor(share_bytes)));
    if (spacing_ > wanted_) wanted_ = spacing_;
  }

  template <class T>
  SLABKIT_INLINE static T least(T one, T other) {
    return one < other ? one : other;
  }

  SLABKIT_NOINLINE static block_run in_pages(pool_layout<Backend> pool, request asked, bool with_surplus) {
    search self(pool, asked, with_surplus);
    while (true) {
      self.random_ = scramble(self.random_);
      const candidate next = self.choose();
      if (next.page == no_member) return {};
      if (const block_run found = self.claim(next); !found.empty()) return found;
    }
  }

  /// Other threads may be moving blocks between lists and pages, so only a quiet pool is reported full at once.
  SLABKIT_NOINLINE static block_run in_full_pool(pool_layout<Backend> pool, request asked) {
    const retired_blocks<Backend> retired(pool);
    const std::uint32_t own = warp_list<Backend>(pool, pool.home(), asked.size).number();
    block_run found;
    const auto try_pages = [&] {
      found = in_pages(pool, asked, false);
      return !found.empty();
    };
    backoff<Backend> pause;
    for (int searches = 0; searches < pool_tuning::searches_when_full; ++searches, pause()) {
      retired.reclaim(own + Backend::lane(), 0, try_pages);
      if (!found.empty()) return found;
      const bool quiet = pool.listed().any(0) == no_member;
      if ((!quiet && spill_lists(pool, own, try_pages)) || try_pages()) return found;
      if (quiet) break;
    }
    Backend::reached("allocator.full");
    return {};
  }

  /// Goes once round the lists, from number `start`, until `enough()` after a spill that freed blocks.
  template <class Enough>
  SLABKIT_INLINE static bool spill_lists(pool_layout<Backend> pool, std::uint32_t start, Enough enough) {
    bool wrapped = false;
    for (std::uint32_t from = start;;) {
      const std::uint32_t number = pool.listed().next(from);
      if (wrapped && number >= start) return false;
      wrapped |= number == no_member;
      from = number + 1;  // Which is 0 after `no_member`.
      if (number == no_member || !warp_list<Backend>::numbered(pool, number).spill()) continue;
      Backend::reached("allocator.spill_other_list");
      if (enough()) return true;
    }
  }

  SLABKIT_INLINE candidate choose() {
    for (std::uint32_t region = region_;;) {
      const std::uint64_t partial = pool_.partial(size_).leaf(region);
      const std::uint64_t vacant = pool_.vacant().leaf(region);
      if (partial == 0 && sweep_once(region)) continue;
      if ((partial | vacant) != 0) {
        // Classes start apart, and each page that the region's warps will fill has three to follow it.
        const std::uint32_t way = (place_ * spacing_ * size_.bytes()) >> pool_.page_shift;
        const std::uint32_t bit = partial != 0 && !contended_ ? any_bit(partial, random_)
                                                              : next_bit(partial | vacant, (4 * way) + (way / 16) + (5 * size_.id));
        region_ = region;
        return {(region * region_pages) + bit, ((vacant >> bit) & 1) != 0};
      }
      std::uint32_t other = no_member;
      for (int turn = 0; turn < 2 && other == no_member; ++turn) {
        other = pool_.partial((turn == 0) == contended_ ? size_class{} : size_).any(random_);
      }
      if (other == no_member) return {};
      region = other / region_pages;
    }
  }

  /// Reusing retired blocks before opening a page keeps a structure that churns from spreading over the pool.
  SLABKIT_INLINE bool sweep_once(std::uint32_t region) {
    if (swept_) return false;
    swept_ = true;
    std::uint64_t waiting = 0;
    SLABKIT_UNROLL
    for (std::uint32_t set = 0; set < waiting_sets; ++set) waiting |= pool_.waiting({set}).leaf(region);
    if (waiting == 0) return false;
    const retired_blocks<Backend> retired(pool_);
    const epoch now = retired.clock().now();
    const std::uint64_t ripe = pool_.waiting(retired.ripe(now)).leaf(region);
    return ripe != 0 && retired_blocks<Backend>::sweep(retired, (region * region_pages) + any_bit(ripe, random_), now, retired.ripe(now));
  }

  SLABKIT_INLINE block_run claim(candidate chosen) {
    const page<Backend> at(pool_, chosen.page);
    const size_class source = chosen.is_vacant ? size_class{} : size_;
    const page_header seen = at.header();
    bool converted = false;
    if (seen.size() != size_) {
      const bool in_use = seen.size() && (seen.is(page_header::fresh) || !page<Backend>::look(at, seen.size()).empty);
      if (in_use || !chosen.is_vacant) return reject(at, source);
      converted = at.convert(seen, size_);
      if (!converted && at.header().size() != size_) return {};
    }

    const std::uint32_t start = (scattered_ ? random_ >> 16 : place_ * spacing_) % at.blocks(size_);
    block_run run = at.mark(size_, start, wanted_);
    if (run.empty()) {
      if (converted && at.confirm(size_)) pool_.vacant().insert(chosen.page);
      return run.group() == 0 ? reject(at, source) : lose();
    }
    if (!at.confirm(size_)) {
      Backend::reached("allocator.page_converted_meanwhile");
      at.unmark(run);
      return {};
    }
    if (run.mask() == whole_group) run = at.extend(run, size_, least(wanted_ / group_blocks, block_run::most_groups) - 1);
    if (chosen.is_vacant) at.occupy(run, size_);
    return run;
  }

  SLABKIT_INLINE static block_run reject(page<Backend> at, size_class source) {
    page<Backend>::refile(at, source);
    return {};
  }

  /// Losing a race shows that the demand is real, so from now on the search spreads as far as that demand.
  SLABKIT_INLINE block_run lose() {
    Backend::reached("allocator.lost_race");
    scattered_ |= contended_;
    contended_ = true;
    spacing_ = wanted_;
    return {};
  }

  pool_layout<Backend> pool_;
  size_class size_;
  std::uint32_t wanted_;       // Blocks, with the surplus for the list.
  std::uint32_t spacing_ = 0;  // Blocks between the places at which the region's warps start.
  std::uint32_t region_ = 0;
  std::uint32_t place_ = 0;  // Which of the region's warps this is.
  std::uint32_t random_ = 0;
  bool scattered_;
  bool contended_ = false;
  bool swept_ = false;
};

}  // namespace slabkit::detail
