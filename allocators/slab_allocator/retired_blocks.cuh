// Blocks that wait for their epoch to expire.
//
// Each group has one word: a mask of its retired blocks, and the latest epoch in which one of them was retired. So
// retiring needs no memory and leaves the block untouched. Whoever takes an expired mask out of the word, by CAS, frees
// its blocks: the next thread to retire into that group, or a sweep. Sweeps find pages through `waiting(epoch)`. Those
// sets take turns, and at any time one of them holds only pages whose wait is over.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <cuda/std/bit>

#include <slabkit/allocators/epochs.cuh>
#include <slabkit/allocators/slab_allocator/page.cuh>
#include <slabkit/allocators/slab_allocator/quiet_frees.cuh>

namespace slabkit::detail {

struct retired_word {
  std::uint64_t word;

  SLABKIT_INLINE static retired_word of(std::uint32_t mask, epoch since) {
    return {(std::uint64_t{since.number} << 32) | mask};
  }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t mask() const { return static_cast<std::uint32_t>(word); }
  [[nodiscard]] SLABKIT_INLINE epoch since() const { return {static_cast<std::uint32_t>(word >> 32)}; }
};

enum class reclaimed : std::uint8_t { nothing_left, held_back, few, plenty };

SLABKIT_INLINE bool gave_blocks(reclaimed result) { return result >= reclaimed::few; }

template <backend Backend>
class retired_blocks {
  using page = detail::page<Backend>;

 public:
  SLABKIT_INLINE explicit retired_blocks(pool_map<Backend> pool) : pool_(pool) {}

  /// Adds blocks for a thread whose pin has `parity`. Says whether none of them was there already.
  [[nodiscard]] SLABKIT_INLINE bool add(page holder, block_set added, size_class size, std::uint32_t parity) const {
    retired_word seen{Backend::load(holder.retired(added.group), relaxed{})};
    const epoch now = clock().now();
    const epoch pinned = epoch_clock<Backend>::joined(parity, now);
    std::uint32_t expired = 0;
    retired_word next{};
    do {
      if ((seen.mask() & added.mask) != 0) return false;
      expired = seen.since().has_expired(now) ? seen.mask() : 0;
      const bool is_later = seen.mask() != 0 && seen.since().number == pinned.number + 1;
      next = retired_word::of((seen.mask() ^ expired) | added.mask, is_later ? seen.since() : pinned);
    } while (!Backend::compare_exchange(holder.retired(added.group), seen.word, next.word, relaxed{}));

    if (seen.mask() == 0 || seen.since().number != next.since().number)
      pool_.waiting(next.since()).insert(holder.number());
    if (expired != 0) {
      Backend::reached("allocator.retire_frees_expired");
      note_freed(holder, {added.group, expired});
      holder.release_set({added.group, expired}, size);
    }
    return true;
  }

  /// Takes a page out of `waiting(since)` and frees its expired blocks. The result counts those that the caller has
  /// `freed` there too. With `held_back` there were none, and the page is in that set again.
  SLABKIT_NOINLINE static reclaimed sweep(pool_map<Backend> pool, std::uint32_t number, epoch since,
                                          std::uint32_t freed) {
    const retired_blocks self(pool);
    const epoch now = self.clock().now();
    const page swept(pool, number);
    const bool was_last = pool.waiting(since).erase(number).was_last;
    Backend::fence(acquire{});
    const size_class size = swept.header().size();
    bool early = false;
    SLABKIT_ROLLED
    for (std::uint32_t first = 0; first < swept.groups(size); first += sweep_batch) {
      SLABKIT_ROLLED
      for (std::uint32_t groups = with_retired(swept, first); groups != 0; groups &= groups - 1) {
        const std::uint32_t group = first + cuda::std::countr_zero(groups);
        retired_word seen{Backend::load(swept.retired(group), relaxed{})};
        while (seen.mask() != 0 && seen.since().has_expired(now)) {
          if (!Backend::compare_exchange(swept.retired(group), seen.word, 0, relaxed{})) continue;
          self.note_freed(swept, {group, seen.mask()});
          Backend::fence(release{});  // Passes on that exchange, and the unpins that `now` acquired.
          swept.clear({group, seen.mask()});
          freed += cuda::std::popcount(seen.mask());
          seen = {};
        }
        early |= seen.mask() != 0 && (since.number - seen.since().number) % waiting_sets == 0;
      }
    }
    if (early) pool.waiting(since).insert(number);
    if (was_last) pool.waiting(since).prune_above(number);
    if (freed == 0) return early ? reclaimed::held_back : reclaimed::nothing_left;
    Backend::reached("allocator.sweep");
    swept.announce(size);
    return freed * pool_tuning::plentiful_fraction >= swept.blocks(size) ? reclaimed::plenty : reclaimed::few;
  }

  /// A hint that some blocks' wait is over.
  [[nodiscard]] SLABKIT_INLINE bool seem_ripe() const {
    return pool_.waiting(clock().hint().last_expired()).may_have_members();
  }

  /// Frees some blocks whose wait is over, if it finds any at once, and says whether they were plenty.
  [[nodiscard]] SLABKIT_INLINE bool sweep_ripe() const {
    return seem_ripe() && sweep_set(clock().hint().last_expired()) == reclaimed::plenty;
  }

  /// For a thread that has been short of memory since `start`: sweeps ripe pages, and advances the clock when there are
  /// none, until it has freed a block. Once every set has had its turn, whatever is left was retired later.
  [[nodiscard]] SLABKIT_INLINE reclaimed reclaim(epoch start) const {
    while (any_waiting()) {
      const epoch now = clock().now();
      if (now.number - start.number >= 2 * waiting_sets) break;
      if (const reclaimed result = sweep_set(now.last_expired()); gave_blocks(result)) return result;
      if (now.number - start.number >= waiting_sets) break;
      if (!clock().try_advance()) return reclaimed::held_back;
    }
    return reclaimed::nothing_left;
  }

  /// The last resort, since a set whose turn it is not may also hold pages that expired long ago.
  [[nodiscard]] SLABKIT_INLINE bool sweep_any_set() const {
    SLABKIT_ROLLED
    for (std::uint32_t set = 0; set < waiting_sets; ++set) {
      if (gave_blocks(sweep_set({set}))) return true;
    }
    return false;
  }

  /// Reclaims all that is waiting, unless other threads' pins outlast a few pauses. Says whether anything changed.
  [[nodiscard]] SLABKIT_INLINE bool collect() const {
    const epoch start = clock().now();
    bool freed = false;
    backoff<Backend> pause;
    for (int pauses = 0; pauses < pool_tuning::collect_pauses<Backend>;) {
      const reclaimed result = reclaim(start);
      if (result == reclaimed::nothing_left) break;
      freed |= gave_blocks(result);
      if (result == reclaimed::held_back) {
        ++pauses;
        pause();
      }
    }
    return freed || clock().now().number != start.number;
  }

  [[nodiscard]] SLABKIT_INLINE epoch_clock<Backend>& clock() const { return pool_.control->clock; }

 private:
  static constexpr std::uint32_t sweep_batch = 8;  // Groups in flight at once.

  /// Which of a batch of groups from `first` have retired blocks, a bit each.
  SLABKIT_INLINE static std::uint32_t with_retired(page swept, std::uint32_t first) {
    using words = chunk<std::uint64_t>;
    std::uint32_t groups = 0;
    SLABKIT_UNROLL
    for (std::uint32_t i = 0; i < sweep_batch; i += words::size) {
      const words loaded = Backend::load(reinterpret_cast<const words*>(swept.retired(first + i)), relaxed{});
      groups |= ((loaded.words[0] != 0 ? 1U : 0U) | (loaded.words[1] != 0 ? 2U : 0U)) << i;
    }
    return groups;
  }

  /// Sweeps pages of `waiting(since)` until one gives blocks, or one has to wait on.
  [[nodiscard]] SLABKIT_INLINE reclaimed sweep_set(epoch since) const {
    reclaimed result = reclaimed::nothing_left;
    while (result == reclaimed::nothing_left) {
      const std::uint32_t number = any_page(pool_, since);
      if (number == no_member) break;
      result = sweep(pool_, number, since, quiet_frees<Backend>::absorb(pool_, number));
    }
    return result;
  }

  SLABKIT_NOINLINE static std::uint32_t any_page(pool_map<Backend> pool, epoch since) {
    return pool.waiting(since).any(scramble((Backend::home() * 32) + Backend::lane()));
  }

  [[nodiscard]] SLABKIT_INLINE bool any_waiting() const {
    SLABKIT_ROLLED
    for (std::uint32_t set = 0; set < waiting_sets; ++set) {
      if (any_page(pool_, {set}) != no_member) return true;
    }
    return false;
  }

  /// Only a checking backend has any use for the addresses.
  SLABKIT_INLINE void note_freed([[maybe_unused]] page holder, [[maybe_unused]] block_set freed) const {
    if constexpr (!std::is_base_of_v<silent_probes, Backend>) {
      const size_class size = holder.header().size();
      for (; freed.mask != 0; freed.mask &= freed.mask - 1) {
        const std::size_t handle =
            holder.handle((freed.group * group_blocks) + cuda::std::countr_zero(freed.mask), size);
        Backend::note_freed(pool_.control->base + (handle * size_class::smallest_bytes), size.bytes());
      }
    }
  }

  pool_map<Backend> pool_;
};

}  // namespace slabkit::detail
