// Lanes that want the same slab lock it once, and take turns to change it.
#pragma once

#include <cstdint>

#include <slabkit/kernels/tile.cuh>
#include <slabkit/structures/slab_map/slab.cuh>

namespace slabkit::detail::slabs {

/// The lanes of a tile that share this lane's lock; none if it has no lock. Every call is collective over the whole
/// tile, so that the tile's crews work side by side.
template <class Backend, class Slab>
class crew {
 public:
  /// Tries once. A lane that is `ready` has looked at `slab` and found it as `seen`.
  SLABKIT_INLINE crew(tile<Backend> lanes, bool ready, handle at, Slab& slab, control seen)
      : lanes_(lanes), slab_(slab) {
    const lane_mask rivals = lanes.match(ready ? at : 0);
    const bool first = ready && first_lane(rivals) == lanes.lane();
    const bool won = first && slab.try_lock(seen);
    members_ = won ? rivals : 0;
    any_ = lanes.any(won);
    shared_ = any_ && lanes.any(ready && !first);
    if (shared_) {
      lanes.sync();  // Each member's reads come before any writes, and the lock before its own.
      const std::uint64_t locked = lanes.shuffle(won ? seen.with_lock().bits() : 0, first_lane(rivals));
      const bool joins = ready && locked == seen.with_lock().bits();
      const lane_mask joiners = lanes.ballot(joins);
      members_ = joins ? rivals & joiners : 0;
    }
    if (ready && members_ == 0) Backend::reached("slab_map.lost_lock");
    if (won && lane_count(members_) > 1) Backend::reached("slab_map.shared_lock");
  }

  [[nodiscard]] SLABKIT_INLINE bool joined() const { return members_ != 0; }
  [[nodiscard]] SLABKIT_INLINE bool leads() const { return joined() && first_lane(members_) == lanes_.lane(); }
  /// Whether any lane of the tile is in a crew.
  [[nodiscard]] SLABKIT_INLINE bool any() const { return any_; }

  [[nodiscard]] SLABKIT_INLINE bool shared() const { return shared_; }

  /// The members call `edit()` one after another, in the order of their lanes, and pass `state` along.
  template <class State, class Edit>
  SLABKIT_INLINE void take_turns(State& state, Edit edit) const {
    Slab::begin_writing();
    SLABKIT_ROLLED
    for (lane_mask waiting = members_;;) {
      const int turn = waiting != 0 ? first_lane(waiting) : lanes_.lane();
      if (waiting != 0 && turn == lanes_.lane()) edit();
      if (!shared_) break;
      lanes_.sync();
      state = lanes_.shuffle(state, turn);
      waiting = without_first_lane(waiting);
      if (!lanes_.any(waiting != 0)) break;
    }
  }

  /// The last turn's sync has put the other members' writes before the leader's release.
  SLABKIT_INLINE void unlock(control now) const {
    if (leads()) slab_.unlock(now);
  }

 private:
  tile<Backend> lanes_;
  Slab& slab_;
  lane_mask members_;
  bool any_;
  bool shared_;  ///< Whether any crew of the tile may have several members.
};

}  // namespace slabkit::detail::slabs
