// Where a vector's items lie: arithmetic only.
//
// Items fill 64-byte units, and units fill *pages*. The first pages double in size, so that a short vector is cheap,
// and the rest are full. A vector's first block, its *spine*, holds page 0 and sixteen links. The first links lead
// straight to pages. Each later one leads to a tree of *nodes*, one level taller than the last: the tree of height h
// has the pages whose numbers have h digits in base `fan_out`.
//
// Pages and nodes are *blocks*, numbered in the order that a growing vector needs them: each node comes just before
// the first page under it. A node is as large as a full page, so one can serve as the other.
#pragma once

#include <cstddef>
#include <cstdint>

#include <cuda/std/bit>

#include <slabkit/kernels/config.cuh>

namespace slabkit {

/// How `vector_bank`, `queue` and `stack` lay out their items.
struct default_pages {
  static constexpr std::uint32_t page_bytes = 4096;
  static constexpr std::uint32_t fan_out = 1024;
  static constexpr std::uint32_t direct_pages = 13;
  /// Between these pages, every fourth one brings a spare, so that a long vector's pages are ready before its items.
  static constexpr std::uint32_t spares_from = 32;
  static constexpr std::uint32_t spares_until = 1024;
};

/// For tests: a hundred items reach every path.
struct tiny_pages {
  static constexpr std::uint32_t page_bytes = 128;
  static constexpr std::uint32_t fan_out = 4;
  static constexpr std::uint32_t direct_pages = 2;
  static constexpr std::uint32_t spares_from = 8;
  static constexpr std::uint32_t spares_until = 16;
};

namespace detail {

/// A page has height 0. A node is named by its height and the first page under it.
struct block_name {
  std::uint32_t page;
  int height;
};

template <std::size_t ItemBytes, class Tuning>
struct page_map {
  static constexpr std::uint32_t unit_bytes = 64;
  static constexpr std::uint32_t spine_links = unit_bytes / sizeof(std::uint32_t);
  static constexpr std::uint32_t spine_bytes = 2 * unit_bytes;
  static constexpr std::uint32_t unit_items = unit_bytes / ItemBytes;
  static constexpr std::uint32_t page_units = Tuning::page_bytes / unit_bytes;
  static constexpr std::uint32_t short_pages = cuda::std::bit_width(page_units);
  static constexpr std::uint32_t direct_pages = Tuning::direct_pages;
  static constexpr std::uint32_t fan_out = Tuning::fan_out;
  static constexpr int digit_bits = cuda::std::countr_zero(fan_out);

  static_assert(cuda::std::has_single_bit(page_units) && cuda::std::has_single_bit(fan_out));
  static_assert(fan_out * sizeof(std::uint32_t) <= Tuning::page_bytes, "a node must fit in a page");
  static_assert(short_pages <= direct_pages && direct_pages < fan_out && short_pages <= Tuning::spares_from);
  static_assert((spine_links + 1 - direct_pages) * digit_bits + short_pages > 30, "the spine needs more trees");

  SLABKIT_INLINE static std::uint32_t page_of(std::uint64_t item) {
    const auto unit = static_cast<std::uint32_t>(item / unit_items);
    return unit < page_units ? cuda::std::bit_width(unit) : short_pages - 1 + (unit / page_units);
  }

  SLABKIT_INLINE static std::uint64_t items_before(std::uint32_t page) {
    const std::uint64_t units =
        page < short_pages ? (1U << page) / 2 : std::uint64_t{page + 1 - short_pages} * page_units;
    return units * unit_items;
  }

  SLABKIT_INLINE static std::uint32_t pages_for(std::uint64_t items) { return items == 0 ? 0 : page_of(items - 1) + 1; }

  /// From the start of its page's block.
  SLABKIT_INLINE static std::uint32_t offset_of(std::uint64_t item, std::uint32_t page) {
    const auto rank = static_cast<std::uint32_t>(item - items_before(page));
    return (page == 0 ? unit_bytes : 0) + (rank / unit_items * unit_bytes) + (rank % unit_items * ItemBytes);
  }

  /// The size of a page's block, and of any node that comes just before it.
  SLABKIT_INLINE static std::uint32_t bytes_of(std::uint32_t page) {
    if (page == 0) return spine_bytes;
    return page < short_pages ? unit_bytes << (page - 1) : Tuning::page_bytes;
  }

  SLABKIT_INLINE static std::uint64_t bytes_of_first(std::uint32_t blocks) {
    return blocks == 0 ? 0 : unit_bytes + (items_before(blocks) / unit_items * unit_bytes);
  }

  SLABKIT_INLINE static int tree_height(std::uint32_t page) {
    return page < direct_pages ? 0 : (cuda::std::bit_width(page) + digit_bits - 1) / digit_bits;
  }

  /// The links on the way to a page other than page 0: first in the spine, and then in the node of each height.
  SLABKIT_INLINE static std::uint32_t spine_link(std::uint32_t page) {
    return (page < direct_pages ? page : direct_pages - 1 + tree_height(page)) - 1;
  }
  SLABKIT_INLINE static std::uint32_t node_link(std::uint32_t page, int height) {
    return (page >> ((height - 1) * digit_bits)) % fan_out;
  }

  /// How many blocks the first `pages` pages take, with their nodes.
  SLABKIT_INLINE static std::uint32_t blocks_for(std::uint32_t pages) {
    if (pages <= direct_pages) return pages;
    std::uint32_t nodes = 1;
    for (std::uint32_t below = (pages - 1) / fan_out; below != 0; below /= fan_out) nodes += below + 1;
    return pages + nodes;
  }

  SLABKIT_INLINE static int nodes_before(std::uint32_t page) {
    return static_cast<int>(blocks_for(page + 1) - blocks_for(page)) - 1;
  }

  /// How many pages there are among the first `blocks` blocks.
  SLABKIT_INLINE static std::uint32_t pages_among(std::uint32_t blocks) {
    std::uint32_t pages = blocks - (blocks_for(blocks) - blocks);  // Too few, if anything.
    while (blocks_for(pages + 1) <= blocks) ++pages;
    return pages;
  }

  SLABKIT_INLINE static block_name name_of(std::uint32_t block) {
    const std::uint32_t page = pages_among(block);
    return {page, static_cast<int>(blocks_for(page + 1) - 1 - block)};
  }

  /// How many blocks the push that begins `page` supplies.
  SLABKIT_INLINE static int duty(std::uint32_t page) {
    const bool spare = page >= Tuning::spares_from && page < Tuning::spares_until && page % 4 == 0;
    return 1 + nodes_before(page) + (spare ? 1 : 0);
  }

  /// An upper bound on the bytes that `items` take, however they are spread over `vectors`.
  static std::size_t bytes_for(std::size_t items, std::size_t vectors) {
    const std::size_t packed = (items / unit_items + 1) * unit_bytes;
    const std::size_t used = items < vectors ? items : vectors;
    const std::size_t slack_if_short = (packed * 3 / 2) + (used * spine_bytes);
    const std::size_t slack_if_long = (packed / 4) + (packed / fan_out * 2) + (used * 5 * Tuning::page_bytes);
    return packed + (slack_if_short < slack_if_long ? slack_if_short : slack_if_long);
  }
};

}  // namespace detail
}  // namespace slabkit
