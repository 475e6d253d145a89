// Insertion into a slab of any level, with the splits that it causes.
//
// It goes in rounds. In each, every lane with work finds its slab, crews try the locks, and each crew inserts
// as many keys as it can with at most one split. No lock is held between rounds, so a lane never waits for one that is
// waiting for it.
#pragma once

#include <slabkit/structures/core/context.cuh>
#include <slabkit/structures/core/key_run.cuh>
#include <slabkit/structures/slab_map/crew.cuh>
#include <slabkit/structures/slab_map/shift.cuh>
#include <slabkit/structures/slab_map/tree.cuh>

namespace slabkit::detail::slabs {

/// A slab that a lane is to enter in the index, before it goes on with its keys. If the pool is full the slab stays
/// out, and is found through its left neighbour until a later insertion adopts it.
template <class Key>
struct posting {
  handle slab;  ///< Zero if there is none.
  int level;    ///< That of its parent.
  cell<Key> low;
};

/// What is left of one lane's insertion.
template <class Tree, class Work>
class errand {
  using key_type = typename Tree::key_type;

 public:
  static constexpr bool is_single = Work::is_single;
  static constexpr bool is_unsorted_run = !Work::is_single && !Work::is_sorted_run;

  SLABKIT_INLINE errand(Work& work, posting<key_type> first) : work_(work), posting_(first) {}

  [[nodiscard]] SLABKIT_INLINE bool posts() const { return posting_.slab != 0; }
  [[nodiscard]] SLABKIT_INLINE bool pending() const { return posts() || !work_.empty(); }
  [[nodiscard]] SLABKIT_INLINE int level() const { return posts() ? posting_.level : 0; }
  [[nodiscard]] SLABKIT_INLINE handle posted() const { return posting_.slab; }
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
      posting_.slab = 0;
    else
      work_.finish(outcome);
  }

  SLABKIT_INLINE void post(handle slab, int level, const cell<key_type>& low) {
    if (level + 1 < Tree::levels) posting_ = {slab, level + 1, low};
  }

  bool moved_an_end = false;  ///< Whether it has split the first or the last slab of the lowest index level.

 private:
  Work& work_;
  posting<key_type> posting_;
};

/// Finishes the lane's entry if a look shows that it is not needed. Gives whether the lane wants the lock.
template <class Slab, class Tree, class Errand>
SLABKIT_INLINE bool needs_lock(const Tree& tree, Errand& job, const sighting<typename Tree::key_type>& sight) {
  if (sight.outcome != verdict::here) return false;
  bool needless = tree.holds(sight, job.template entry<Slab>().key.value());
  if (job.posts()) {  // A slab dies under its parent's lock, so if it is alive now it is alive when this is locked.
    needless = needless ||
               tree.with_slab(job.posted(), job.level() - 1, [](const auto& child) { return child.peek().dead(); });
  }
  if (!needless) return true;

  const Slab& slab = tree.template get<Slab>(sight.at);
  const auto stored = slab.item(sight.rank - 1);
  if (!slab.unchanged(sight.seen)) return false;
  job.template found<Slab>(stored);
  job.finish(status::present);
  return false;
}

/// For the holder of the lock: whether `key` is beyond the slab, which links to `seen.next()`.
template <class Tree, class Slab>
SLABKIT_INLINE bool is_past(const Tree& tree, const Slab& slab, control seen, const typename Tree::key_type& key) {
  return seen.next() != 0 && !tree.order()(key, slab.template key<true>(Slab::high).value());
}

/// A locked slab, and the new one to its right once it has split.
template <class Key>
struct halves {
  int left_count;
  int right_count;  ///< `starved` once a split has found the pool full, so that the rest of the crew need not ask.
  handle right;
  cell<Key> seam;

  static constexpr int starved = -1;
};

/// Moves the upper half of a full slab to a new one, unless the pool is full. Keys that arrive in ascending order will
/// not come back, so for one that comes after all others nothing moves, and the slab stays full.
template <class Slab, class Tree>
SLABKIT_INLINE bool split(const Tree& tree, context<typename Tree::backend_type>& call,
                          const sighting<typename Tree::key_type>& sight, const cell<typename Tree::key_type>& key,
                          halves<typename Tree::key_type>& state) {
  auto* const right =
      static_cast<Slab*>(state.right_count == state.starved ? nullptr : call.allocate(Slab::block_bytes));
  state.right_count = state.starved;
  if (right == nullptr) return false;
  Slab& left = tree.template get<Slab>(sight.at);
  const bool appends = sight.seen.next() == 0 && sight.rank == Slab::slots;
  const int kept = appends ? Slab::slots : (Slab::slots + 1) / 2;
  const auto high = left.template key<true>(Slab::high);
  state = {kept, Slab::slots - kept, tree.handle_of(right), appends ? key : left.template key<true>(kept)};
  right->fill(state.right_count, [&](int i) { return left.get(kept + i); });
  right->set_key(Slab::low, state.seam);
  right->set_key(Slab::high, high);
  left.set_key(Slab::high, state.seam);
  return true;
}

/// One member's turn: it inserts its entry, and the further keys of its run that belong here. If it `defers`,
/// it leaves the move of its one entry in `deferred`.
template <class Slab, class Tree, class Work>
SLABKIT_INLINE void insert_locked(const Tree& tree, context<typename Tree::backend_type>& call, errand<Tree, Work>& job,
                                  sighting<typename Tree::key_type> sight, bool untouched,
                                  halves<typename Tree::key_type>& state, bool defers, shift<Slab>& deferred) {
  const int level = job.level();
  const bool runs_on = Work::is_sorted_run && level == 0;
  const auto own = sight;
  for (int step = 0;; ++step, untouched = false) {
    const typename Slab::entry entry = job.template entry<Slab>();
    const auto key = entry.key.value();
    bool in_right = state.right != 0 && !tree.order()(key, state.seam.value());
    handle target = in_right ? state.right : own.at;
    int count = in_right ? state.right_count : state.left_count;
    if (!untouched) {
      sight = tree.template look_again<Slab>(target, level, count, tree.after(key));
      if (runs_on && sight.rank == count && (in_right || state.right == 0) &&
          is_past(tree, tree.template get<Slab>(target), own.seen, key))
        break;
    }

    status outcome = status::inserted;
    if (tree.holds(sight, key)) {
      if (Work::is_single)
        job.template found<Slab>(tree.template get<Slab>(target).template item<true>(sight.rank - 1));
      outcome = status::present;
    } else if (count == Slab::slots) {
      if (state.right != 0 || step > 0) break;
      sight.seen = own.seen;
      if (!split<Slab>(tree, call, sight, entry.key, state)) outcome = status::out_of_memory;
      in_right = state.right != 0 && (sight.rank > state.left_count || state.right_count == 0);
      target = in_right ? state.right : own.at;
      count = in_right ? state.right_count : state.left_count;
      if (in_right) sight.rank -= state.left_count;
    }
    if (outcome == status::inserted) {
      if (defers)
        deferred = {target, sight.rank, count, entry};
      else
        tree.template get<Slab>(target).insert(sight.rank, count, entry);
      state.right_count += in_right ? 1 : 0;
      state.left_count += in_right ? 0 : 1;
    }
    job.finish(outcome);
    if (!runs_on || job.work().empty() || step + 1 == Tree::keys_a_turn) break;
  }
}

/// The crews insert their entries, and unlock.
template <class Slab, class Tree, class Errand>
SLABKIT_INLINE void insert_together(const Tree& tree, context<typename Tree::backend_type>& call,
                                    const crew<typename Tree::backend_type, Slab>& team, Errand& job,
                                    const sighting<typename Tree::key_type>& sight) {
  const int level = job.level();
  halves<typename Tree::key_type> state{sight.seen.count(), 0, 0, {}};
  const bool defers = Errand::is_unsorted_run && can_shift_together<Slab>(call.lanes, team);
  shift<Slab> deferred{};
  team.take_turns(state, [&] { insert_locked<Slab>(tree, call, job, sight, team.leads(), state, defers, deferred); });
  if (defers) shift_together<true>(tree, deferred);
  if (team.leads() && state.right != 0)
    tree.template get<Slab>(state.right).set_control(control::of(state.right_count, sight.seen.next()));
  team.unlock(sight.seen.revised(state.left_count, state.right != 0 ? state.right : sight.seen.next()));
  if (!team.leads() || state.right == 0) return;

  Tree::backend_type::reached(level > 0 ? "slab_map.split_index" : "slab_map.split");
  job.post(state.right, level, state.seam);
  const bool first = sight.at == tree.first_of(level);
  if (first && job.posts()) tree.raise_to(level + 1);
  job.moved_an_end = job.moved_an_end || (level == 1 && (first || sight.seen.next() == 0));
}

/// One round for the lanes that are `active`. Gives whether any of them had a lock, or finished without one.
template <class Slab, class Tree, class Errand>
SLABKIT_INLINE bool try_insert(const Tree& tree, context<typename Tree::backend_type>& call, Errand& job, bool active) {
  const int level = job.level();
  sighting<typename Tree::key_type> sight{};
  bool ready = false;
  if (active) {
    sight = tree.template seek_key<Slab, Errand::is_single>(level, job.template entry<Slab>().key.value());
    ready = needs_lock<Slab>(tree, job, sight);
  }
  Slab& slab = tree.template get<Slab>(sight.at);
  const crew<typename Tree::backend_type, Slab> team(call.lanes, ready, sight.at, slab, sight.seen);
  if (team.any()) insert_together(tree, call, team, job, sight);
  if (sight.lost && team.leads() && !job.posts() && sight.at != tree.first_of(level)) {
    Tree::backend_type::reached("slab_map.adopt");
    job.post(sight.at, level, slab.key(Slab::low));
  }
  return team.any() || call.lanes.any(active && !ready && sight.outcome == verdict::here);
}

/// Spreads the shortcuts over the keys that the lowest level of the index now spans.
template <class Tree>
SLABKIT_NOINLINE void refit_shortcuts([[maybe_unused]] Tree tree) {
  if constexpr (Tree::plain_order) {
    using index = typename Tree::index;
    using ordinals = ordinal<typename Tree::key_type, typename Tree::key_compare>;
    const auto greatest = tree.template get<index>(tree.template seek<index>(1, after_all{}).at).key(index::low);
    const auto least = tree.template get<index>(tree.first_of(1)).key(index::high);
    shortcuts<typename Tree::backend_type>::cover(*tree.shortcut_words(), ordinals::of(least.value()),
                                                  ordinals::of(greatest.value()));
  }
}

template <class Tree, class Work>
SLABKIT_INLINE void insert(const Tree& tree, context<typename Tree::backend_type>& call, Work& work,
                           posting<typename Tree::key_type> first = {}) {
  errand<Tree, Work> job(work, first);
  for (backoff<typename Tree::backend_type> wait;;) {
    work.deal(!job.posts());
    if (!call.lanes.any(job.pending())) break;
    bool progress = false;
    if (Tree::one_type || !call.lanes.any(job.posts()))
      progress = try_insert<typename Tree::leaf>(tree, call, job, job.pending());
    else if constexpr (!Tree::one_type)
      progress = try_insert<typename Tree::index>(tree, call, job, job.posts());
    if (progress)
      wait = {};
    else
      wait();
  }
  if (job.moved_an_end) refit_shortcuts(tree);
}

/// Enters a slab of `level` in the index.
template <class Tree>
SLABKIT_HD void post(const Tree& tree, context<typename Tree::backend_type>& call, handle slab, int level,
                     const typename Tree::key_type& low) {
  single_key<typename Tree::key_type, typename Tree::mapped_type> nothing(low, Tree::value_of({}));
  nothing.finish(status::absent);
  insert(tree, call, nothing, {slab, level + 1, cell<typename Tree::key_type>::of(low)});
}

}  // namespace slabkit::detail::slabs
