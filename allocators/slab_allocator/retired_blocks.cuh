// Blocks that wait for their epoch to expire.
//
// Each group has one word: a mask of its retired blocks, and the latest epoch in which one of them was retired. So
// retiring needs no memory and leaves the block untouched. Whoever takes an expired mask out of the word, by CAS, frees
// its blocks: the next thread to retire into that group, or a sweep. Sweeps find pages through `waiting(epoch)`. Those
// sets take turns, and at any time one of them holds only pages whose wait is over.
#pragma once

#include <cstdint>

#include <cuda/std/bit>

#include <slabkit/allocators/epochs.cuh>
#include <slabkit/allocators/slab_allocator/page.cuh>

namespace slabkit::detail {

struct retired_word {
  std::uint64_t word;

  SLABKIT_INLINE static retired_word of(std::uint32_t mask, epoch since) { return {(std::uint64_t{since.number} << 32) | mask}; }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t mask() const { return static_cast<std::uint32_t>(word); }
  [[nodiscard]] SLABKIT_INLINE epoch since() const { return {static_cast<std::uint32_t>(word >> 32)}; }
};

template <backend Backend>
class retired_blocks {
 public:
  SLABKIT_INLINE explicit retired_blocks(const pool_layout<Backend>& pool) : pool_(pool) {}

  /// Adds blocks of one group for a thread whose pin has `parity`. Says whether none of them was there already.
  SLABKIT_INLINE bool add(block_run run, size_class size, std::uint32_t parity) const {
    std::uint64_t* const address = pool_.retired(run.group());
    retired_word seen{Backend::load(address, relaxed{})};
    const epoch now = clock().now();
    const epoch pinned = epoch_clock<Backend>::joined(parity, now);
    std::uint32_t expired = 0;
    retired_word next{};
    do {
      expired = seen.since().has_expired(now) ? seen.mask() : 0;
      const bool is_later = seen.mask() != 0 && seen.since().number == pinned.number + 1;
      next = retired_word::of((seen.mask() ^ expired) | run.mask(), is_later ? seen.since() : pinned);
      if ((seen.mask() & run.mask()) != 0) return false;
    } while (!Backend::compare_exchange(address, seen.word, next.word, relaxed{}));

    if (seen.mask() == 0 || seen.since().number != next.since().number) pool_.waiting(next.since()).insert(run.page());
    if (expired != 0) {
      Backend::reached("allocator.retire_frees_expired");
      note_freed({run.group(), expired}, size);
      Backend::fence(release{});
      page<Backend>(pool_, run.page()).release_group(run.group(), expired, size);
    }
    return true;
  }

  /// Takes a page out of `waiting(since)` and frees its expired blocks. Says whether there were any.
  SLABKIT_INLINE bool sweep(std::uint32_t number, epoch now, epoch since) const {
    const page<Backend> swept(pool_, number);
    pool_.waiting(since).erase(number);
    const size_class size = swept.header().size();
    Backend::fence(release{});  // Passes on the unpins that the caller acquired with `now`.
    bool freed = false;
    bool early = false;
    SLABKIT_ROLLED
    for (std::uint32_t group = swept.first_group(); size && group < swept.first_group() + swept.groups(size); ++group) {
      retired_word seen{Backend::load(pool_.retired(group), relaxed{})};
      while (seen.mask() != 0 && seen.since().has_expired(now)) {
        if (!Backend::compare_exchange(pool_.retired(group), seen.word, 0, relaxed{})) continue;
        note_freed({group, seen.mask()}, swept.header().size());
        Backend::fetch_and(pool_.used(group), ~seen.mask(), relaxed{});
        freed = true;
        seen = {};
      }
      early |= seen.mask() != 0 && (since.number - seen.since().number) % waiting_sets == 0;
    }
    if (early) pool_.waiting(since).insert(number);
    if (freed) {
      Backend::reached("allocator.sweep");
      pool_.partial(size).insert(number);
      pool_.vacant().insert(number);
    }
    return freed;
  }

  // A thread that has been short of memory since `start` sweeps while there is a ripe page, and otherwise advances the
  // clock. Once every set has had its turn, whatever is left was retired later, and the thread gives up.

  /// A page to sweep, or `no_member`.
  [[nodiscard]] SLABKIT_INLINE std::uint32_t ripe_page(epoch start, epoch now, std::uint32_t random) const {
    return now.number - start.number < 2 * waiting_sets ? pool_.waiting(now.last_expired()).any(random) : no_member;
  }

  [[nodiscard]] SLABKIT_INLINE bool worth_advancing(epoch start, epoch now) const {
    SLABKIT_ROLLED
    for (std::uint32_t set = 0; set < waiting_sets && now.number - start.number < waiting_sets; ++set) {
      if (pool_.waiting({set}).any(0) != no_member) return true;
    }
    return false;
  }

  /// Reclaims all that is waiting, unless other threads' pins outlast a few pauses. Says whether anything changed.
  [[nodiscard]] SLABKIT_INLINE bool collect() const {
    const epoch start = clock().now();
    std::uint32_t random = Backend::home();
    bool freed = false;
    backoff<Backend> pause;
    for (int pauses = 0;;) {
      const epoch now = clock().now();
      random = scramble(random);
      if (const std::uint32_t number = ripe_page(start, now, random); number != no_member) {
        freed |= sweep(number, now, now.last_expired());
      } else if (pauses == pool_tuning::collect_pauses || !worth_advancing(start, now)) {
        return freed || now.number != start.number;
      } else if (!clock().try_advance()) {
        ++pauses;
        pause();
      }
    }
  }

  [[nodiscard]] SLABKIT_INLINE bool any_in_region(std::uint32_t region) const {
    std::uint64_t pages = 0;
    SLABKIT_UNROLL
    for (std::uint32_t set = 0; set < waiting_sets; ++set) pages |= pool_.waiting({set}).leaf(region);
    return pages != 0;
  }

  [[nodiscard]] SLABKIT_INLINE epoch_clock<Backend>& clock() const { return pool_.control->clock; }

 private:
  SLABKIT_INLINE void note_freed(block_run run, size_class size) const {
    for (std::uint32_t rank = 0; rank < run.size(); ++rank) Backend::note_freed(pool_.address_of(run.at(rank), size), size.bytes());
  }

  const pool_layout<Backend>& pool_;
};

}  // namespace slabkit::detail
