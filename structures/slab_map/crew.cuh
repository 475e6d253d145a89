// Lanes that want the same slab lock it once, and change it together.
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
  SLABKIT_INLINE crew(tile<Backend> lanes, bool ready, handle at, Slab& slab, control seen) : lanes_(lanes), slab_(slab) {
    const std::uint64_t claim = ready ? (std::uint64_t{at} << 32) | seen.version() : 0;
    const lane_mask rivals = lanes.match(claim);
    const bool won = ready && first_lane(rivals) == lanes.lane() && slab.try_lock(seen);
    const lane_mask winners = lanes.ballot(won);
    members_ = (winners & rivals) != 0 ? rivals : 0;
    any_ = winners != 0;
    if (ready && members_ == 0) Backend::reached("slab_map.lost_lock");
    if (won && lane_count(members_) > 1) Backend::reached("slab_map.shared_lock");
  }

  [[nodiscard]] SLABKIT_INLINE bool joined() const { return members_ != 0; }
  [[nodiscard]] SLABKIT_INLINE bool leads() const { return joined() && first_lane(members_) == lanes_.lane(); }
  /// Whether any lane of the tile is in a crew.
  [[nodiscard]] SLABKIT_INLINE bool any() const { return any_; }
  [[nodiscard]] SLABKIT_INLINE lane_mask ballot(bool vote) const { return lanes_.ballot(vote) & members_; }

  /// The `value` of the first of these members, or this lane's own if there is none.
  template <class T>
  [[nodiscard]] SLABKIT_INLINE T from(lane_mask members, const T& value) const {
    return lanes_.shuffle(value, members != 0 ? first_lane(members) : lanes_.lane());
  }

  /// Calls `meet(lane, its value)` for each other member.
  template <class T, class Meet>
  SLABKIT_INLINE void meet_each(const T& value, Meet meet) const {
    for (lane_mask rest = members_ & ~tile<Backend>::alone().mask(); lanes_.any(rest != 0); rest = without_first_lane(rest)) {
      const T theirs = from(rest, value);
      if (rest != 0) meet(first_lane(rest), theirs);
    }
  }

  /// Comes after every member's reads of the slab, and before any member's writes.
  SLABKIT_INLINE void begin_writing() const {
    lanes_.sync();
    Slab::begin_writing();
  }

  /// The sync puts the other members' writes before the leader's release.
  SLABKIT_INLINE void unlock(control now) const {
    lanes_.sync();
    if (leads()) slab_.unlock(now);
  }

 private:
  tile<Backend> lanes_;
  Slab& slab_;
  lane_mask members_;
  bool any_;
};

/// Repeats `attempt` on all lanes until none is `pending`. No lock is held between attempts, so a lane never waits for
/// one that is waiting for it.
template <class Backend, class Attempt>
SLABKIT_INLINE void in_rounds(tile<Backend> lanes, const bool& pending, Attempt attempt) {
  backoff<Backend> wait;
  for (lane_mask before = lanes.mask(); before != 0;) {
    attempt();
    const lane_mask after = lanes.ballot(pending);
    if (after == before) wait();
    before = after;
  }
}

/// Entries [from, to) of a locked slab, on their way to other slots. Each has a fixed place here, so that they can
/// stay in registers.
template <class Slab>
class run {
 public:
  SLABKIT_INLINE run(const Slab& slab, int from, int to) : from_(from), to_(to) {
    each_slot([&](int slot) { entries_[slot] = slab.get(slot); });
  }

  /// Calls `put(old slot, entry)` for each.
  template <class Put>
  SLABKIT_INLINE void move(Put put) const {
    each_slot([&](int slot) { put(slot, entries_[slot]); });
  }

 private:
  template <class Visit>
  SLABKIT_INLINE void each_slot(Visit visit) const {
    SLABKIT_UNROLL
    for (int slot = 0; slot < Slab::slots; ++slot) {
      if (slot >= from_ && slot < to_) visit(slot);
    }
  }

  typename Slab::entry entries_[Slab::slots];
  int from_;
  int to_;
};

}  // namespace slabkit::detail::slabs
