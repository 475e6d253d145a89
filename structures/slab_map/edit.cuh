// The updates that need their key to be present: erasing it, and changing its value. They go in rounds, as insertion
// does.
#pragma once

#include <slabkit/structures/core/key_run.cuh>
#include <slabkit/structures/slab_map/crew.cuh>
#include <slabkit/structures/slab_map/merge.cuh>

namespace slabkit::detail::slabs {

/// Finishes the keys of `work` that are absent. For the rest it locks the leaf, and calls `edit(crew, leaf, sighting)`
/// on all lanes, which finishes keys and unlocks.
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
      sight = tree.template seek_key<leaf, Work::is_single>(0, work.key());
      ready = sight.outcome == verdict::here && tree.holds(sight, work.key());
      absent = sight.outcome == verdict::here && !ready && tree.template get<leaf>(sight.at).unchanged(sight.seen);
      if (absent) work.finish(status::absent);
    }
    leaf& slab = tree.template get<leaf>(sight.at);
    const crew<typename Tree::backend_type, leaf> team(lanes, ready, sight.at, slab, sight.seen);
    if (team.any()) edit(team, slab, sight);
    if (team.any() || lanes.any(absent))
      wait = {};
    else
      wait();
  }
}

template <class Tree, class Work>
SLABKIT_INLINE void erase(const Tree& tree, context<typename Tree::backend_type>& call, Work& work) {
  using leaf = typename Tree::leaf;
  edit_present(tree, call.lanes, work, [&](const auto& team, leaf& slab, const auto& first) {
    int count = first.seen.count();
    const bool defers = !Work::is_single && !Work::is_sorted_run && can_shift_together<leaf>(call.lanes, team);
    shift<leaf> deferred{};
    team.take_turns(count, [&] {
      auto sight = first;
      for (int step = 0; step < (Work::is_sorted_run ? Tree::keys_a_turn : 1) && !work.empty(); ++step) {
        if (step > 0 || !team.leads())
          sight = tree.template look_again<leaf>(first.at, 0, count, tree.after(work.key()));
        const bool hit = tree.holds(sight, work.key());
        if (!hit && Work::is_sorted_run && sight.rank == count && is_past(tree, slab, first.seen, work.key())) break;
        if (hit && Work::is_single) work.found(Tree::value_of(slab.template item<true>(sight.rank - 1)));
        if (hit && defers) deferred = {first.at, sight.rank - 1, count, {}};
        if (hit && !defers) slab.remove(sight.rank - 1, count);
        count -= hit ? 1 : 0;
        work.finish_erasing(hit);
      }
    });
    if (defers) shift_together<false>(tree, deferred);
    team.unlock(first.seen.revised(count, first.seen.next()));

    const bool left_sparse = count == 0 || (count <= sparse_count<leaf> && first.seen.count() > sparse_count<leaf>);
    if (team.leads() && left_sparse) call.add_bytes(tidy(tree, call.pool(), first.last));
  });
}

template <class Tree, class Change>
SLABKIT_INLINE status update(const Tree& tree, tile<typename Tree::backend_type> lanes,
                             const typename Tree::key_type& key, Change change) {
  single_key<typename Tree::key_type, no_value> work(key, {});
  edit_present(tree, lanes, work, [&](const auto& team, typename Tree::leaf& slab, const auto& sight) {
    no_value nothing;
    team.take_turns(nothing, [&] {
      slab.set_item(sight.rank - 1, Tree::item_of(change(Tree::value_of(slab.template item<true>(sight.rank - 1)))));
    });
    team.unlock(sight.seen.revised(sight.seen.count(), sight.seen.next()));
    if (team.joined()) work.finish(status::assigned);
  });
  return work.outcome();
}

}  // namespace slabkit::detail::slabs
