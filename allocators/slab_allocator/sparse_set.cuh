// A lock-free set of up to 2^20 numbers that says where to look for something: a bitmap under two levels of summary.
//
// The set may hold numbers that no longer belong, but must not lose one that does. So a thread inserts a number
// *after* making it belong, and a thread that erases one looks again *afterwards*, and puts it back if it belongs.
// Inserters release and erasers acquire: either the eraser sees the inserter's change, or the insertion comes last.
// Each summary level follows the same rule towards the level below, and is pruned by erasers and searches.
#pragma once

#include <cstddef>
#include <cstdint>

#include <cuda/std/bit>

#include <slabkit/allocators/slab_allocator/bits.cuh>
#include <slabkit/kernels/backend.cuh>

namespace slabkit::detail {

inline constexpr std::uint32_t no_member = ~0U;
inline constexpr std::uint32_t set_roots = 4;

/// `Words::at(level, index)` gives a word's address; level 0 has the members, and level 2 has `set_roots` words.
template <backend Backend, class Words>
class sparse_set {
 public:
  SLABKIT_INLINE explicit sparse_set(Words words) : words_(words) {}

  [[nodiscard]] SLABKIT_INLINE bool contains(std::uint32_t member) const {
    return (read(0, member / 64) & bit(member)) != 0;
  }

  /// False only if the set has been empty at some time since this thread last acquired.
  [[nodiscard]] SLABKIT_INLINE bool may_have_members() const {
    const auto* const roots = reinterpret_cast<const chunk<std::uint64_t>*>(words_.at(top, 0));
    std::uint64_t all = 0;
    SLABKIT_UNROLL
    for (std::uint32_t i = 0; i < set_roots / roots->size; ++i) {
      for (const std::uint64_t root : Backend::load_hint(roots + i).words) all |= root;
    }
    return all != 0;
  }

  SLABKIT_INLINE void insert(std::uint32_t member) const { insert_leaf(member / 64, bit(member)); }
  /// Inserts members from `64 * index` on, a bit each.
  SLABKIT_INLINE void insert_leaf(std::uint32_t index, std::uint64_t members) const {
    Backend::fence(release{});
    summarize(index, add(0, index, members) == 0);
  }

  /// For a hint, or a caller that orders itself against the erasers.
  SLABKIT_INLINE void insert_unordered(std::uint32_t member) const {
    summarize(member / 64, add(0, member / 64, bit(member)) == 0);
  }

  /// Inserts into this set if `here`, and into `other` if `there`, in the time of one insertion.
  SLABKIT_INLINE void insert_beside(sparse_set other, std::uint32_t member, bool here, bool there) const {
    Backend::fence(release{});
    const std::uint64_t before_here = here ? add(0, member / 64, bit(member)) : 1;
    const std::uint64_t before_there = there ? other.add(0, member / 64, bit(member)) : 1;
    summarize(member / 64, before_here == 0);
    other.summarize(member / 64, before_there == 0);
  }

  /// What an erasure found.
  struct erased {
    bool was_member;
    bool was_last;  ///< Of its word, so that `prune_above` is due.
  };

  /// An acquire fence must follow.
  [[nodiscard]] SLABKIT_INLINE erased erase(std::uint32_t member) const {
    const std::uint64_t before = Backend::fetch_and(words_.at(0, member / 64), ~bit(member), relaxed{});
    return {(before & bit(member)) != 0, before == bit(member)};
  }

  /// Searches prune too, but then one of them might have to prune what a whole kernel has emptied.
  SLABKIT_INLINE void prune_above(std::uint32_t member) const {
    if (read(0, member / 64) != 0) return;
    SLABKIT_ROLLED
    for (int level = 0; level != top && prune(level, member / 64); ++level) member /= 64;
  }

  /// For a caller that orders itself against the inserters.
  SLABKIT_INLINE void discard(std::uint32_t member) const {
    Backend::post_and(words_.at(0, member / 64), ~bit(member), relaxed{});
  }

  /// The least member that is at least `from`, or `no_member`.
  [[nodiscard]] SLABKIT_INLINE std::uint32_t next(std::uint32_t from) const {
    for (int level = top; from < capacity;) {
      const std::uint32_t position = from >> (6 * level);
      const std::uint64_t all = read(level, position / 64);
      const std::uint64_t ahead = all >> (position % 64);
      if (ahead == 0) {
        if (all == 0 && level != top) prune(level, position / 64);
        from = ((position / 64) + 1) << (6 * (level + 1));
        level = top;
        continue;
      }
      if ((ahead & 1) == 0) from = (position + cuda::std::countr_zero(ahead)) << (6 * level);
      if (level-- == 0) return from;
    }
    return no_member;
  }

  /// As `next`, but wrapping round.
  [[nodiscard]] SLABKIT_INLINE std::uint32_t next_around(std::uint32_t from) const {
    SLABKIT_ROLLED
    for (;; from = 0) {
      const std::uint32_t member = next(from);
      if (member != no_member || from == 0) return member;
    }
  }

  /// A member picked by `random`, or `no_member`.
  [[nodiscard]] SLABKIT_INLINE std::uint32_t any(std::uint32_t random) const {
    while (true) {
      std::uint32_t roots = 0;
      SLABKIT_UNROLL
      for (std::uint32_t root = 0; root < set_roots; ++root) roots |= read(top, root) != 0 ? 1U << root : 0;
      if (roots == 0) return no_member;
      std::uint32_t index = next_bit(roots, random % set_roots);
      SLABKIT_ROLLED
      for (int level = top;; --level) {
        const std::uint64_t children = read(level, index);
        if (children == 0) {
          if (level != top) prune(level, index);
          break;
        }
        random = scramble(random);
        index = (index * 64) + any_bit(children, random);
        if (level == 0) return index;
      }
    }
  }

 private:
  static constexpr int top = 2;
  static constexpr std::uint32_t capacity = set_roots << 18;

  SLABKIT_INLINE static std::uint64_t bit(std::uint32_t position) { return std::uint64_t{1} << (position % 64); }

  [[nodiscard]] SLABKIT_INLINE std::uint64_t read(int level, std::uint32_t index) const {
    return Backend::load(words_.at(level, index), relaxed{});
  }

  [[nodiscard]] SLABKIT_INLINE std::uint64_t add(int level, std::uint32_t index, std::uint64_t bits) const {
    return Backend::fetch_or(words_.at(level, index), bits, relaxed{});
  }

  /// Enters a word in the summaries above it, if it `is_new` there.
  SLABKIT_INLINE void summarize(std::uint32_t index, bool is_new, int level = 0) const {
    SLABKIT_ROLLED
    for (; is_new && level != top; index /= 64) {
      Backend::fence(release{});
      is_new = add(++level, index / 64, bit(index)) == 0;
    }
  }

  /// Takes a word that was seen empty out of the summary above it, and says whether that seems empty now.
  SLABKIT_INLINE bool prune(int level, std::uint32_t index) const {
    const std::uint64_t before = Backend::fetch_and(words_.at(level + 1, index / 64), ~bit(index), acquire{});
    const bool is_refilled = read(level, index) != 0;
    summarize(index, is_refilled, level);
    return before == bit(index) && !is_refilled;
  }

  Words words_;
};

}  // namespace slabkit::detail
