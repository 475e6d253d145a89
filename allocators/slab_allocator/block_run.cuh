// A set of neighbouring blocks, in one word.
#pragma once

#include <cstdint>

#include <cuda/std/bit>

#include <slabkit/allocators/slab_allocator/bits.cuh>

namespace slabkit::detail {

/// A *group* is the 32 blocks that one word of a page's bitmap describes. Groups and blocks are numbered through the
/// whole pool, as if every page had as many as a page of the smallest class.
inline constexpr std::uint32_t group_blocks = 32;
inline constexpr std::uint32_t page_groups = 128;
inline constexpr std::uint32_t whole_group = ~0U;

/// Some blocks of one group, then up to 15 whole groups. The word's top bit is left for whoever stores it.
class block_run {
 public:
  static constexpr std::uint32_t most_groups = 16;

  block_run() = default;
  SLABKIT_INLINE explicit block_run(std::uint64_t word)
      : mask_(static_cast<std::uint32_t>(word)), place_(static_cast<std::uint32_t>(word >> 32)) {}
  SLABKIT_INLINE block_run(std::uint32_t group, std::uint32_t mask, std::uint32_t whole_groups = 0)
      : mask_(mask), place_(group | (whole_groups << group_bits)) {}

  SLABKIT_INLINE static block_run of_block(std::uint32_t block) {
    return {block / group_blocks, 1U << (block % group_blocks)};
  }

  [[nodiscard]] SLABKIT_INLINE std::uint64_t word() const { return (std::uint64_t{place_} << 32) | mask_; }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t group() const { return place_ & ((1U << group_bits) - 1); }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t page() const { return group() / page_groups; }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t mask() const { return mask_; }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t whole_groups() const { return place_ >> group_bits; }
  [[nodiscard]] SLABKIT_INLINE bool empty() const { return mask_ == 0; }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t size() const { return in_mask() + (whole_groups() * group_blocks); }

  /// The number of the block with `rank` others before it. `rank` is below `size()`, and below 32.
  [[nodiscard]] SLABKIT_INLINE std::uint32_t at(std::uint32_t rank) const {
    return (group() * group_blocks) + (rank < in_mask() ? nth_bit(mask_, rank) : group_blocks + rank - in_mask());
  }

  /// What follows the first `count` blocks, which are at most 32. An empty result still names its group.
  [[nodiscard]] SLABKIT_INLINE block_run after(std::uint32_t count) const {
    if (count < in_mask() || whole_groups() == 0) return {group(), mask_ ^ lowest_bits(mask_, count), whole_groups()};
    return {group() + 1, whole_group << (count - in_mask()), whole_groups() - 1};
  }

  [[nodiscard]] SLABKIT_INLINE bool can_join(block_run other) const {
    return empty() || (group() == other.group() && other.whole_groups() == 0);
  }
  [[nodiscard]] SLABKIT_INLINE block_run joined(block_run other) const {
    return empty() ? other : block_run(group(), mask_ | other.mask_, whole_groups());
  }

 private:
  static constexpr int group_bits = 27;

  [[nodiscard]] SLABKIT_INLINE std::uint32_t in_mask() const { return cuda::std::popcount(mask_); }

  std::uint32_t mask_ = 0;
  std::uint32_t place_ = 0;
};

}  // namespace slabkit::detail
