// The per-warp free lists.
//
// A list is one word: a run of free blocks of one class. A warp's position picks its list but cannot own it, so every
// change is atomic. Taking blocks is one subtraction from the count, which may go below zero. Giving blocks is a CAS,
// and works if the list is empty or they adjoin its run; otherwise they spill to their page. As every change is a
// read-modify-write, the release that put a block in a list reaches whoever takes it out.
//
// A list that has held a block since it was last spilled is in the set `listed`, by which other threads find it when
// the pages run out. So a warp that recycles blocks touches no word but its own.
#pragma once

#include <cstdint>

#include <slabkit/allocators/slab_allocator/page.cuh>

namespace slabkit::detail {

struct list_word {
  static constexpr std::uint64_t one_block = std::uint64_t{1} << 32;
  /// The word of an empty list whose warp has found free blocks sparse. No block has this handle.
  static constexpr std::uint32_t sparse = 1;

  std::uint64_t word;

  SLABKIT_INLINE static list_word of(block_run run, size_class size) {
    return {(run.count * one_block) | run.at(run.count - 1, size)};
  }

  /// Negative by the number of blocks that were asked for in vain.
  [[nodiscard]] SLABKIT_INLINE std::int32_t count() const { return static_cast<std::int32_t>(word >> 32); }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t last() const { return static_cast<std::uint32_t>(word); }
  [[nodiscard]] SLABKIT_INLINE bool is_listed() const { return last() > sparse; }
  [[nodiscard]] SLABKIT_INLINE bool advises_gleaning() const {
    return last() == sparse && count() > -pool_tuning::gleaned_blocks;
  }

  /// For a positive count.
  [[nodiscard]] SLABKIT_INLINE block_run run(size_class size) const {
    const auto blocks = static_cast<std::uint32_t>(count());
    return {last() - ((blocks - 1) * size.units()), blocks};
  }
};

template <backend Backend>
class warp_list {
 public:
  SLABKIT_INLINE warp_list(pool_map<Backend> pool, std::uint32_t home, size_class size)
      : pool_(pool), home_(home), size_(size) {}

  SLABKIT_INLINE static warp_list numbered(pool_map<Backend> pool, std::uint32_t number) {
    return {pool, number % pool.homes(), {number / pool.homes()}};
  }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t number() const { return (size_.id * pool_.homes()) + home_; }
  [[nodiscard]] SLABKIT_INLINE size_class size() const { return size_; }
  [[nodiscard]] SLABKIT_INLINE list_word peek() const { return list_word{Backend::load(word(), relaxed{})}; }

  /// Returns the list as it was. Its first `count` blocks, or all if there were fewer, are now the caller's.
  [[nodiscard]] SLABKIT_INLINE list_word take(std::uint32_t count) const {
    return list_word{Backend::fetch_sub(word(), count * list_word::one_block, acquire{})};
  }

  /// Adds `run` if the list is still as `seen`, and it fits. A release fence must come between its last use and this.
  [[nodiscard]] SLABKIT_INLINE bool offer(block_run run, list_word seen) const {
    if (seen.count() > 0) {
      const block_run held = seen.run(size_);
      const bool adjoins = run.at(run.count, size_) == held.first || held.at(held.count, size_) == run.first;
      if (!adjoins || pool_.page_of(run.first) != pool_.page_of(held.first)) return false;
      run = {least(run.first, held.first), run.count + held.count};
    }
    if (!Backend::compare_exchange(word(), seen.word, list_word::of(run, size_).word, relaxed{})) return false;
    if (!seen.is_listed()) pool_.listed().insert(number());
    return true;
  }

  SLABKIT_INLINE void advise_gleaning() const {
    list_word seen = peek();
    if (seen.count() <= 0) Backend::compare_exchange(word(), seen.word, list_word::sparse, relaxed{});
  }

  /// Returns any warp's list to its page, and says whether that freed a block.
  SLABKIT_INLINE bool spill() const {
    const list_word held{Backend::exchange(word(), 0, acquire{})};
    if (held.count() > 0) page<Backend>::release_run(pool_, held.run(size_), size_);
    pool_.listed().erase(number());
    if (peek().is_listed()) pool_.listed().insert(number());
    return held.count() > 0;
  }

  SLABKIT_NOINLINE static bool spill(pool_map<Backend> pool, std::uint32_t number) {
    return numbered(pool, number).spill();
  }

 private:
  [[nodiscard]] SLABKIT_INLINE std::uint64_t* word() const { return pool_.list(home_, size_); }

  pool_map<Backend> pool_;
  std::uint32_t home_;
  size_class size_;
};

}  // namespace slabkit::detail
