// The per-warp free lists.
//
// A list is one word: a run of free blocks of one class. A warp's position picks its list but cannot own it, so every
// change is atomic. Taking blocks is one subtraction from the count, which may go below zero. Giving blocks is a CAS,
// and works if the list is empty or they adjoin its run; otherwise they spill to their page. As every change is a
// read-modify-write, the release that put a block in a list reaches whoever takes it out.
//
// A list that has held a block since it was last spilled is in the set `listed`, by which other threads find it when
// the pages run out. So a warp that recycles blocks touches no word but its own. Spilling erases the list from
// that set and then zeroes its word (release). Whoever next fills the word acquires that, and inserts it again.
#pragma once

#include <cstdint>

#include <slabkit/allocators/slab_allocator/page.cuh>

namespace slabkit::detail {

struct list_word {
  static constexpr std::uint64_t one_block = std::uint64_t{1} << 32;

  std::uint64_t word;

  SLABKIT_INLINE static list_word of(block_run run, size_class size) {
    return {(run.count * one_block) | run.at(run.count - 1, size)};
  }

  /// Negative by the number of blocks that were asked for in vain.
  [[nodiscard]] SLABKIT_INLINE std::int32_t count() const { return static_cast<std::int32_t>(word >> 32); }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t last() const { return static_cast<std::uint32_t>(word); }
  [[nodiscard]] SLABKIT_INLINE bool is_listed() const { return last() != no_block; }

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
  /// The same for the lists of one pool and class.
  [[nodiscard]] SLABKIT_INLINE std::uintptr_t kind() const {
    return reinterpret_cast<std::uintptr_t>(pool_.control) | size_.id;
  }
  [[nodiscard]] SLABKIT_INLINE list_word peek() const { return list_word{Backend::load(word(), relaxed{})}; }

  /// Returns the list as it was. Its first `count` blocks, or all if there were fewer, are now the caller's.
  [[nodiscard]] SLABKIT_INLINE list_word take(std::uint32_t count) const {
    return list_word{Backend::fetch_sub(word(), count * list_word::one_block, acquire{})};
  }

  /// Adds `run` if it seems to fit. A release fence must come between its last use and this.
  [[nodiscard]] SLABKIT_INLINE bool offer(block_run run) const {
    list_word seen{Backend::load_hint(word())};
    if (seen.count() > 0) {
      const block_run held = seen.run(size_);
      const bool adjoins = run.at(run.count, size_) == held.first || held.at(held.count, size_) == run.first;
      if (!adjoins || pool_.page_of(run.first) != pool_.page_of(held.first)) return false;
      run = {least(run.first, held.first), run.count + held.count};
    }
    if (!Backend::compare_exchange(word(), seen.word, list_word::of(run, size_).word, relaxed{})) return false;
    enter(seen);
    return true;
  }

  /// Replaces the list by a run that the caller has acquired, and returns the blocks that it had.
  [[nodiscard]] SLABKIT_INLINE block_run restock(block_run run) const {
    const list_word before{Backend::exchange(word(), list_word::of(run, size_).word, release{})};
    enter(before);
    if (before.count() <= 0) return {};
    Backend::reached("allocator.list_displaced");
    return before.run(size_);
  }

  /// Returns any warp's list to its page, and says whether that freed a block.
  SLABKIT_INLINE bool spill() const {
    pool_.listed().discard(number());
    const list_word held{Backend::exchange(word(), 0, release{})};
    if (held.count() > 0) page<Backend>::release_run(pool_, held.run(size_), size_);
    return held.count() > 0;
  }

  SLABKIT_NOINLINE static bool spill(pool_map<Backend> pool, std::uint32_t number) {
    return numbered(pool, number).spill();
  }

 private:
  [[nodiscard]] SLABKIT_INLINE std::uint64_t* word() const { return pool_.list(home_, size_); }

  /// After filling a word that was `before`.
  SLABKIT_INLINE void enter(list_word before) const {
    if (before.is_listed()) return;
    Backend::fence(acquire{});  // Pairs with `spill`.
    pool_.listed().insert_unordered(number());
  }

  pool_map<Backend> pool_;
  std::uint32_t home_;
  size_class size_;
};

}  // namespace slabkit::detail
