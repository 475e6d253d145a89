// One page: claiming and releasing its blocks, and changing its class.
//
// A block belongs to whoever set its bit in `used` and then found the expected class in the page's header. A clear
// bitmap means the same in every class, so one CAS of the header converts an empty page, and no page is ever locked.
//
// Converting races with claiming. A converter marks the header `closing`, fences, and checks that the bitmap is clear.
// A claimer sets its bits, fences, and reads the header. One of them sees the other: the converter gives up, or the
// claimer reopens the header, which makes the converter's last CAS fail, or the claimer finds another class and clears
// its bits again. A converted page is `fresh`, and not converted again, until its converter has had its turn.
//
// Once every call has returned, an empty page is in `vacant`, and any other page with room is in `vacant` or in its
// class's `partial`. A release inserts the page when its group stops being full or becomes empty; searches erase it.
#pragma once

#include <cstdint>

#include <cuda/std/bit>

#include <slabkit/allocators/slab_allocator/layout.cuh>

namespace slabkit::detail {

/// A page's class, its state, and a version that changes with either.
struct page_header {
  enum state : std::uint8_t { open, closing, fresh };

  std::uint32_t word;

  [[nodiscard]] SLABKIT_INLINE size_class size() const { return {word % 32}; }
  [[nodiscard]] SLABKIT_INLINE bool is(state wanted) const { return word / 32 % 4 == wanted; }
  [[nodiscard]] SLABKIT_INLINE page_header then(state next, size_class size) const {
    return {((word | 127U) + 1) | (next * 32U) | size.id};
  }
};

template <backend Backend>
class page {
 public:
  static constexpr std::uint32_t no_group = ~0U;

  struct survey {
    std::uint32_t group_with_room;  // Counted within the page.
    bool empty;
  };

  SLABKIT_INLINE page(const pool_layout<Backend>& pool, std::uint32_t number) : pool_(pool), number_(number) {}

  /// Pairs with the CAS that converted the page, which has acquired the releases of its earlier blocks.
  [[nodiscard]] SLABKIT_INLINE page_header header() const { return page_header{Backend::load(pool_.header(number_), acquire{})}; }

  /// The class of a page in which the caller holds a block. It cannot have changed since that block's allocation.
  [[nodiscard]] SLABKIT_INLINE size_class held_size() const {
    return page_header{Backend::load_hint(pool_.header(number_))}.size();
  }

  [[nodiscard]] SLABKIT_INLINE std::uint32_t blocks(size_class size) const { return size.blocks_in(pool_.page_bytes()); }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t groups(size_class size) const { return ceil_div(blocks(size), group_blocks); }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t first_group() const { return number_ * page_groups; }

  /// Reads the whole bitmap, and picks the first group with room from `start` on, wrapping round.
  [[nodiscard]] SLABKIT_INLINE survey look(size_class size, std::uint32_t start = 0) const {
    constexpr std::uint32_t batch = 2;  // Chunks in flight at once.
    const chunk<std::uint32_t>* const chunks = pool_.record(number_).used;
    std::uint32_t nearest = no_group;
    std::uint32_t used = 0;
    SLABKIT_ROLLED
    for (std::uint32_t first = 0; first < groups(size); first += 4 * batch) {
      chunk<std::uint32_t> loaded[batch];
      SLABKIT_UNROLL
      for (std::uint32_t i = 0; i < batch; ++i) loaded[i] = Backend::load(&chunks[(first / 4) + i], relaxed{});
      SLABKIT_UNROLL
      for (std::uint32_t i = 0; i < 4 * batch; ++i) {
        const std::uint32_t word = loaded[i / 4].words[i % 4];
        const std::uint32_t distance = (first + i - start) % page_groups;
        if ((valid(first + i, size) & ~word) != 0 && distance < nearest) nearest = distance;
        used |= word;
      }
    }
    return {nearest == no_group ? no_group : (start + nearest) % page_groups, used == 0};
  }

  /// Tries to make an empty page of another class, last `seen` so, a fresh page of `size`.
  [[nodiscard]] SLABKIT_INLINE bool convert(page_header seen, size_class size) const {
    if (seen.size()) {
      if (!seen.is(page_header::closing) && !change(seen, page_header::closing, seen.size())) return false;
      Backend::fence(seq_cst{});
      const bool empty = look(seen.size()).empty;
      Backend::fence(acq_rel{});  // Passes the blocks' releases on to whoever reads the new header.
      if (!empty) {
        change(seen, page_header::open, seen.size());
        return false;
      }
      Backend::reached("allocator.convert_page");
    }
    return change(seen, page_header::fresh, size);
  }

  /// The free blocks of a group, which is counted within the page.
  [[nodiscard]] SLABKIT_INLINE std::uint32_t room_in(std::uint32_t group, size_class size) const {
    return valid(group, size) & ~Backend::load(pool_.used(first_group() + group), relaxed{});
  }

  /// Sets up to `count` of the bits of `room` in the group of block `start`, from that block on. The blocks are the
  /// caller's only after `confirm`. There are none if other threads were quicker.
  [[nodiscard]] SLABKIT_INLINE block_run mark(std::uint32_t start, std::uint32_t room, std::uint32_t count) const {
    const std::uint32_t group = first_group() + (start / group_blocks);
    const int turn = static_cast<int>(start % group_blocks);
    std::uint32_t won = 0;
    while (room != 0 && won == 0) {
      const std::uint32_t wanted = cuda::std::rotl(lowest_bits(cuda::std::rotr(room, turn), count), turn);
      room &= ~Backend::fetch_or(pool_.used(group), wanted, relaxed{});
      won = wanted & room;
    }
    return {group, won};
  }

  /// Opens the page, and says whether its class is `size`.
  [[nodiscard]] SLABKIT_INLINE bool confirm(size_class size) const {
    Backend::fence(seq_cst{});  // Also pairs with the release of the marked blocks.
    page_header seen = header();
    while (seen.size() == size && !seen.is(page_header::open) && !change(seen, page_header::open, size)) {
      seen = header();
    }
    return seen.size() == size;
  }

  /// Clears bits that were marked for a class that the page no longer has.
  SLABKIT_INLINE void unmark(block_run marked) const {
    Backend::fetch_and(pool_.used(marked.group()), ~marked.mask(), relaxed{});
    pool_.vacant().insert(number_);
  }

  /// Adds to a confirmed run up to `count` of the groups that follow it, as long as they are wholly free.
  [[nodiscard]] SLABKIT_INLINE block_run extend(block_run run, size_class size, std::uint32_t count) const {
    constexpr std::uint32_t batch = 8;  // Atomics in flight at once.
    const std::uint32_t next = (run.group() % page_groups) + 1;
    const std::uint32_t whole = blocks(size) / group_blocks;
    if (next >= whole || count == 0) return run;
    count = least(count, whole - next);
    chunk<std::uint32_t>* const chunks = pool_.record(number_).used;
    std::uint32_t won = 0;
    SLABKIT_ROLLED
    for (std::uint32_t first = 0; first < count && won == (1U << first) - 1; first += batch) {
      std::uint32_t before[batch];
      SLABKIT_UNROLL
      for (std::uint32_t i = 0; i < batch; ++i) {
        const std::uint32_t group = next + first + i;
        before[i] = first + i < count ? 0 : whole_group;
        if (before[i] == 0) Backend::compare_exchange(&chunks[group / 4].words[group % 4], before[i], whole_group, relaxed{});
      }
      SLABKIT_UNROLL
      for (std::uint32_t i = 0; i < batch; ++i) won |= (before[i] == 0 ? 1U : 0U) << (first + i);
    }
    Backend::fence(acquire{});  // Pairs with the release of those groups' blocks.
    const std::uint32_t adjoining = cuda::std::countr_one(won);
    for (won &= won + 1; won != 0; won &= won - 1) {
      release_group(run.group() + 1 + cuda::std::countr_zero(won), whole_group, size);
    }
    return {run.group(), run.mask(), adjoining};
  }

  /// Frees blocks of one group. A release fence must come between their last use and this.
  SLABKIT_INLINE void release_group(std::uint32_t group, std::uint32_t mask, size_class size) const {
    const std::uint32_t before = Backend::fetch_and(pool_.used(group), ~mask, relaxed{});
    const bool emptied = (before & ~mask) == 0;
    const bool was_full = (valid(group % page_groups, size) & ~before) == 0;
    if (emptied || was_full) pool_.partial(emptied ? size_class{} : size).insert(number_);
  }

  /// Frees a run that the caller has acquired.
  SLABKIT_INLINE void release_run(block_run run) const {
    Backend::fence(release{});
    Backend::fetch_and(pool_.used(run.group()), ~run.mask(), relaxed{});
    SLABKIT_ROLLED
    for (std::uint32_t i = 1; i <= run.whole_groups(); ++i) Backend::fetch_and(pool_.used(run.group() + i), 0U, relaxed{});
    pool_.vacant().insert(number_);
  }

  /// Moves the page out of `vacant`, once the caller holds `run` in it.
  SLABKIT_INLINE void occupy(block_run run, size_class size) const {
    const bool has_room = run.size() != blocks(size);
    if (has_room) pool_.partial(size).insert(number_);  // So that it is in one of the sets at every moment.
    pool_.vacant().erase(number_);
    if (has_room) pool_.partial(size).insert(number_);  // In case a release has relied on `vacant` meanwhile.
  }

  /// Moves the page from `partial(from)`, where it seems not to belong, to where it does.
  SLABKIT_INLINE void refile(size_class from) const {
    if (!from) file();  // So that it is in one of the sets at every moment.
    pool_.partial(from).erase(number_);
    file();
  }

 private:
  /// The bits of `group` that stand for blocks.
  [[nodiscard]] SLABKIT_INLINE std::uint32_t valid(std::uint32_t group, size_class size) const {
    const std::uint32_t whole = blocks(size) / group_blocks;
    if (group == whole) return (1U << (blocks(size) % group_blocks)) - 1;
    return group < whole ? whole_group : 0;
  }

  /// On success `seen` becomes the new header.
  SLABKIT_INLINE bool change(page_header& seen, page_header::state next, size_class size) const {
    const page_header desired = seen.then(next, size);
    std::uint32_t expected = seen.word;
    if (!Backend::compare_exchange(pool_.header(number_), expected, desired.word, relaxed{})) return false;
    seen = desired;
    return true;
  }

  SLABKIT_INLINE void file() const {
    const page_header seen = header();
    const survey found = seen.size() ? look(seen.size()) : survey{0, true};
    const bool is_vacant = found.empty && !seen.is(page_header::fresh);
    if (is_vacant || found.group_with_room != no_group) pool_.partial(is_vacant ? size_class{} : seen.size()).insert(number_);
  }

  const pool_layout<Backend>& pool_;
  std::uint32_t number_;
};

}  // namespace slabkit::detail
