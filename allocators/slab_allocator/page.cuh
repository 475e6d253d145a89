// One page: claiming and releasing its blocks, and changing its class.
//
// A block belongs to whoever set its bit in `used` and then found the expected class in the page's header. A clear
// bitmap means the same in every class, so one CAS of the header converts an empty page, and no page is ever locked.
//
// Converting races with claiming. A converter marks the header `closing`, and then reads each word of the bitmap with
// a releasing atomic. A claimer sets its bits with an acquiring one, and then reads the header. Whichever reaches the
// word second sees the other: the converter gives up, or the claimer reopens the header, which makes the converter's
// last CAS fail, or the claimer finds another class and clears its bits again. A converted page is `fresh`, and not
// converted again, until its converter has had its turn.
//
// Once every call has returned, an empty page is in `vacant`, and a page that has room is there or in its class's
// `partial`. A release inserts the page when its group stops being full or becomes empty; whoever fills it, or finds it
// in the wrong set, erases it.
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
  [[nodiscard]] SLABKIT_INLINE bool admits(size_class wanted) const { return size() == wanted || !size(); }
  [[nodiscard]] SLABKIT_INLINE page_header then(state next, size_class size) const {
    return {((word | 127U) + 1) | (next * 32U) | size.id};
  }
};

/// The rare paths are static and take the page by value, so that their callers can keep it in registers.
template <backend Backend>
class page {
 public:
  static constexpr std::uint32_t no_group = ~0U;
  static constexpr std::uint32_t chunk_groups = chunk<std::uint32_t>::size;

  SLABKIT_INLINE page(pool_map<Backend> pool, std::uint32_t number) : pool_(pool), number_(number) {}

  [[nodiscard]] SLABKIT_INLINE std::uint32_t number() const { return number_; }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t* used(std::uint32_t group) const {
    return &pool_.record(number_).used[group];
  }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t* freed(std::uint32_t group) const {
    return &pool_.record(number_).freed[group];
  }
  [[nodiscard]] SLABKIT_INLINE std::uint64_t* retired(std::uint32_t group) const {
    return &pool_.record(number_).retired[group];
  }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t blocks(size_class size) const {
    return size.blocks_in(pool_.page_units());
  }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t groups(size_class size) const {
    return (blocks(size) + group_blocks - 1) / group_blocks;
  }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t handle(std::uint32_t index, size_class size) const {
    return (number_ * pool_.page_units()) + (index * size.units());
  }

  /// Pairs with the CAS that converted the page, which has acquired the releases of its earlier blocks.
  [[nodiscard]] SLABKIT_INLINE page_header header() const {
    return page_header{Backend::load(pool_.header(number_), acquire{})};
  }

  /// The class of a page in which the caller holds a block. It cannot have changed since that block's allocation.
  [[nodiscard]] SLABKIT_INLINE size_class held_size() const {
    return page_header{Backend::load_hint(pool_.header(number_))}.size();
  }

  /// The bits of the `chunk_groups` groups from `first`, which is a multiple of that.
  [[nodiscard]] SLABKIT_INLINE chunk<std::uint32_t> used_from(std::uint32_t first) const {
    return Backend::load(reinterpret_cast<const chunk<std::uint32_t>*>(used(first)), relaxed{});
  }

  /// The bits of a group that stand for blocks.
  [[nodiscard]] SLABKIT_INLINE std::uint32_t valid(std::uint32_t group, size_class size) const {
    return low_bits(blocks(size) - least(group * group_blocks, blocks(size)));
  }

  /// The free blocks in and around a group.
  struct sight {
    std::uint32_t room;
    std::uint32_t room_beside;  // In the other group of its pair.
    bool chunk_is_free;
  };

  /// It sees none if the page has another class.
  [[nodiscard]] SLABKIT_INLINE sight glance(std::uint32_t group, size_class size) const {
    const auto loaded = used_from(group - (group % chunk_groups));
    if (!page_header{Backend::load(pool_.header(number_), relaxed{})}.admits(size)) return {};
    const std::uint32_t even = group % chunk_groups < 2 ? loaded.words[0] : loaded.words[2];
    const std::uint32_t odd = group % chunk_groups < 2 ? loaded.words[1] : loaded.words[3];
    return {valid(group, size) & ~(group % 2 == 0 ? even : odd),
            valid(group ^ 1, size) & ~(group % 2 == 0 ? odd : even),
            (loaded.words[0] | loaded.words[1] | loaded.words[2] | loaded.words[3]) == 0};
  }

  /// For a caller that has got nothing from the page: a group with room for `size`, near `start` if it can, or
  /// `no_group`. It opens the page, since this may have been its converter's turn, and since one that has no class
  /// counts as empty whatever a stalled thread has marked in it.
  SLABKIT_NOINLINE static std::uint32_t group_with_room(page self, size_class size, std::uint32_t start) {
    page_header seen = self.header();
    if (!seen.admits(size)) return no_group;
    if ((!seen.size() || seen.is(page_header::fresh)) && self.change(seen, page_header::open, size))
      self.announce(size);
    const std::uint32_t near = self.look(size, start).room_near;
    if (near == no_group) return no_group;
    const auto loaded = self.used_from(near);
    std::uint32_t found = no_group;
    SLABKIT_UNROLL
    for (std::uint32_t i = 0; i < chunk_groups; ++i) {
      const bool has_room = (self.valid(near + i, size) & ~loaded.words[i]) != 0;
      if (has_room && (found == no_group || found < start)) found = near + i;
    }
    return found;
  }

  /// Tries to make an empty page of another class a fresh page of `size`. True if it had another class, and the
  /// caller should look at it again.
  SLABKIT_NOINLINE static bool convert(page self, size_class size) {
    page_header seen = self.header();
    if (seen.admits(size)) return false;
    if (seen.is(page_header::fresh) || !self.look(seen.size()).empty) return self.header().size() == size;
    if (seen.is(page_header::open)) self.change(seen, page_header::closing, seen.size());
    if (!seen.is(page_header::closing)) return seen.size() == size;
    const bool empty = self.is_clear(seen.size());
    Backend::fence(acq_rel{});  // Passes the blocks' releases on to whoever reads the new header.
    Backend::reached(empty ? "allocator.convert_page" : "allocator.conversion_abandoned");
    const bool changed = self.change(seen, empty ? page_header::fresh : page_header::open, empty ? size : seen.size());
    if (changed && empty) self.announce(size, true, false);  // A `refile` may be judging it by its old class.
    return seen.size() == size;
  }

  /// Sets the bits of `wanted`, and returns those that were set already. The rest are the caller's after `confirm`.
  [[nodiscard]] SLABKIT_INLINE std::uint32_t mark(block_set wanted) const {
    return Backend::fetch_or(used(wanted.group), wanted.mask, relaxed{});
  }

  /// Marks those of the `count` groups from `first` that are wholly free, and returns a bit for each of them. The count
  /// is less than a chunk's.
  [[nodiscard]] SLABKIT_INLINE std::uint32_t mark_groups(std::uint32_t first, std::uint32_t count) const {
    std::uint32_t before[chunk_groups - 1];
    SLABKIT_UNROLL
    for (std::uint32_t i = 0; i < chunk_groups - 1; ++i) {
      before[i] = i < count ? 0 : whole_group;
      if (i < count) Backend::compare_exchange(used(first) + i, before[i], whole_group, relaxed{});
    }
    std::uint32_t won = 0;
    SLABKIT_UNROLL
    for (std::uint32_t i = 0; i < chunk_groups - 1; ++i) won |= before[i] == 0 ? 1U << i : 0U;
    return won;
  }

  /// After marking: opens the page, and says whether its class is `size`. One that never had a class gets it.
  [[nodiscard]] SLABKIT_INLINE bool confirm(size_class size) const {
    Backend::fence(acquire{});  // Pairs with the release of the marked blocks, and with `is_clear`.
    while (true) {
      page_header seen = header();
      if (!seen.admits(size)) return false;
      if ((seen.size() && seen.is(page_header::open)) || change(seen, page_header::open, size)) return true;
    }
  }

  /// Clears bits that were marked and not used, whatever class the page has by now.
  SLABKIT_INLINE void unmark(block_set marked) const {
    Backend::reached("allocator.unmark");
    clear(marked);
    // Either this sees a new class, or whoever reads that class sees the bits clear.
    announce(page_header{Backend::fetch_or(pool_.header(number_), 0U, release{})}.size());
  }

  /// Tells searches that the page may have room, and may be empty.
  SLABKIT_INLINE void announce(size_class size, bool has_room = true, bool may_be_empty = true) const {
    pool_.partial(size).insert_beside(pool_.vacant(), number_, has_room, may_be_empty);
  }

  /// A release fence must come between the blocks' last use and this.
  SLABKIT_INLINE void release_set(block_set freed, size_class size) const {
    std::uint32_t before = whole_group;
    if (freed.mask == whole_group)
      clear(freed);  // The word is known.
    else
      before = Backend::fetch_and(used(freed.group), ~freed.mask, relaxed{});
    const bool emptied = (before & ~freed.mask) == 0;
    const bool was_full = (valid(freed.group, size) & ~before) == 0;
    if (emptied || was_full) announce(size, was_full, emptied);
  }

  /// Announces nothing.
  SLABKIT_INLINE void clear(block_set freed) const { Backend::post_and(used(freed.group), ~freed.mask, relaxed{}); }

  /// Frees a run that the caller has taken out of a list.
  SLABKIT_INLINE static void release_run(pool_map<Backend> pool, block_run run, size_class size) {
    Backend::fence(acq_rel{});  // Passes on the release that put it there.
    SLABKIT_ROLLED
    while (run.count != 0) {
      const page holder(pool, pool.page_of(run.first));
      const std::uint32_t first = pool.index_of(run.first, size);
      const std::uint32_t count = least(run.count, holder.blocks(size) - first);
      SLABKIT_ROLLED
      for (std::uint32_t index = first; index < first + count; index = (index | (group_blocks - 1)) + 1) {
        holder.clear({index / group_blocks, low_bits(first + count - index) << (index % group_blocks)});
      }
      holder.announce(size);
      run = run.after(count, size);
    }
  }

  /// Moves the page from the sets in which a search for `size` finds it to those where it belongs.
  SLABKIT_NOINLINE static void refile(page self, size_class size) {
    const bool prunes = self.withdraw(size);
    Backend::fence(acquire{});
    const page_header seen = self.header();
    const survey found = seen.size() ? self.look(seen.size()) : survey{0, true};
    const bool is_vacant = found.empty && !seen.is(page_header::fresh);
    if (is_vacant || found.room_near != no_group) self.announce(seen.size(), found.room_near != no_group, is_vacant);
    if (prunes) self.prune_sets(size);
  }

  /// Takes the page out of those sets, for a caller that holds every block of it or looks at it afterwards. True if
  /// `prune_sets` is due.
  [[nodiscard]] SLABKIT_INLINE bool withdraw(size_class size) const {
    const auto partial = pool_.partial(size).erase(number_);
    const auto vacant = pool_.vacant().erase(number_);
    return partial.was_last || vacant.was_last;
  }

  /// Whether any claimer can afford to see if the page is full. If not, only the one of its last block does.
  [[nodiscard]] SLABKIT_INLINE bool is_read_at_once(size_class size) const { return groups(size) <= batch; }

  /// As `withdraw` for any caller, if the page is full.
  [[nodiscard]] SLABKIT_INLINE bool withdraw_if_full(size_class size) const {
    if (!seems_full(size, is_read_at_once(size) ? 0 : pool_tuning::patience_when_full)) return false;
    const auto partial = pool_.partial(size).erase(number_);
    const auto vacant = pool_.vacant().erase(number_);
    Backend::fence(acquire{});
    const page_header seen{Backend::load(pool_.header(number_), relaxed{})};
    if (!seems_full(size, 0) || seen.size() != size) announce(size, partial.was_member, vacant.was_member);
    return partial.was_last || vacant.was_last;
  }

  SLABKIT_INLINE void prune_sets(size_class size) const {
    SLABKIT_ROLLED
    for (int vacant = 0; vacant < 2; ++vacant) pool_.pages_for(size, vacant != 0).prune_above(number_);
  }

 private:
  static constexpr std::uint32_t batch = 4 * chunk_groups;  // Groups in flight at once.

  struct survey {
    std::uint32_t room_near;  // The first of `chunk_groups` groups of which one has room, or `no_group`.
    bool empty;
  };

  SLABKIT_INLINE static std::uint32_t count_marked(chunk<std::uint32_t> loaded) {
    std::uint32_t marked = 0;
    for (const std::uint32_t word : loaded.words) marked += cuda::std::popcount(word);
    return marked;
  }

  /// Looks again up to `patience` times, for the warps that are still marking their parts of the page.
  [[nodiscard]] SLABKIT_INLINE bool seems_full(size_class size, int patience) const {
    SLABKIT_ROLLED
    for (std::uint32_t first = 0; first < groups(size);) {
      std::uint32_t marked = 0;
      SLABKIT_UNROLL
      for (std::uint32_t i = 0; i < batch; i += chunk_groups) marked += count_marked(used_from(first + i));
      if (marked >= least(blocks(size) - (first * group_blocks), batch * group_blocks))
        first += batch;
      else if (patience-- == 0)
        return false;
    }
    return true;
  }

  /// Reads the whole bitmap. Of the groups with room it prefers the last that is not after `start`.
  [[nodiscard]] SLABKIT_INLINE survey look(size_class size, std::uint32_t start = 0) const {
    survey seen{no_group, true};
    SLABKIT_ROLLED
    for (std::uint32_t first = 0; first * group_blocks < blocks(size); first += chunk_groups) {
      const std::uint32_t marked = count_marked(used_from(first));
      const bool has_room = marked < least(blocks(size) - (first * group_blocks), chunk_groups * group_blocks);
      if (has_room && (first <= start || seen.room_near == no_group)) seen.room_near = first;
      seen.empty &= marked == 0;
    }
    return seen;
  }

  [[nodiscard]] SLABKIT_INLINE bool is_clear(size_class size) const {
    Backend::fence(release{});
    std::uint32_t marked = 0;
    SLABKIT_ROLLED
    for (std::uint32_t first = 0; first < groups(size); first += chunk_groups) {
      SLABKIT_UNROLL
      for (std::uint32_t i = 0; i < chunk_groups; ++i) marked |= Backend::fetch_or(used(first + i), 0U, relaxed{});
    }
    return marked == 0;
  }

  /// Either way `seen` becomes the header that the page has now.
  SLABKIT_INLINE bool change(page_header& seen, page_header::state next, size_class size) const {
    const page_header desired = seen.then(next, size);
    if (!Backend::compare_exchange(pool_.header(number_), seen.word, desired.word, relaxed{})) return false;
    seen = desired;
    return true;
  }

  pool_map<Backend> pool_;
  std::uint32_t number_;
};

}  // namespace slabkit::detail
