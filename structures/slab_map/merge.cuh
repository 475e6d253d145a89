// Merging slabs that erasure has thinned out, at every level, so that their memory goes back to the pool.
//
// The unit of work is a parent: one lane walks along its children and merges each pair that is worth it. So a run of
// emptied slabs costs one search, and lanes that have thinned out siblings do not fight over their parent's lock.
#pragma once

#include <cstdint>

#include <cuda/std/bit>

#include <slabkit/structures/core/context.cuh>
#include <slabkit/structures/slab_map/insert.cuh>
#include <slabkit/structures/slab_map/tree.cuh>

namespace slabkit::detail::slabs {

/// A slab with no more entries than this looks for a neighbour to merge with.
template <class Slab>
inline constexpr int sparse_count = Slab::slots / 4;

/// A merge leaves room, so that the next insertion does not undo it; but a slab with nothing of its own always goes.
template <class Slab>
SLABKIT_INLINE bool worth_merging(int level, int left, int right) {
  const int fewer = left < right ? left : right;
  const bool hollow = fewer <= (level > 0 ? 1 : 0);
  return fewer <= sparse_count<Slab> && left + right <= (hollow ? Slab::slots : Slab::slots - sparse_count<Slab>);
}

/// A slab as it was observed, which can then be locked only if it is still the same.
template <class Slab>
struct observed {
  Slab* slab;
  control seen;

  SLABKIT_INLINE static observed of(Slab& slab) { return {&slab, slab.observe()}; }
};

/// Takes all the locks or none, and never waits.
template <class Slab, class... Rest>
SLABKIT_INLINE bool try_lock_all(const observed<Slab>& first, const observed<Rest>&... rest) {
  if (!first.seen.open() || !first.slab->try_lock(first.seen)) return false;
  if constexpr (sizeof...(rest) > 0) {
    if (!try_lock_all(rest...)) {
      first.slab->unlock(first.seen);
      return false;
    }
  }
  return true;
}

/// Moves everything in `right` into `left`, takes the `gone` slots out of `parent`, and unlocks all three.
template <class Tree, class Slab>
SLABKIT_INLINE void absorb(observed<typename Tree::index>& parent, std::uint32_t gone, observed<Slab>& left,
                           const observed<Slab>& right) {
  Slab::begin_writing();
  SLABKIT_ROLLED
  for (int i = 0; i < right.seen.count(); ++i) left.slab->set(left.seen.count() + i, right.slab->get(i));
  left.slab->set_key(Slab::high, right.slab->template key<true>(Slab::high));
  parent.slab->remove(gone, parent.seen.count(), [&](int slot) { return parent.slab->get(slot); });

  left.seen = left.seen.revised(left.seen.count() + right.seen.count(), right.seen.next());
  parent.seen = parent.seen.revised(parent.seen.count() - cuda::std::popcount(gone), parent.seen.next());
  right.slab->set_control(right.seen.killed());
  Tree::backend_type::fence(release{});  // One release for both unlocks.
  left.slab->set_control(left.seen);
  parent.slab->set_control(parent.seen);
}

/// For a slab of `level` that has just died.
template <class Slab, class Tree>
SLABKIT_INLINE void dispose(const Tree& tree, context<typename Tree::backend_type>& call, int level, handle dead) {
  const handle due = Tree::plain_order && level > 0 ? Tree::shortcut_table::bury(*tree.shortcut_words(), dead) : dead;
  if (due != 0) call.retire(&tree.template get<Slab>(due), Slab::block_bytes);
  Tree::backend_type::reached(level > 0 ? "slab_map.merge_index" : "slab_map.merge");
}

/// What a pass along a parent's children has done.
struct pass {
  bool merged = false;
  bool sparse_parent = false;
  bool finished = false;  ///< Whether it got to the last of them. It gives up on meeting a writer.
};

/// Merges the slabs of `level` that the parent covers, whether or not it has entries for them. They end at the first
/// child of its right neighbour, which cannot die while the parent is unchanged. In the index it stops once one slab
/// has absorbed all that it can or is no longer sparse, and makes `key` the last seam, which is then close to the
/// others.
template <class Slab, class Tree>
SLABKIT_INLINE pass merge_children(const Tree& tree, context<typename Tree::backend_type>& call, int level,
                                   observed<typename Tree::index> parent, cell<typename Tree::key_type>& key) {
  using index = typename Tree::index;
  const handle first = parent.slab->child(0);
  const handle end = parent.seen.next() != 0 ? tree.template get<index>(parent.seen.next()).child(0) : 0;
  pass done;
  if (!parent.slab->unchanged(parent.seen)) return done;

  auto left = observed<Slab>::of(tree.template get<Slab>(first));
  for (int slot = 1; left.seen.next() != end || left.seen.dead();) {
    const handle next = left.seen.next();
    if (next == 0) return done;
    const bool posted = slot < parent.seen.count() && parent.slab->item(slot).value() == next;
    const auto right = observed<Slab>::of(tree.template get<Slab>(next));
    if (!posted && !parent.slab->unchanged(parent.seen)) return done;

    if (worth_merging<Slab>(level, left.seen.count(), right.seen.count())) {
      if (!try_lock_all(parent, left, right)) return done;
      absorb<Tree>(parent, posted ? 1U << slot : 0, left, right);
      if (!posted) Tree::backend_type::reached("slab_map.merge_unposted");
      if (level > 0) key = right.slab->key(Slab::low);
      dispose<Slab>(tree, call, level, next);
      done = {.merged = true, .sparse_parent = parent.seen.count() <= sparse_count<index>};
      if (level > 0 && left.seen.count() > sparse_count<Slab>) return done;
    } else {
      if (done.merged && level > 0) return done;
      left = right;
      slot += posted ? 1 : 0;
    }
  }
  done.finished = true;
  return done;
}

/// The lanes that are here tidy around their keys, whose leaves they have left sparse. A merge takes an entry from the
/// parent, which may then merge in turn; and a merge in the index brings more children under one parent, so it is
/// followed back down. Gives the change in the bytes held. It has a context of its own, so that the caller's can stay
/// in registers.
template <class Tree>
SLABKIT_NOINLINE int tidy(Tree tree, slab_allocator_ref<typename Tree::backend_type> pool,
                          cell<typename Tree::key_type> key) {
  using index = typename Tree::index;
  using backend_type = typename Tree::backend_type;
  context<backend_type> call(callers_of<backend_type>(tree.shortcut_words()), pool);
  bool index_changed = false;
  backoff<backend_type> wait;
  for (int level = 0, highest = 0; call.lanes.any(level <= highest);) {
    sighting<typename Tree::key_type> above{};
    if (level <= highest) above = tree.template seek_key<index, false>(level + 1, key.value(), 0, false);
    const bool ready = level <= highest && above.outcome == verdict::here;
    // One lane makes the pass for all that have the same view of a parent.
    const int deputy = first_lane(call.lanes.match(ready ? (std::uint64_t{above.seen.version()} << 32) | above.at : 0));
    call.lanes.sync();  // It must see what they have erased.
    pass own;
    if (ready && deputy == call.lanes.lane()) {
      const observed<index> parent{&tree.template get<index>(above.at), above.seen};
      own = Tree::one_type || level == 0 ? merge_children<typename Tree::leaf>(tree, call, level, parent, key)
                                         : merge_children<index>(tree, call, level, parent, key);
    }
    const bool descends = own.merged && level > 0;
    const bool ascends = call.lanes.shuffle(own.finished && !descends, deputy);
    index_changed = index_changed || (own.merged && level == 2);
    if (own.sparse_parent && level == highest && level + 2 < Tree::levels) ++highest;
    level += descends ? -1 : ascends ? 1 : 0;
    if (call.lanes.any(own.merged || ascends))
      wait = {};
    else
      wait();
  }
  if (index_changed) refit_shortcuts(tree);
  return call.take_bytes();
}

}  // namespace slabkit::detail::slabs
