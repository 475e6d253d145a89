// Finding free blocks when a warp's list has none.
//
// A search tries, in order: the partly used and then the vacant pages of the warp's own region; those of any region;
// retired blocks; and other warps' lists. The warps of a region start at different places, spaced by how much they
// take, so they seldom meet and yet open few pages. A step is repeated only after another thread has taken blocks or a
// stale entry has left a set, so the search is lock-free.
#pragma once

#include <cstdint>

#include <cuda/std/bit>

#include <slabkit/allocators/slab_allocator/page.cuh>
#include <slabkit/allocators/slab_allocator/retired_blocks.cuh>
#include <slabkit/allocators/slab_allocator/warp_list.cuh>

namespace slabkit::detail {

/// What one lane seeks for itself and, unless it is `alone`, for others of its warp and for their list.
struct request {
  size_class size;
  std::uint32_t blocks;
  bool alone;
};

/// A kernel gets as many registers as its deepest chain of calls needs, however rare. So the steps of a search are
/// calls that hardly nest, and what they share stays in this object, in memory.
template <backend Backend>
class search {
 public:
  SLABKIT_INLINE explicit search(pool_layout<Backend> pool) : pool_(pool) {}

  /// At least one block, unless the pool is full. What it finds beyond the request goes to the warp's list.
  SLABKIT_INLINE block_run find(request asked) {
    start(asked);
    for (step next = step::choose; next != step::done;) {
      switch (next) {
        case step::choose: next = choose(); break;
        case step::examine: next = examine(); break;
        case step::convert: next = convert(); break;
        case step::refile: next = refile(); break;
        case step::mark: next = mark(); break;
        case step::seek_room: next = seek_room(); break;
        case step::confirm: next = confirm(); break;
        case step::keep: next = keep(); break;
        case step::sweep: next = sweep(); break;
        case step::reclaim: next = reclaim(); break;
        case step::advance: next = pool_.control->clock.try_advance() ? step::reclaim : step::spill; break;
        default: next = spill();
      }
    }
    return found_;
  }

 private:
  enum class step : std::uint8_t { choose, examine, convert, refile, mark, seek_room, confirm, keep, sweep, reclaim, advance, spill, done };

  [[nodiscard]] SLABKIT_INLINE page<Backend> chosen() const { return {pool_, page_}; }
  [[nodiscard]] SLABKIT_INLINE warp_list<Backend> own_list() const { return {pool_, pool_.home(), size_}; }

  SLABKIT_NOINLINE void start(request asked) {
    const std::uint32_t home = pool_.home();
    const std::uint32_t end = pool_.end_page();
    const std::uint32_t regions = least(end / region_pages, pool_.homes() / pool_tuning::homes_per_region);
    region_ = regions == 0 ? 0 : home % regions;
    place_ = regions == 0 ? home : home / regions;
    if (asked.alone) place_ = (place_ * Backend::warp_size) + Backend::lane();
    random_ = (home * Backend::warp_size) + Backend::lane();

    const auto share = static_cast<std::uint32_t>(least<std::uint64_t>(
        (std::uint64_t{end} << pool_.page_shift >> cuda::std::countr_zero(pool_.homes())) / pool_tuning::listed_fraction, pool_.page_bytes()));
    const bool with_surplus = pool_.has_lists && !asked.alone;
    const std::uint32_t refill = with_surplus ? round_up(asked.blocks * pool_tuning::refill_multiple, group_blocks) : asked.blocks;
    size_ = asked.size;
    asked_ = asked.blocks;
    spacing_ = least(refill, size_.blocks_in(cuda::std::bit_floor(share)));
    wanted_ = spacing_ > asked_ ? spacing_ : asked_;
    found_ = {};
    rounds_ = 0;
    scattered_ = asked.alone;
    contended_ = false;
    swept_ = false;
  }

  /// Picks a page from the sets.
  SLABKIT_NOINLINE step choose() {
    random_ = scramble(random_);
    const std::uint64_t partial = pool_.partial(size_).leaf(region_);
    const std::uint64_t vacant = pool_.vacant().leaf(region_);
    const bool some_wait = retired_blocks<Backend>(pool_).any_in_region(region_);
    if (partial == 0 && some_wait && !swept_ && choose_ripe_page()) return step::sweep;
    if ((partial | vacant) == 0) return choose_region() ? step::choose : step::reclaim;

    // Classes start apart, and each page that the region's warps will fill at once has three to follow it.
    const std::uint32_t way = (place_ * spacing_ * size_.bytes()) >> pool_.page_shift;
    const std::uint32_t position = (4 * way) + (way / 16) + (5 * size_.id);
    const std::uint32_t bit = partial != 0 && !contended_ ? any_bit(partial, random_) : next_bit(partial | vacant, position);
    page_ = (region_ * region_pages) + bit;
    is_vacant_ = ((vacant >> bit) & 1) != 0;
    return step::examine;
  }

  SLABKIT_INLINE bool choose_region() {
    SLABKIT_ROLLED
    for (int turn = 0; turn < 2; ++turn) {
      const std::uint32_t member = pool_.partial((turn == 0) == contended_ ? size_class{} : size_).any(random_);
      if (member == no_member) continue;
      region_ = member / region_pages;
      return true;
    }
    return false;
  }

  /// Reusing retired blocks before opening a page keeps a structure that churns from spreading over the pool.
  SLABKIT_INLINE bool choose_ripe_page() {
    swept_ = true;
    now_ = pool_.control->clock.now();
    const std::uint64_t ripe = pool_.waiting(now_.last_expired()).leaf(region_);
    if (ripe != 0) page_ = (region_ * region_pages) + any_bit(ripe, random_);
    return ripe != 0;
  }

  SLABKIT_NOINLINE step examine() {
    const page_header seen = chosen().header();
    header_ = seen;
    converted_ = false;
    start_ = (scattered_ ? random_ >> 16 : place_ * spacing_) % chosen().blocks(size_);
    if (seen.size() == size_) return step::mark;
    if (!is_vacant_ || seen.is(page_header::fresh)) return step::refile;
    return !seen.size() || chosen().look(seen.size()).empty ? step::convert : step::refile;
  }

  SLABKIT_NOINLINE step convert() {
    converted_ = chosen().convert(header_, size_);
    return converted_ ? step::mark : step::examine;
  }

  SLABKIT_NOINLINE step refile() {
    chosen().refile(is_vacant_ ? size_class{} : size_);
    return step::choose;
  }

  SLABKIT_NOINLINE step mark() {
    const std::uint32_t room = chosen().room_in(start_ / group_blocks, size_);
    if (room == 0) return step::seek_room;
    found_ = chosen().mark(start_, room, wanted_);
    if (!found_.empty()) return step::confirm;

    // Losing a race shows that the demand is real, so from now on the search spreads as far as that demand.
    Backend::reached("allocator.lost_race");
    scattered_ |= contended_;
    contended_ = true;
    spacing_ = wanted_;
    return converted_ ? step::seek_room : step::choose;
  }

  SLABKIT_NOINLINE step seek_room() {
    const std::uint32_t group = chosen().look(size_, start_ / group_blocks).group_with_room;
    start_ = (group * group_blocks) + (start_ % group_blocks);
    if (group != page<Backend>::no_group) return step::mark;
    if (converted_) static_cast<void>(chosen().confirm(size_));  // It must not stay fresh.
    return step::refile;
  }

  SLABKIT_NOINLINE step confirm() {
    if (!chosen().confirm(size_)) {
      Backend::reached("allocator.page_converted_meanwhile");
      chosen().unmark(found_);
      found_ = {};
      return step::choose;
    }
    if (found_.mask() == whole_group) {
      found_ = chosen().extend(found_, size_, least(wanted_ / group_blocks, block_run::most_groups) - 1);
    }
    return step::keep;
  }

  SLABKIT_NOINLINE step keep() {
    if (is_vacant_) chosen().occupy(found_, size_);
    if (found_.size() <= asked_) return step::done;
    Backend::fence(release{});  // Passes on what the search acquired.
    if (!own_list().offer(found_.after(asked_))) {
      Backend::reached("allocator.list_refuses_surplus");
      chosen().release_run(found_.after(asked_));
    }
    return step::done;
  }

  SLABKIT_NOINLINE step sweep() {
    retired_blocks<Backend>(pool_).sweep(page_, now_, now_.last_expired());
    return step::choose;
  }

  /// The pages have run out: turns to the retired blocks.
  SLABKIT_NOINLINE step reclaim() {
    if (rounds_ > pool_tuning::rounds_when_full) {
      Backend::reached("allocator.full");
      return step::done;
    }
    const retired_blocks<Backend> retired(pool_);
    now_ = pool_.control->clock.now();
    if (rounds_ == 0) {
      wanted_ = asked_;
      ran_out_ = now_;
      first_list_ = own_list().number();
      start_round();
    }
    page_ = retired.ripe_page(ran_out_, now_, random_);
    if (page_ != no_member) return step::sweep;
    return retired.worth_advancing(ran_out_, now_) ? step::advance : step::spill;
  }

  /// Goes round the lists from the warp's own, and stops after each that frees a block. Other threads may be moving
  /// blocks between lists and pages, so unless that leaves no list it goes round again, a few times.
  SLABKIT_NOINLINE step spill() {
    const std::uint32_t number = pool_.listed().next(next_list_);
    if (wrapped_ && number >= first_list_) {
      if (!saw_list_) rounds_ = pool_tuning::rounds_when_full;
      start_round();
      return step::choose;
    }
    wrapped_ |= number == no_member;
    next_list_ = number + 1;  // Which is 0 after `no_member`.
    if (number == no_member) return step::spill;
    saw_list_ = true;
    if (!warp_list<Backend>::numbered(pool_, number).spill()) return step::spill;
    Backend::reached("allocator.spill_other_list");
    return step::choose;
  }

  SLABKIT_INLINE void start_round() {
    ++rounds_;
    next_list_ = first_list_;
    wrapped_ = false;
    saw_list_ = false;
  }

  // `start` and the steps set these before they are read, and zeroing them as well would cost a store each.
  pool_layout<Backend> pool_;
  size_class size_;
  std::uint32_t asked_;
  std::uint32_t wanted_;   // Blocks, with the surplus for the list.
  std::uint32_t spacing_;  // Blocks between the places at which the region's warps start.
  std::uint32_t place_;    // Which of the region's warps this is.
  std::uint32_t random_;
  bool scattered_;  // Whether to start at a random block.
  bool contended_;
  bool swept_;

  std::uint32_t region_;
  std::uint32_t page_;
  page_header header_;
  std::uint32_t start_;  // The block of the page to try first.
  block_run found_;
  bool is_vacant_;
  bool converted_;

  epoch now_;
  epoch ran_out_;
  int rounds_;
  std::uint32_t first_list_;
  std::uint32_t next_list_;
  bool wrapped_;
  bool saw_list_;
};

}  // namespace slabkit::detail
