// The updates that need their key to be present: erasing it, and changing its value. They go in rounds, as insertion
// does.
#pragma once

#include <slabkit/structures/core/key_run.cuh>
#include <slabkit/structures/slab_map/crew.cuh>
#include <slabkit/structures/slab_map/merge.cuh>
#include <slabkit/structures/slab_map/workbench.cuh>

namespace slabkit::detail::slabs {

/// Finishes the keys of `work` that are absent. For the rest, and for any of a sorted run, it locks the leaf and calls
/// `edit(crew, sighting)` on its members, or for a batch on all lanes, which finishes keys and unlocks.
template <class Tree, class Work, class Edit>
SLABKIT_INLINE void edit_present(const Tree& tree, tile<typename Tree::backend_type> lanes, Work& work, Edit edit) {
  using leaf = typename Tree::leaf;
  for (backoff<typename Tree::backend_type> wait;;) {
    work.deal(true);
    if (!lanes.any(!work.empty())) break;
    sighting<typename Tree::key_type> sight{};
    bool ready = false;
    bool absent = false;
    if (!work.empty()) {
      sight = tree.template seek_key<leaf, Work::is_single>(0, work.key(), 0, false);
      ready = sight.outcome == verdict::here && (Work::is_sorted_run || sight.exact);
      if (Work::is_single && ready) work.found(Tree::value_of(tree.template get<leaf>(sight.at).item(sight.rank - 1)));
      absent = sight.outcome == verdict::here && !ready && tree.template get<leaf>(sight.at).unchanged(sight.seen);
      if (absent) work.finish(status::absent);
    }
    leaf& slab = tree.template get<leaf>(sight.at);
    const crew<typename Tree::backend_type, leaf> team(lanes, ready, sight.at, slab, sight.seen,
                                                       !Work::is_single && !Work::is_sorted_run);
    if (Work::is_single ? team.joined() : lanes.any(team.joined())) edit(team, sight);
    if (lanes.any(team.joined() || absent))
      wait = {};
    else
      wait();
  }
}

/// Finishes the keys that a crew erases, and gives their slots. A key that two members have waits for the
/// next round.
template <class Tree, class Crew, class Work>
SLABKIT_INLINE std::uint32_t strike(const Tree& tree, const Crew& team, const sighting<typename Tree::key_type>& sight,
                                    Work& work, workbench<Tree, Work>& bench) {
  if constexpr (Work::is_sorted_run) {
    bench.open(tree.template get<typename Tree::leaf>(sight.at));
    if (team.alone()) {
      const takings run = bench.template survey<false>(tree, sight);
      work.finish(run.met, run.changed, 0);
      return static_cast<std::uint32_t>(run.places);
    }
  }
  std::uint32_t gone = 0;
  const bool hit = sight.exact;
  if (team.is_first_with(hit ? sight.rank : 0) || !hit) {
    gone = hit ? 1U << (sight.rank - 1) : 0;
    work.finish_erasing(hit);
  }
  return team.unite(gone);
}

/// Gives the leaf's next control word.
template <class Tree, class Crew, class Work>
SLABKIT_INLINE control erase_locked(const Tree& tree, const context<typename Tree::backend_type>& call,
                                    const Crew& team, const sighting<typename Tree::key_type>& sight, Work& work,
                                    workbench<Tree, Work>& bench) {
  using leaf = typename Tree::leaf;
  leaf& slab = tree.template get<leaf>(sight.at);
  const int before = sight.seen.count();
  const std::uint32_t gone = team.joined() ? strike(tree, team, sight, work, bench) : 0;
  regroup<Work>(call);
  if (!Work::is_single && !Work::is_sorted_run && can_shift_together<leaf>(call.lanes, team))
    shift_together<false>(tree, shift<leaf>{gone != 0 ? sight.at : 0, sight.rank - 1, before, {}});
  else if (team.leads())
    slab.remove(gone, before, [&](int slot) { return bench.get(slab, slot); });
  regroup<Work>(call);
  return sight.seen.revised(before - cuda::std::popcount(gone), sight.seen.next());
}

/// For the leader of a crew that has erased from the leaf of `key`, and unlocked it.
template <class Tree>
SLABKIT_INLINE void tidy_if_sparse(const Tree& tree, context<typename Tree::backend_type>& call, control before,
                                   control now, const typename Tree::key_type& key) {
  constexpr int sparse = sparse_count<typename Tree::leaf>;
  if (now.count() == 0 ? before.count() > 0 : now.count() <= sparse && before.count() > sparse)
    call.add_bytes(tidy(tree, call.pool(), cell<typename Tree::key_type>::of(key)));
}

template <class Tree, class Work>
SLABKIT_INLINE void erase(const Tree& tree, context<typename Tree::backend_type>& call, Work& work) {
  workbench<Tree, Work> bench(work);
  edit_present(tree, call.lanes, work, [&](const auto& team, const auto& sight) {
    const auto key = work.key();
    const control now = erase_locked(tree, call, team, sight, work, bench);
    team.unlock(now);
    if (team.leads()) tidy_if_sparse(tree, call, sight.seen, now, key);
  });
}

/// Lets lanes that find or erase go through the rounds of `insert`, and so share its search, its locking and its
/// fences.
struct mixing {
  action what;
  static constexpr bool varies = true;

  template <class Tree, class Work>
  SLABKIT_INLINE static control erase(const Tree& tree, const auto& call, const auto& team, const auto& sight,
                                      Work& work) {
    workbench<Tree, Work> bench(work);
    return erase_locked(tree, call, team, sight, work, bench);
  }
  SLABKIT_INLINE static void tidy(const auto& tree, auto& call, control before, control now, const auto& key) {
    tidy_if_sparse(tree, call, before, now, key);
  }
};

template <class Tree, class Change>
SLABKIT_INLINE status update(const Tree& tree, tile<typename Tree::backend_type> lanes,
                             const typename Tree::key_type& key, Change change) {
  single_key<typename Tree::key_type, typename Tree::mapped_type> work(key, Tree::value_of({}));
  edit_present(tree, lanes, work, [&](const auto& team, const auto& sight) {
    auto& slab = tree.template get<typename Tree::leaf>(sight.at);
    team.take_turns([&] {
      slab.set_item(sight.rank - 1, Tree::item_of(change(Tree::value_of(slab.template item<true>(sight.rank - 1)))));
    });
    team.unlock(sight.seen.revised(sight.seen.count(), sight.seen.next()));
    if (team.joined()) work.finish(status::assigned);
  });
  return work.outcome();
}

}  // namespace slabkit::detail::slabs
