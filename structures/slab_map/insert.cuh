// Insertion into a slab of any level, with the splits that it causes.
//
// It goes in rounds. In each, every lane with work finds its slab, crews try the locks, and each crew inserts its
// members' entries at once. No lock is held between rounds, so a lane never waits for one that is
// waiting for it.
#pragma once

#include <slabkit/structures/core/context.cuh>
#include <slabkit/structures/core/key_run.cuh>
#include <slabkit/structures/slab_map/crew.cuh>
#include <slabkit/structures/slab_map/shift.cuh>
#include <slabkit/structures/slab_map/splice.cuh>
#include <slabkit/structures/slab_map/split.cuh>
#include <slabkit/structures/slab_map/tree.cuh>
#include <slabkit/structures/slab_map/workbench.cuh>

namespace slabkit::detail::slabs {

/// A slab that a lane is to enter in the index, before it goes on with its keys. If the pool is full the slab stays
/// out, and is found through its left neighbour until a chain of such slabs grows long enough for an insertion to adopt
/// one.
template <class Key>
struct posting {
  handle slab;  ///< Zero if there is none.
  handle near;  ///< Where to start looking for its parent, if not zero.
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
  [[nodiscard]] SLABKIT_INLINE handle near() const { return posts() ? posting_.near : 0; }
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

  SLABKIT_INLINE void post(handle slab, handle near, int level, const cell<key_type>& low) {
    if (level + 1 < Tree::levels) posting_ = {slab, near, level + 1, low};
  }

  workbench<Tree, Work> bench;
  bool moved_an_end = false;  ///< Whether it has split the first or the last slab of the lowest index level.

 private:
  Work& work_;
  posting<key_type> posting_;
};

/// What a lane does with its key, where all of them insert. `edit.cuh` has the form for lanes that differ.
struct inserting {
  static constexpr action what = action::insert;
  static constexpr bool varies = false;
};

/// Finishes the lane's entry if a look shows that it is not needed. Gives whether the lane wants the lock. A sorted run
/// always does, for the sake of its further keys.
template <class Slab, class Tree, class Errand>
SLABKIT_INLINE bool needs_lock(const Tree& tree, Errand& job, action what,
                               const sighting<typename Tree::key_type>& sight) {
  if (sight.outcome != verdict::here) return false;
  if (what == action::insert && (!sight.exact || (Errand::is_sorted_run && !job.posts()))) return true;

  const Slab& slab = tree.template get<Slab>(sight.at);
  cell<typename Slab::item_type> stored{};
  if (Errand::is_single && sight.exact) stored = slab.item(sight.rank - 1);
  if (what == action::erase && sight.exact) {
    job.template found<Slab>(stored);  // The lock will confirm it.
    return true;
  }
  if (!slab.unchanged(sight.seen)) return false;
  if (sight.exact) job.template found<Slab>(stored);
  job.finish(sight.exact ? status::present : status::absent);
  return false;
}

/// The compiler leaves lanes apart once they have branched. A whole warp is cheap to bring together, and fewer are not.
template <class Work, class Backend>
SLABKIT_INLINE void regroup([[maybe_unused]] const context<Backend>& call) {
  if constexpr (!Work::is_single) call.lanes.sync();
}

/// For the lane that has `built` a slab to the right of the one that it has locked.
template <class Tree, class Errand>
SLABKIT_INLINE void announce(const Tree& tree, Errand& job, const sighting<typename Tree::key_type>& sight, int level,
                             handle built, const cell<typename Tree::key_type>& seam) {
  Tree::backend_type::reached(level > 0 ? "slab_map.split_index" : "slab_map.split");
  job.post(built, sight.above, level, seam);
  const bool first = sight.at == tree.first_of(level);
  if (first && job.posts()) tree.raise_to(level + 1);
  job.moved_an_end = job.moved_an_end || (level == 1 && (first || sight.seen.next() == 0));
}

/// A lane that `runs` has a leaf to itself, and merges in much of its sorted run. Any other that `enters` brings one
/// entry, and waits for the next round if a lower member of its crew has the same. Gives the slab's next control word.
template <class Slab, class Tree, class Errand>
SLABKIT_INLINE control insert_locked(const Tree& tree, context<typename Tree::backend_type>& call,
                                     const crew<typename Tree::backend_type, Slab>& team, Errand& job,
                                     const sighting<typename Tree::key_type>& sight, bool runs, bool enters) {
  constexpr bool may_run = Errand::is_sorted_run && std::is_same_v<Slab, typename Tree::leaf>;
  const int level = job.level();
  const typename Slab::entry own = job.template entry<Slab>();
  const Slab& slab = tree.template get<Slab>(sight.at);
  split<Slab, Tree> plan(tree, team, sight);
  takings run{};
  if constexpr (may_run) {
    if (team.joined()) job.bench.open(slab);
    if (runs) run = job.bench.template survey<true>(tree, sight);
    plan.admit_run(run.places);
  }
  if (!runs) plan.admit(enters, own.key);
  regroup<Errand>(call);
  const int refusals = plan.allocate(call);

  if constexpr (may_run) {
    std::uint32_t refused = 0;
    for (int i = 0; runs && i < refusals; ++i) refused |= cuda::std::bit_floor(run.changed & ~refused);
    run.changed -= refused;
    if (runs) job.work().finish(run.met, run.changed, refused);
  }
  if (!runs && plan.enters()) job.finish(plan.is_refused() ? status::out_of_memory : status::inserted);

  const auto supply = [&](bool is_new, int slot) {
    const int item = may_run && runs && is_new ? last_lane(run.changed) : -1;
    run.changed -= item >= 0 ? cuda::std::bit_floor(run.changed) : 0;
    return job.bench.get(slab, slot, item);
  };
  regroup<Errand>(call);
  plan.write(supply);
  regroup<Errand>(call);
  if (!runs) plan.place(own);
  const control now = plan.link();
  if (plan.built() != 0) announce(tree, job, sight, level, plan.built(), plan.seam());
  return now;
}

/// Inserts, with the whole warp's help, the entry of each lane that `enters`, and then sets `now`. It leaves to
/// `insert_locked` a split of a level's last slab, which may be uneven, and one that finds the pool full.
template <class Slab, class Tree, class Errand>
SLABKIT_INLINE void insert_helped(const Tree& tree, context<typename Tree::backend_type>& call, Errand& job,
                                  const sighting<typename Tree::key_type>& sight, bool& enters, control& now) {
  const int level = job.level();
  const bool full = sight.seen.count() == Slab::slots;
  const handle built = enters && full && sight.seen.next() != 0 ? tree.handle_of(call.allocate(Slab::block_bytes)) : 0;
  const bool served = enters && (!full || built != 0);
  call.lanes.sync();  // Passes on each lock and each block.
  const shift<Slab> own{served ? sight.at : 0, sight.rank, sight.seen.count(), job.template entry<Slab>()};
  const splice<Slab, Tree> done(tree, own, built);
  if (!served) return;
  Tree::backend_type::reached(full ? "slab_map.splice_full" : "slab_map.splice");
  enters = false;
  now = done.link(sight.seen);
  job.finish(status::inserted);
  if (full) announce(tree, job, sight, level, built, done.seam());
}

/// The crews insert their entries, but for those that have turned out `needless`. Gives the next control word.
template <class Slab, class Tree, class Errand>
SLABKIT_INLINE control insert_together(const Tree& tree, context<typename Tree::backend_type>& call,
                                       const crew<typename Tree::backend_type, Slab>& team, Errand& job,
                                       const sighting<typename Tree::key_type>& sight, bool needless) {
  const bool runs = Errand::is_sorted_run && team.joined() && team.alone() && !job.posts();
  bool enters = team.joined() && !runs && !needless;
  bool shifts = false;
  if (Errand::is_queue && can_shift_together<Slab>(call.lanes, team)) {
    shifts = enters && sight.seen.count() < Slab::slots;
    shift_together<true>(
        tree, shift<Slab>{shifts ? sight.at : 0, sight.rank, sight.seen.count(), job.template entry<Slab>()});
  }
  if (team.joined() && !runs && (needless || shifts)) job.finish(shifts ? status::inserted : status::present);
  enters = enters && !shifts;

  control now = sight.seen.revised(sight.seen.count() + (shifts ? 1 : 0), sight.seen.next());
  if constexpr (Errand::is_queue && Slab::is_one_line && Tree::backend_type::warp_size == 32) {
    if (can_help<Slab>(call.lanes, team) && call.lanes.any(enters))
      insert_helped<Slab>(tree, call, job, sight, enters, now);
  }
  if (Errand::is_single || call.lanes.any(runs || enters)) {
    const control after = insert_locked(tree, call, team, job, sight, runs, enters);
    if (!Errand::is_queue || team.shared() || enters) now = after;
  }
  regroup<Errand>(call);
  return now;
}

/// One round for the lanes that are `active`. Gives whether any of them had a lock, or finished without one.
template <class Slab, class Tree, class Errand, class Intent>
SLABKIT_INLINE bool try_insert(const Tree& tree, context<typename Tree::backend_type>& call, Errand& job,
                               const Intent& intent, bool active) {
  const int level = job.level();
  const action what = job.posts() ? action::insert : intent.what;
  sighting<typename Tree::key_type> sight{};
  bool ready = false;
  control child;  // A slab dies under its parent's lock, so if it is alive now it is alive when that is taken.
  if (active) {
    sight = tree.template seek_key < Slab,
    Errand::is_single && !Intent::varies > (level, job.template entry<Slab>().key.value(), job.near(), false);
    if (job.posts()) child = tree.with_slab(job.posted(), level - 1, [](const auto& slab) { return slab.peek(); });
    ready = needs_lock<Slab>(tree, job, what, sight);
  }
  Slab& slab = tree.template get<Slab>(sight.at);
  const bool erases = what == action::erase;
  const handle claim = sight.at | (erases ? handle{1} << handle_bits : 0);  // A crew does one thing.
  const crew<typename Tree::backend_type, Slab> team(call.lanes, ready, claim, slab, sight.seen, Errand::is_queue);
  control now;
  constexpr bool may_erase = Intent::varies && std::is_same_v<Slab, typename Tree::leaf>;
  if constexpr (may_erase) {
    if (erases && team.joined()) now = intent.erase(tree, call, team, sight, job.work());
  }
  if (Errand::is_single ? team.joined() && !erases : call.lanes.any(team.joined()))
    now = insert_together(tree, call, team, job, sight, sight.exact || child.dead());
  team.unlock(now);
  if constexpr (may_erase) {
    if (erases && team.leads()) intent.tidy(tree, call, sight.seen, now, job.work().key());
  }
  if (sight.lost && team.leads() && !erases && !job.posts() && sight.at != tree.first_of(level)) {
    Tree::backend_type::reached("slab_map.adopt");
    job.post(sight.at, sight.above, level, slab.key(Slab::low));
  }
  return call.lanes.any(team.joined() || (active && !ready && sight.outcome == verdict::here));
}

/// Spreads the shortcuts over the keys that the lowest level of the index now spans.
template <class Tree>
SLABKIT_NOINLINE void refit_shortcuts([[maybe_unused]] Tree tree) {
  if constexpr (Tree::plain_order) {
    using index = typename Tree::index;
    using ordinals = ordinal<typename Tree::key_type, typename Tree::key_compare>;
    const auto greatest = tree.template get<index>(tree.template seek<index>(1, after_all{}).at).key(index::low);
    const auto least = tree.template get<index>(tree.first_of(1)).key(index::high);
    Tree::shortcut_table::cover(*tree.shortcut_words(), ordinals::of(least.value()), ordinals::of(greatest.value()));
  }
}

template <class Tree, class Work, class Intent = inserting>
SLABKIT_INLINE void insert(const Tree& tree, context<typename Tree::backend_type>& call, Work& work,
                           posting<typename Tree::key_type> first = {}, Intent intent = {}) {
  errand<Tree, Work> job(work, first);
  for (backoff<typename Tree::backend_type> wait;;) {
    work.deal(!job.posts());
    if (!call.lanes.any(job.pending())) break;
    bool progress = false;
    if (Tree::one_type || !call.lanes.any(job.posts()))
      progress = try_insert<typename Tree::leaf>(tree, call, job, intent, job.pending());
    else if constexpr (!Tree::one_type)
      progress = try_insert<typename Tree::index>(tree, call, job, intent, job.posts());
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
  insert(tree, call, nothing, {slab, 0, level + 1, cell<typename Tree::key_type>::of(low)});
}

}  // namespace slabkit::detail::slabs
