// The per-warp free lists.
//
// A list is one word: a run of free blocks of one class. A warp's position picks its list but cannot own it, so a call
// borrows the list by setting its top bit, and gives it back with an addition that it does not wait for. A call that
// finds the bit set goes to the pages instead. Every change is a read-modify-write, so the release that put a block in
// a list reaches whoever takes it out, however many calls came between.
//
// A list whose word is not zero is in the set `listed`, by which other threads find it when the pages run out. An
// emptied list keeps its group number, so a warp that recycles blocks touches no word but its own.
#pragma once

#include <cstdint>

#include <slabkit/allocators/slab_allocator/page.cuh>

namespace slabkit::detail {

template <backend Backend>
class warp_list {
 public:
  SLABKIT_INLINE warp_list(const pool_layout<Backend>& pool, std::uint32_t home, size_class size)
      : pool_(pool), home_(home), size_(size) {}

  SLABKIT_INLINE static warp_list numbered(const pool_layout<Backend>& pool, std::uint32_t number) {
    return {pool, number & pool.home_mask, {number >> cuda::std::countr_zero(pool.homes())}};
  }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t number() const { return (size_.id * pool_.homes()) + home_; }
  [[nodiscard]] SLABKIT_INLINE size_class size() const { return size_; }
  [[nodiscard]] SLABKIT_INLINE block_run contents() const { return block_run(Backend::load(word(), relaxed{}) & ~borrowed); }

  /// Returns the list, of which the first `count` blocks, or all if there are fewer, are now the caller's.
  [[nodiscard]] SLABKIT_INLINE block_run take(std::uint32_t count) const {
    const std::uint64_t seen = Backend::fetch_or(word(), borrowed, acquire{});
    if ((seen & borrowed) != 0) return {};
    const block_run held(seen);
    give_back(held, held.after(count));
    return held;
  }

  /// A cheap guess at whether `offer` would succeed.
  [[nodiscard]] SLABKIT_INLINE bool may_accept(block_run run) const {
    return block_run(Backend::load_hint(word()) & ~borrowed).can_join(run);
  }

  /// Adds `run` if it fits. A release fence must come between its blocks' last use and this.
  [[nodiscard]] SLABKIT_INLINE bool offer(block_run run) const {
    const std::uint64_t seen = Backend::fetch_or(word(), borrowed, relaxed{});
    if ((seen & borrowed) != 0) return false;
    const block_run held(seen);
    const bool fits = held.can_join(run);
    give_back(held, fits ? held.joined(run) : held);
    if (seen == 0) pool_.listed().insert(number());
    return fits;
  }

  /// Returns any warp's list to the pages, unless it is borrowed, and says whether that freed a block.
  SLABKIT_INLINE bool spill() const {
    std::uint64_t seen = Backend::load(word(), relaxed{});
    if ((seen & borrowed) != 0 || !Backend::compare_exchange(word(), seen, 0, acquire{})) return false;
    const block_run held(seen);
    if (!held.empty()) page<Backend>(pool_, held.page()).release_run(held);
    pool_.listed().erase(number());
    if (Backend::load(word(), relaxed{}) != 0) pool_.listed().insert(number());
    return !held.empty();
  }

 private:
  static constexpr std::uint64_t borrowed = std::uint64_t{1} << 63;

  [[nodiscard]] SLABKIT_INLINE std::uint64_t* word() const { return pool_.list(home_, size_); }

  SLABKIT_INLINE void give_back(block_run before, block_run after) const {
    Backend::fetch_add(word(), after.word() - before.word() - borrowed, relaxed{});
  }

  const pool_layout<Backend>& pool_;
  std::uint32_t home_;
  size_class size_;
};

}  // namespace slabkit::detail
