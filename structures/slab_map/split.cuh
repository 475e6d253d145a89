// Putting new entries into a locked slab, which splits into as many as they need.
//
// The old and the new entries form one sorted sequence, and a bit mask says which of its places are new. The sequence
// is cut evenly. The locked slab keeps the first part, and one member of the crew builds a slab for each further part.
// Those slabs are linked to each other before the unlock links them all into the level.
#pragma once

#include <cstdint>

#include <cuda/std/bit>

#include <slabkit/structures/core/context.cuh>
#include <slabkit/structures/slab_map/crew.cuh>
#include <slabkit/structures/slab_map/tree.cuh>

namespace slabkit::detail::slabs {

/// One member's share of it. The steps are collective over the crew, and come in the order in which they stand.
template <class Slab, class Tree>
class split {
  using backend_type = typename Tree::backend_type;
  using key_cell = cell<typename Tree::key_type>;
  using crew_type = crew<backend_type, Slab>;
  using entry = typename Slab::entry;

 public:
  SLABKIT_INLINE split(const Tree& tree, const crew_type& team, const sighting<typename Tree::key_type>& sight)
      : tree_(tree), team_(team), sight_(sight) {}

  SLABKIT_INLINE void admit(bool enters, const key_cell& key) {
    order_ = team_.order_of(enters, key, tree_.order());
    const std::uint64_t own = order_ >= 0 ? std::uint64_t{1} << (sight_.rank + order_) : 0;
    const std::uint64_t high = team_.unite(static_cast<std::uint32_t>(own >> 32));
    places_ = (high << 32) | team_.unite(static_cast<std::uint32_t>(own));
  }

  /// For a lane that is alone, with entries that need at most one new slab.
  SLABKIT_INLINE void admit_run(std::uint64_t places) {
    order_ = places != 0 ? 0 : -1;
    places_ = places;
  }

  /// If the pool is full, the last entries are dropped until the rest fit. Gives their number.
  SLABKIT_INLINE int allocate(context<backend_type>& call) {
    if (places_ == 0 || total() <= Slab::slots) return 0;
    high_ = locked().template key<true>(Slab::high);
    if (enters() && (order_ + 1) * Slab::slots < total()) built_ = tree_.handle_of(call.allocate(Slab::block_bytes));
    builders_ = team_.ballot(built_ != 0);
    const int parts = 1 + lane_count(builders_);
    int refusals = 0;
    for (; total() > parts * Slab::slots; ++refusals) places_ -= cuda::std::bit_floor(places_);
    // Keys that arrive in ascending order will not come back, so the slabs before them stay full.
    if (sight_.seen.next() != 0 || cuda::std::countr_zero(places_) < sight_.seen.count())
      step_ = parts == 2 ? total() * unit / 2 : ((total() * unit) + parts - 1) / parts;
    if (parts > 2) backend_type::reached("slab_map.split_many_ways");
    return refusals;
  }

  [[nodiscard]] SLABKIT_INLINE bool enters() const { return order_ >= 0; }
  [[nodiscard]] SLABKIT_INLINE bool is_refused() const { return order_ >= cuda::std::popcount(places_); }
  /// The slab that this member has made, if any, and its low bound.
  [[nodiscard]] SLABKIT_INLINE handle built() const { return built_; }
  [[nodiscard]] SLABKIT_INLINE key_cell seam() const { return seam_; }

  // `supply(is_new, slot)` is asked for each entry, from the last place down, and gives that of the locked slab's
  // `slot`. A run gives its own instead where it `is_new`; otherwise such places are left to `place`.

  /// The new slabs come first, since they read the locked one. The loop keeps this to one copy of the code.
  SLABKIT_INLINE void write(auto supply) {
    SLABKIT_ROLLED
    for (bool builds = builders_ != 0;; builds = false) {
      if (builds ? built_ != 0 : team_.leads()) {
        const key_cell first = move(builds ? built_ : sight_.at, builds ? own_part() : 0, supply);
        if (builds) seam_ = first;
      }
      team_.sync();
      if (!builds) break;
    }
  }

  /// Each member that `admit` let in writes its entry.
  SLABKIT_INLINE void place(const entry& own) {
    const bool places = enters() && !is_refused();
    const int position = sight_.rank + order_;
    if (team_.alone()) {
      const bool stays = position < start(1);
      if (places) tree_.template get<Slab>(stays ? sight_.at : built_).set(stays ? position : position - start(1), own);
      if (position == start(1)) seam_ = own.key;
      return;
    }
    int part = 0;
    lane_mask rest = builders_;
    for (; places && start(part + 1) <= position; ++part) rest = part > 0 ? without_first_lane(rest) : rest;
    const handle theirs = team_.shuffle(built_, part > 0 ? first_lane(rest) : tile<backend_type>::lane());
    if (places) tree_.template get<Slab>(part > 0 ? theirs : sight_.at).set(position - start(part), own);
    team_.sync();
    if (built_ != 0) seam_ = tree_.template get<Slab>(built_).template key<true>(0);
  }

  /// Gives the locked slab's next control word.
  [[nodiscard]] SLABKIT_INLINE control link() const {
    if (builders_ == 0) return sight_.seen.revised(total(), sight_.seen.next());
    const lane_mask later = builders_ & ~((tile<backend_type>::lower_lanes() << 1) | 1);
    const border following = team_.shuffle(border{built_, seam_}, first_lane(later != 0 ? later : builders_));
    const border second = team_.shuffle(border{built_, seam_}, first_lane(builders_));
    if (built_ != 0) seal(later != 0 ? following : border{sight_.seen.next(), high_});
    if (team_.leads()) locked().set_key(Slab::high, second.low);
    team_.sync();
    return sight_.seen.revised(start(1), second.slab);
  }

 private:
  struct border {
    handle slab;
    key_cell low;
  };

  static constexpr int unit = 256;

  [[nodiscard]] SLABKIT_INLINE int total() const { return sight_.seen.count() + cuda::std::popcount(places_); }

  [[nodiscard]] SLABKIT_INLINE Slab& locked() const { return tree_.template get<Slab>(sight_.at); }
  [[nodiscard]] SLABKIT_INLINE int own_part() const {
    return 1 + lane_count(builders_ & tile<backend_type>::lower_lanes());
  }

  /// The place at which a part begins.
  [[nodiscard]] SLABKIT_INLINE int start(int part) const {
    const int place = static_cast<int>(static_cast<unsigned>(part * step_) / unit);
    return place < total() ? place : total();
  }

  /// Writes a part into its slab, and gives its first key. An entry never moves to a
  /// lower slot, so what lands past the part's end is harmless to a search that has an older count.
  SLABKIT_INLINE key_cell move(handle to, int part, auto supply) const {
    const int first = start(part);
    const int count = start(part + 1) - first;
    const auto fresh = static_cast<std::uint32_t>(places_ >> first) & ((1U << count) - 1);
    const int olds = first - cuda::std::popcount(places_ & ((std::uint64_t{1} << first) - 1));
    key_cell last_written{};
    tree_.template get<Slab>(to).template fill<sweep::down>(
        &locked(), part > 0 ? 0 : cuda::std::countr_zero(fresh), count, [&](int slot) {
          int origin = olds + slot - cuda::std::popcount(fresh & ((2U << slot) - 1));
          if (origin >= Slab::slots) origin = Slab::slots - 1;
          const entry chosen = supply(((fresh >> slot) & 1) != 0, origin > 0 ? origin : 0);
          last_written = chosen.key;
          return chosen;
        });
    return last_written;
  }

  SLABKIT_INLINE void seal(const border& following) const {
    Slab& slab = tree_.template get<Slab>(built_);
    slab.set_key(Slab::low, seam_);
    slab.set_key(Slab::high, following.low);
    slab.set_control(control::of(start(own_part() + 1) - start(own_part()), following.slab));
  }

  const Tree& tree_;
  const crew_type& team_;
  const sighting<typename Tree::key_type>& sight_;
  std::uint64_t places_ = 0;       ///< Those of all the crew's entries.
  int order_ = -1;                 ///< That of this member's first entry among them.
  int step_ = Slab::slots * unit;  ///< The length of a part, in `unit`ths of a place.
  lane_mask builders_ = 0;
  handle built_ = 0;
  key_cell seam_{};
  key_cell high_{};  ///< The locked slab's bound, as it was.
};

}  // namespace slabkit::detail::slabs
