// Two ways to name several blocks of one class.
#pragma once

#include <cstdint>

#include <slabkit/allocators/slab_allocator/size_class.cuh>

namespace slabkit::detail {

/// Consecutive blocks, which may go on into the next page. A block's *handle* is its offset in the pool, in units of
/// the smallest block.
struct block_run {
  std::uint32_t first = 0;
  std::uint32_t count = 0;

  [[nodiscard]] SLABKIT_INLINE std::uint32_t at(std::uint32_t rank, size_class size) const {
    return first + (rank * size.units());
  }
  [[nodiscard]] SLABKIT_INLINE block_run after(std::uint32_t taken, size_class size) const {
    return {at(taken, size), count - taken};
  }
};

inline constexpr std::uint32_t no_block = 0;

/// A *group* is the 32 blocks that one word of a page's bitmap describes.
inline constexpr std::uint32_t group_blocks = 32;
inline constexpr std::uint32_t whole_group = ~0U;

/// Any blocks of one group.
struct block_set {
  std::uint32_t group;
  std::uint32_t mask;

  /// The page's block number `index`.
  SLABKIT_INLINE static block_set only(std::uint32_t index) {
    return {index / group_blocks, 1U << (index % group_blocks)};
  }
};

}  // namespace slabkit::detail
