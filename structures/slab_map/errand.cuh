// What a lane carries from one round of an insertion to the next: its keys, a slab to post, and where to start looking.
#pragma once

#include <type_traits>

#include <slabkit/kernels/tile.cuh>
#include <slabkit/structures/core/status.cuh>
#include <slabkit/structures/slab_map/tree.cuh>
#include <slabkit/structures/slab_map/workbench.cuh>

namespace slabkit::detail::slabs {

/// A slab that a lane is to enter in the index, before it goes on with its keys. If the pool is full the slab stays
/// out, and is found through its left neighbour until a chain of such slabs grows long enough for an insertion to adopt
/// one.
template <class Key>
struct posting {
  handle slab;  ///< Zero if there is none.
  handle near;  ///< Where to start looking for its parent, or with no slab for the lane's leaf, if not zero.
  int level;    ///< That of its parent.
  cell<Key> low;
};

/// What is left of one lane's insertion.
template <class Tree, class Work>
class errand {
  using key_type = typename Tree::key_type;

 public:
  static constexpr bool is_single = Work::is_single;
  static constexpr bool is_queue = !Work::is_single && !Work::is_sorted_run;
  static constexpr bool is_sorted_run = Work::is_sorted_run;

  SLABKIT_INLINE errand(Work& work, posting<key_type> first) : bench(work), work_(work), posting_(first) {}

  [[nodiscard]] SLABKIT_INLINE bool posts() const { return posting_.slab != 0; }
  [[nodiscard]] SLABKIT_INLINE bool pending() const { return posts() || !work_.empty(); }
  [[nodiscard]] SLABKIT_INLINE int level() const { return posts() ? posting_.level : 0; }
  [[nodiscard]] SLABKIT_INLINE handle posted() const { return posting_.slab; }
  [[nodiscard]] SLABKIT_INLINE handle near() const { return posting_.near; }
  SLABKIT_INLINE void set_near(handle near) { posting_.near = near; }
  [[nodiscard]] SLABKIT_INLINE Work& work() const { return work_; }

  template <class Slab>
  [[nodiscard]] SLABKIT_INLINE typename Slab::entry entry() const {
    if constexpr (std::is_same_v<Slab, typename Tree::index>) {
      if (posts() || !Tree::one_type) return {posting_.low, cell<handle>::of(posting_.slab)};
    }
    if constexpr (std::is_same_v<Slab, typename Tree::leaf>)
      return {cell<key_type>::of(work_.key()), Tree::item_of(work_.value())};
    else
      return {};
  }

  template <class Slab>
  SLABKIT_INLINE void found([[maybe_unused]] const cell<typename Slab::item_type>& stored) {
    if constexpr (std::is_same_v<Slab, typename Tree::leaf>) {
      if (!posts()) work_.found(Tree::value_of(stored));
    }
  }

  SLABKIT_INLINE void finish(status outcome) {
    if (posts())
      posting_.slab = posting_.near = 0;
    else
      work_.finish(outcome);
  }

  SLABKIT_INLINE void post(handle slab, handle near, int level, const cell<key_type>& low) {
    if (level + 1 < Tree::levels) posting_ = {slab, near, level + 1, low};
  }

  workbench<Tree, Work> bench;
  bool crowded = false;       ///< Whether lanes wanted the same slab in the last round.
  bool moved_an_end = false;  ///< Whether it has split the first or the last slab of the lowest index level.

 private:
  Work& work_;
  posting<key_type> posting_;
};

/// Chooses where a lane that was `active` sets out from next. A retry starts where it left off. So does the next key if
/// most of the warp was under one parent, as with keys that come in order: the shortcuts lag behind such a front.
template <class Backend, class Errand, class Key>
SLABKIT_INLINE void keep_place(tile<Backend> lanes, Errand& job, int level, const sighting<Key>& sight, bool active,
                               bool retries) {
  const handle parent = level == 0 ? sight.above : sight.at;
  handle front = 0;
  if (Errand::is_queue && job.crowded) {
    const lane_mask in_leaves = lanes.ballot(level == 0 && parent != 0);
    front = lanes.shuffle(parent, in_leaves != 0 ? last_lane(in_leaves) : lanes.leader());
    if (2 * lane_count(in_leaves & lanes.ballot(parent == front)) < lanes.size()) front = 0;
    if (front != 0) Backend::reached("slab_map.front");
  }
  if (retries)
    job.set_near(parent);
  else if (!job.posts() && (active || front != 0))
    job.set_near(front);
}

/// Where the index has a type of its own, a round serves either it or the leaves. In a batch, postings wait until there
/// are enough to be worth one, unless the keys crowd together and need them.
template <class Backend, class Errand>
SLABKIT_INLINE bool posts_are_due(tile<Backend> lanes, const Errand& job) {
  constexpr int lanes_a_poster = 4;
  const int posters = lane_count(lanes.ballot(job.posts()));
  if (posters == 0 || !Errand::is_queue || job.crowded) return posters != 0;
  return posters * lanes_a_poster >= lanes.size() || !lanes.all(job.pending());
}

}  // namespace slabkit::detail::slabs
