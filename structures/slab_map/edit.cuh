// The updates that need their key to be present: erasing it, and changing its value.
#pragma once

#include <cuda/std/optional>

#include <slabkit/structures/slab_map/crew.cuh>
#include <slabkit/structures/slab_map/merge.cuh>

namespace slabkit::detail::slabs {

/// Locks the leaf of each lane whose key is present, and calls `edit(crew, leaf, seen, slot)` on all lanes; `edit`
/// unlocks. It repeats for lanes that lost a race, and returns when each has been in a crew or seen its key absent.
template <class Tree, class Edit>
SLABKIT_INLINE void edit_present(const Tree& tree, tile<typename Tree::backend_type> lanes,
                                 const typename Tree::key_type& key, Edit edit) {
  using leaf = typename Tree::leaf;
  const auto position = tree.after(key);
  cursor at = tree.start(0, position);
  bool pending = true;
  in_rounds(lanes, pending, [&] {
    sighting<typename Tree::key_type> sight{};
    bool ready = false;
    if (pending) {
      sight = tree.template seek<leaf>(at, 0, position);
      if (sight.outcome == verdict::here) {
        ready = tree.holds(sight, key);
        pending = ready || !tree.template get<leaf>(at.at).unchanged(sight.seen);
      }
      at.rest();
    }
    leaf& slab = tree.template get<leaf>(at.at);
    const crew<typename Tree::backend_type, leaf> team(lanes, ready, at.at, slab, sight.seen);
    if (team.any()) edit(team, slab, sight.seen, team.joined() ? sight.rank - 1 : 0);
    pending = pending && !team.joined();
  });
}

template <class Tree>
SLABKIT_INLINE cuda::std::optional<typename Tree::mapped_type> erase(const Tree& tree,
                                                                     context<typename Tree::backend_type>& call,
                                                                     const typename Tree::key_type& key) {
  using leaf = typename Tree::leaf;
  cuda::std::optional<typename Tree::mapped_type> removed;
  bool left_sparse = false;
  edit_present(tree, call.lanes, key, [&](const auto& team, leaf& slab, control seen, int slot) {
    std::uint32_t gone = std::uint32_t{1} << slot;
    bool erases = team.joined();  // Of lanes with one key, the first erases it and the rest then find it absent.
    team.meet_each(slot, [&](int lane, int theirs) {
      gone |= std::uint32_t{1} << theirs;
      erases = erases && (theirs != slot || lane > call.lanes.lane());
    });

    // Each lane moves the entries between its slot and the next that goes.
    const int run_end = slot + 1 + cuda::std::countr_zero((gone | (std::uint32_t{1} << seen.count())) >> (slot + 1));
    const int distance = cuda::std::popcount(gone << (31 - slot));
    if (erases) removed.emplace(slab.template item<true>(slot).value());
    const run<leaf> moved(slab, slot + 1, erases ? run_end : 0);
    team.begin_writing();
    moved.move([&](int from, const auto& entry) { slab.set(from - distance, entry); });

    const int count = seen.count() - cuda::std::popcount(gone);
    team.unlock(seen.revised(count, seen.next()));
    if (team.leads()) left_sparse = count == 0 || (count <= sparse_count<leaf> && seen.count() > sparse_count<leaf>);
  });
  if (left_sparse) tidy(tree, call, cell<typename Tree::key_type>::of(key));
  return removed;
}

/// Lanes with one key pass its value along, each applying its own change, and the last of them stores it.
template <class Tree, class Change>
SLABKIT_INLINE status update(const Tree& tree, tile<typename Tree::backend_type> lanes,
                             const typename Tree::key_type& key, Change change) {
  using leaf = typename Tree::leaf;
  using value_cell = cell<typename Tree::mapped_type>;
  status outcome = status::absent;
  edit_present(tree, lanes, key, [&](const auto& team, leaf& slab, control seen, int slot) {
    const lane_mask same_key = team.ballot(true) & lanes.match(slot);
    const lane_mask earlier = same_key & lanes.lower_lanes();
    value_cell value = team.joined() ? slab.template item<true>(slot) : value_cell{};
    for (int turn = 0; lanes.any(team.joined() && turn <= lane_count(earlier)); ++turn) {
      const value_cell passed = lanes.shuffle(value, earlier != 0 ? last_lane(earlier) : lanes.lane());
      if (team.joined() && turn == lane_count(earlier)) value = value_cell::of(change(passed.value()));
    }
    team.begin_writing();
    if (team.joined() && last_lane(same_key) == lanes.lane()) slab.set_item(slot, value);
    team.unlock(seen.revised(seen.count(), seen.next()));
    if (team.joined()) outcome = status::assigned;
  });
  return outcome;
}

}  // namespace slabkit::detail::slabs
