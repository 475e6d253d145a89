// Returning blocks to the pages when they have run out: first quiet frees, then retired blocks, and then other warps'
// lists.
#pragma once

#include <cstdint>

#include <slabkit/allocators/slab_allocator/quiet_frees.cuh>
#include <slabkit/allocators/slab_allocator/retired_blocks.cuh>
#include <slabkit/allocators/slab_allocator/warp_list.cuh>

namespace slabkit::detail {

/// Serves one request. It scans the pages for quiet frees at most once, from a random one on, and goes round the lists
/// from the warp's own. Other threads may be moving blocks between lists and pages, so unless a round finds no list it
/// goes round again, a few times.
template <backend Backend>
class scavenger {
 public:
  SLABKIT_NOINLINE void start(pool_map<Backend> pool, size_class size) {
    ran_out_ = pool.control->clock.now();
    first_list_ = warp_list<Backend>(pool, pool.home(), size).number();
    unscanned_pages_ = pool.end_page();
    next_page_ = scramble((Backend::home() * 32) + Backend::lane()) % unscanned_pages_;
    end_page_ = unscanned_pages_;
    rounds_ = 0;
    start_round();
  }

  /// Frees some blocks. False means that the pool is full, and true that the pages are worth another search.
  SLABKIT_INLINE bool step(pool_map<Backend> pool) {
    if (rounds_ > pool_tuning::rounds_when_full) {
      Backend::reached("allocator.full");
      return false;
    }
    if (scan_next(pool)) return true;
    const retired_blocks<Backend> retired(pool);
    if (gave_blocks(retired.reclaim(ran_out_)) || retired.sweep_any_set()) return true;
    while (!spill_next(pool)) {
    }
    return true;
  }

 private:
  /// Looks for quiet frees in up to a region's worth of pages, unless it has been round the pool or none is waiting.
  SLABKIT_INLINE bool scan_next(pool_map<Backend> pool) {
    if (unscanned_pages_ == 0 || !quiet_frees<Backend>::are_waiting(pool)) {
      unscanned_pages_ = 0;
      return false;
    }
    Backend::reached("allocator.scan");
    quiet_frees<Backend>(pool).bar(true);
    while (true) {
      next_page_ = next_page_ + 1 == end_page_ ? 0 : next_page_ + 1;
      const bool found = quiet_frees<Backend>::absorb(pool, next_page_) != 0;
      if (--unscanned_pages_ % region_pages == 0 || found) return true;
    }
  }

  /// True after freeing a block, and at the end of a round.
  SLABKIT_INLINE bool spill_next(pool_map<Backend> pool) {
    const std::uint32_t number = next_listed(pool, next_list_);
    if (wrapped_ && number >= first_list_) {
      if (!saw_list_) rounds_ = pool_tuning::rounds_when_full;
      start_round();
      return true;
    }
    next_list_ = number + 1;  // Which is 0 after `no_member`.
    (number == no_member ? wrapped_ : saw_list_) = true;
    if (number == no_member || !warp_list<Backend>::spill(pool, number)) return false;
    Backend::reached("allocator.spill_other_list");
    return true;
  }

  SLABKIT_NOINLINE static std::uint32_t next_listed(pool_map<Backend> pool, std::uint32_t from) {
    return pool.listed().next(from);
  }

  SLABKIT_INLINE void start_round() {
    ++rounds_;
    next_list_ = first_list_;
    wrapped_ = false;
    saw_list_ = false;
  }

  // These are in memory, and most searches never call `start`, so nothing else sets them.
  epoch ran_out_;
  std::uint32_t end_page_;
  std::uint32_t next_page_;
  std::uint32_t unscanned_pages_;
  int rounds_;
  std::uint32_t first_list_;
  std::uint32_t next_list_;
  bool wrapped_;
  bool saw_list_;
};

}  // namespace slabkit::detail
