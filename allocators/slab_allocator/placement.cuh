// Where in the pool a warp looks for blocks.
//
// Each class has two cursors that go round the pool: one through its partly used pages, and one through the vacant
// ones. A warp adds what it wants to a cursor, and tries the blocks that it passed over. So however many warps search
// at once, they seldom meet, and what they take lies side by side. Classes start apart. A cursor is only advice: it
// owns nothing, and may be given any value at any time.
#pragma once

#include <cstdint>

#include <cuda/std/bit>

#include <slabkit/allocators/slab_allocator/layout.cuh>
#include <slabkit/allocators/slab_allocator/request.cuh>

namespace slabkit::detail {

inline constexpr std::uint32_t chunk_slots = chunk<std::uint32_t>::size * group_blocks;

/// Slots to try: part of one group, whole groups, or whole chunks of groups.
struct spot {
  enum flag : std::uint32_t {  // NOLINT(performance-enum-size)
    vacant = 1 << 16,          ///< Its page came from the vacant ones.
    retry = 1 << 17,           ///< Its page has been tried before.
    in_chunks = 1 << 18,       ///< Each lane takes a chunk, and not a group.
  };

  std::uint32_t first;
  std::uint32_t count_and_flags;  // Zero if there are no slots.

  SLABKIT_INLINE explicit operator bool() const { return count_and_flags != 0; }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t count() const { return count_and_flags % vacant; }
  [[nodiscard]] SLABKIT_INLINE bool is(flag which) const { return (count_and_flags & which) != 0; }
};

/// Numbers the blocks of one class across the pool. A page has a power of two of these *slots*, so in a halfway class
/// the last third stand for nothing.
struct slot_grid {
  int page_bits;

  template <class Backend>
  SLABKIT_INLINE slot_grid(pool_map<Backend> pool, size_class size) : page_bits(pool.page_bits - size.unit_bits()) {}

  [[nodiscard]] SLABKIT_INLINE std::uint32_t page_slots() const { return 1U << page_bits; }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t group_slots() const { return least(page_slots(), group_blocks); }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t page_of(std::uint32_t slot) const { return slot >> page_bits; }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t index_of(std::uint32_t slot) const { return slot & (page_slots() - 1); }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t group_of(std::uint32_t slot) const {
    return index_of(slot) / group_blocks;
  }
  /// The slots of `where` that each lane takes.
  [[nodiscard]] SLABKIT_INLINE std::uint32_t stride(spot where) const {
    return where.is(spot::in_chunks) ? chunk_slots : group_slots();
  }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t slot(std::uint32_t page, std::uint32_t group = 0) const {
    return (page << page_bits) + (group * group_blocks);
  }
};

template <backend Backend>
class placer {
 public:
  /// The next spot for `lanes` lanes. Its pages need not be in the set, nor even in the pool.
  SLABKIT_INLINE static spot draw(pool_map<Backend> pool, request asked, std::uint32_t lanes, bool vacant,
                                  std::uint32_t end_page) {
    const size_class size = asked.size();
    const slot_grid grid(pool, size);
    const std::uint32_t count = portion(pool, asked, lanes, end_page);
    SLABKIT_ROLLED
    while (true) {
      const std::uint64_t ticket = Backend::fetch_add(pool.cursor(size, vacant), count, relaxed{});
      // Steps of a whole page would never leave the slots that stand for nothing.
      const bool is_whole = size.is_halfway() && count == grid.page_slots();
      const std::uint32_t index = is_whole ? 0 : grid.index_of(static_cast<std::uint32_t>(ticket));
      if (index < size.blocks_in(pool.page_units()))
        return fit(grid, size, grid.slot(page_at(ticket, grid, size, end_page)) + index, count, lanes, vacant);
    }
  }

  /// As `draw`, after moving the cursor on to a page that is in the set. None if the set is empty.
  SLABKIT_NOINLINE static spot seek(pool_map<Backend> pool, request asked, std::uint32_t lanes, bool vacant) {
    const size_class size = asked.size();
    const slot_grid grid(pool, size);
    std::uint64_t* const cursor = pool.cursor(size, vacant);
    const std::uint64_t now = Backend::load(cursor, relaxed{});
    const std::uint32_t end = pool.end_page();
    const std::uint32_t page = page_at(now, grid, size, end);
    const std::uint32_t member = pool.pages_for(size, vacant).next_around(page);
    if (member == no_member) return {};
    advance(cursor, grid, now, (member - page) % most_pages);
    Backend::fence(acquire{});  // The member may lie beyond the hinted end.
    return draw(pool, asked, lanes, vacant, end);
  }

  /// Moves the cursor of the vacant pages to `pages` beyond `stale`, unless it is further. Stale entries come in long
  /// rows, which a search would otherwise remove one by one before it got a block.
  SLABKIT_NOINLINE static void leap(pool_map<Backend> pool, size_class size, std::uint32_t stale, std::uint32_t pages) {
    const slot_grid grid(pool, size);
    const std::uint64_t now = Backend::load(pool.cursor(size, true), relaxed{});
    const std::uint32_t ahead = (page_at(now, grid, size, pool.end_page_hint()) - stale) % most_pages;
    if (ahead < pages) advance(pool.cursor(size, true), grid, now, pages - ahead);
  }

  /// A spot in any partly used page, for a request that the cursor has not served. None if there is no such page.
  SLABKIT_NOINLINE static spot anywhere(pool_map<Backend> pool, request asked, std::uint32_t lanes) {
    const size_class size = asked.size();
    const slot_grid grid(pool, size);
    const std::uint32_t random = scramble(scramble(asked.salt()) + (Backend::home() * 32) + Backend::lane());
    const std::uint32_t page = pool.partial(size).any(random);
    if (page == no_member) return {};
    Backend::fence(acquire{});  // As in `seek`.
    const std::uint32_t group = (((random >> 16) * size.blocks_in(pool.page_units())) >> 16) / group_blocks;
    return fit(grid, size, grid.slot(page, group), portion(pool, asked, lanes, pool.end_page_hint()), lanes, false);
  }

 private:
  /// To the start of the page that is `pages` after the one where the cursor was `seen`.
  SLABKIT_INLINE static void advance(std::uint64_t* cursor, slot_grid grid, std::uint64_t seen, std::uint32_t pages) {
    if (pages == 0) return;
    const std::uint64_t sought = ((seen >> grid.page_bits) + pages) << grid.page_bits;
    if (sought > seen)
      Backend::fetch_max(cursor, sought, relaxed{});
    else
      Backend::store(cursor, sought, relaxed{});  // It wraps round.
  }

  SLABKIT_INLINE static std::uint32_t page_at(std::uint64_t cursor, slot_grid grid, size_class size,
                                              std::uint32_t end_page) {
    const std::uint32_t start = (size.id * end_page / size_class::ids) & ~1U;
    return (start + static_cast<std::uint32_t>(cursor >> grid.page_bits)) % most_pages;
  }

  /// The slots that `lanes` lanes take at once, with the surplus for their list.
  SLABKIT_INLINE static std::uint32_t portion(pool_map<Backend> pool, request asked, std::uint32_t lanes,
                                              std::uint32_t end_page) {
    const slot_grid grid(pool, asked.size());
    const std::uint32_t group = grid.group_slots();
    std::uint32_t count = lanes;
    if (asked.is(request::with_surplus)) {
      const int unit_bits = asked.size().unit_bits();
      const int fraction_bits = log2_of(pool_tuning::listed_fraction) - (lanes < pool_tuning::wide_request ? 0 : 1);
      const std::uint32_t share = grid.slot(1U << log2_of((end_page / 2) | 1)) >> (pool.home_bits + fraction_bits - 1);
      // A request that passes over partly used pages takes little, or the pool would fill with them.
      const std::uint32_t most =
          least(share, asked.is(request::contended) ? group : pool_tuning::units_per_refill >> unit_bits);
      const std::uint32_t each = least(least(most, grid.page_slots()), pool_tuning::units_per_lane >> unit_bits);
      const std::uint32_t appetite = greatest(group, lanes * (each >= chunk_slots ? chunk_slots : least(each, group)));
      count = greatest(lanes, least(most, appetite));
      // A page of large blocks is soon used up, and whole pages leave no gaps behind.
      if (group < group_blocks && most >= group && !asked.is(request::contended))
        count = greatest(count, least(lanes * group, pool_tuning::units_per_refill >> unit_bits));
    }
    if (asked.size().is_halfway()) count = least(count, grid.page_slots());
    return count < group ? count : count & (0U - group);
  }

  /// Starts whole groups and chunks at the edge of one. A halfway class stops at the gap that ends its page.
  SLABKIT_INLINE static spot fit(slot_grid grid, size_class size, std::uint32_t first, std::uint32_t count,
                                 std::uint32_t lanes, bool vacant) {
    const bool in_chunks = count > lanes * grid.group_slots();
    if (count >= grid.group_slots()) first &= 0U - (in_chunks ? chunk_slots : grid.group_slots());
    if (size.is_halfway()) count = least(count, grid.page_slots() - grid.index_of(first));
    return {first, count | (vacant ? +spot::vacant : 0) | (in_chunks ? +spot::in_chunks : 0)};
  }
};

}  // namespace slabkit::detail
