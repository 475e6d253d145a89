// Lanes that want the same slab lock it once, and change it together.
#pragma once

#include <cstdint>

#include <slabkit/kernels/tile.cuh>
#include <slabkit/structures/slab_map/slab.cuh>

namespace slabkit::detail::slabs {

/// The lanes of a tile that share this lane's lock; none if it has no lock. Construction is collective over the tile.
template <class Backend, class Slab>
class crew {
 public:
  /// Tries once. A lane that is `ready` has looked at `slab` and found it as `seen`; it joins those with the same
  /// `claim`, which is not zero and differs between slabs. If `helped`, any lane of
  /// the tile may then write to any crew's slab.
  SLABKIT_INLINE crew(tile<Backend> lanes, bool ready, handle claim, Slab& slab, control seen, bool helped)
      : slab_(slab) {
    const lane_mask rivals = lanes.match(ready ? claim : 0);
    const bool first = ready && first_lane(rivals) == lanes.lane();
    shared_ = lanes.any(ready && !first);
    control was;
    if (first) was = slab.bid(seen);
    if (shared_ || helped) lanes.sync();  // Each member's reads come before any writes, and the lock before them.
    if (ready || helped) Slab::begin_writing();  // It need not wait for the bid's result.
    const bool won = first && was.bits() == seen.bits();
    members_ = won ? rivals : 0;
    if (shared_) {
      const std::uint64_t locked = lanes.shuffle(won ? seen.with_lock().bits() : 0, first_lane(rivals));
      const bool joins = ready && locked == seen.with_lock().bits();
      const lane_mask joiners = lanes.ballot(joins);
      members_ = joins ? rivals & joiners : 0;
    }
    if (ready && members_ == 0) Backend::reached("slab_map.lost_lock");
    if (won && lane_count(members_) > 1) Backend::reached("slab_map.shared_lock");
  }

  [[nodiscard]] SLABKIT_INLINE bool joined() const { return members_ != 0; }
  [[nodiscard]] SLABKIT_INLINE bool leads() const { return joined() && mates().leads(); }
  [[nodiscard]] SLABKIT_INLINE bool alone() const { return without_first_lane(members_) == 0; }
  /// Whether any crew of the tile may have several members.
  [[nodiscard]] SLABKIT_INLINE bool shared() const { return shared_; }

  /// A sync must have put the other members' writes before this.
  SLABKIT_INLINE void unlock(control now) const {
    if (leads()) slab_.unlock(now);
  }

  // The rest are collective over the crew. Most crews are one lane, and a tile's crews would take turns at each call.

  SLABKIT_INLINE void sync() const {
    if (!alone()) mates().sync();
  }
  [[nodiscard]] SLABKIT_INLINE lane_mask ballot(bool vote) const {
    return !alone() ? mates().ballot(vote) : vote ? members_ : 0;
  }
  template <class T>
  [[nodiscard]] SLABKIT_INLINE T shuffle(const T& value, int source) const {
    return alone() ? value : mates().shuffle(value, source);
  }

  /// The union of sets of bits that do not meet.
  [[nodiscard]] SLABKIT_INLINE std::uint32_t unite(std::uint32_t bits) const {
    return alone() ? bits : mates().sum(bits);
  }

  /// Whether no lower member passed the same value.
  [[nodiscard]] SLABKIT_INLINE bool is_first_with(std::uint32_t value) const {
    return alone() || first_lane(mates().match(value)) == mates().lane();
  }

  /// The place of this member's key among those of the members that `enter`. It is negative if the member does not, or
  /// if a lower one has the same key.
  template <class Key, class Compare>
  [[nodiscard]] SLABKIT_INLINE int order_of(bool enters, const cell<Key>& key, Compare compare) const {
    int lesser = 0;
    SLABKIT_ROLLED
    for (lane_mask rest = alone() ? 0 : mates().ballot(enters); rest != 0; rest = without_first_lane(rest)) {
      const cell<Key> other = mates().shuffle(key, first_lane(rest));
      const bool meets = enters && first_lane(rest) != mates().lane();
      if (meets && compare(other.value(), key.value()))
        ++lesser;
      else if (meets && !compare(key.value(), other.value()))
        enters = false;
      rest &= mates().ballot(enters);
    }
    return enters ? lesser : -1;
  }

  /// The members call `edit()` one after another, in the order of their lanes.
  SLABKIT_INLINE void take_turns(auto edit) const {
    SLABKIT_ROLLED
    for (lane_mask waiting = members_; waiting != 0; waiting = without_first_lane(waiting)) {
      if (first_lane(waiting) == mates().lane()) edit();
      sync();
    }
  }

 private:
  [[nodiscard]] SLABKIT_INLINE tile<Backend> mates() const { return tile<Backend>(members_); }

  Slab& slab_;
  lane_mask members_;
  bool shared_;
};

}  // namespace slabkit::detail::slabs
