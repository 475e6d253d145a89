// Merging slabs that erasure has thinned out, at every level, so that their memory goes back to the pool.
#pragma once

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
  Slab& slab;
  control seen;
};

/// Takes all the locks or none, and never waits.
template <class Slab, class... Rest>
SLABKIT_INLINE bool try_lock_all(const observed<Slab>& first, const observed<Rest>&... rest) {
  if (!first.slab.try_lock(first.seen)) return false;
  if constexpr (sizeof...(rest) > 0) {
    if (!try_lock_all(rest...)) {
      first.slab.unlock(first.seen);
      return false;
    }
  }
  return true;
}

/// Moves everything in `right` into `left`, takes it out of `parent` if it is in `slot` there, and unlocks all three.
template <class Tree, class Slab>
SLABKIT_INLINE void absorb(const observed<typename Tree::index>& parent, int slot, const observed<Slab>& left,
                           const observed<Slab>& right) {
  const bool posted = slot < parent.seen.count() && parent.slab.get(slot).item.value() == left.seen.next();
  Slab::begin_writing();
  SLABKIT_ROLLED
  for (int i = 0; i < right.seen.count(); ++i) left.slab.set(left.seen.count() + i, right.slab.get(i));
  left.slab.set_key(Slab::high, right.slab.template key<true>(Slab::high));
  if (posted)
    parent.slab.remove(1U << slot, parent.seen.count(), [&](int other) { return parent.slab.get(other); });
  else
    Tree::backend_type::reached("slab_map.merge_unposted");

  right.slab.set_control(right.seen.killed());
  Tree::backend_type::fence(release{});  // One release for both unlocks.
  left.slab.set_control(left.seen.revised(left.seen.count() + right.seen.count(), right.seen.next()));
  parent.slab.set_control(parent.seen.revised(parent.seen.count() - (posted ? 1 : 0), parent.seen.next()));
}

enum class merger : std::uint8_t { done, declined, contended };

/// Where a merge has left work to do.
struct aftermath {
  bool sparse_slab = false;
  bool sparse_parent = false;
};

/// Merges the slab of `level` whose low bound is `seam` into its left neighbour, if the two have one parent.
template <class Slab, class Tree>
SLABKIT_INLINE merger try_merge(const Tree& tree, context<typename Tree::backend_type>& call, int level,
                                const typename Tree::key_type& seam, aftermath& left_behind) {
  using index = typename Tree::index;
  const auto position = tree.before(seam);
  // Whether the slab, which covers the position, has `seam` as its high bound; or nothing if it has changed.
  const auto ends_at_seam = [&](const auto& found) -> cuda::std::optional<bool> {
    const auto high = found.slab.key(found.slab.high);
    if (!found.slab.unchanged(found.seen)) return {};
    return found.seen.next() != 0 && !tree.order()(seam, high.value());
  };

  const auto above = tree.template seek<index>(level + 1, position);
  if (above.outcome == verdict::busy) return merger::contended;
  const observed<index> parent{tree.template get<index>(above.at), above.seen};
  const auto parts_parents = ends_at_seam(parent);
  if (!parts_parents) return merger::contended;
  if (*parts_parents) return merger::declined;

  auto beside = tree.template look<Slab>(parent.slab.child(above.rank - 1), level, position);
  while (beside.outcome == verdict::right) beside = tree.template look<Slab>(beside.seen.next(), level, position);
  if (beside.outcome != verdict::here) return merger::contended;
  const observed<Slab> left{tree.template get<Slab>(beside.at), beside.seen};
  const auto parts_slabs = ends_at_seam(left);
  if (!parts_slabs) return merger::contended;
  if (!*parts_slabs) return merger::declined;  // Another thread has merged here, and will carry on.

  Slab& doomed = tree.template get<Slab>(left.seen.next());
  const observed<Slab> right{doomed, doomed.observe()};
  if (!right.seen.open()) return merger::contended;
  if (!worth_merging<Slab>(level, left.seen.count(), right.seen.count())) return merger::declined;
  if (!try_lock_all(parent, left, right)) return merger::contended;
  absorb<Tree>(parent, above.rank, left, right);
  left_behind = {left.seen.count() + right.seen.count() <= sparse_count<Slab>,
                 parent.seen.count() - 1 <= sparse_count<index>};
  const handle due = Tree::plain_order && level > 0
                         ? Tree::shortcut_table::bury(*tree.shortcut_words(), left.seen.next())
                         : left.seen.next();
  if (due != 0) call.retire(&tree.template get<Slab>(due), Slab::block_bytes);
  Tree::backend_type::reached(level > 0 ? "slab_map.merge_index" : "slab_map.merge");
  return merger::done;
}

/// Merges the slab of `level` that covers `key` with a neighbour, if it is sparse, and then makes `key` their seam.
/// With `at_seam`, `key` is where two slabs have just come under one parent, and either may be the sparse one.
template <class Slab, class Tree>
SLABKIT_INLINE bool merge_around(const Tree& tree, context<typename Tree::backend_type>& call, int level,
                                 cell<typename Tree::key_type>& key, bool at_seam, aftermath& left_behind) {
  for (backoff<typename Tree::backend_type> wait;; wait()) {
    const auto sight = tree.template seek<Slab>(level, tree.after(key.value()));
    if (sight.outcome == verdict::busy) continue;
    const Slab& slab = tree.template get<Slab>(sight.at);
    const bool sparse = sight.seen.count() <= sparse_count<Slab>;
    if (!sparse && !at_seam) return false;
    const cell<typename Tree::key_type> seams[] = {slab.key(Slab::low), slab.key(Slab::high)};
    if (!slab.unchanged(sight.seen)) continue;

    merger outcome = merger::declined;
    SLABKIT_ROLLED
    for (int side = sight.at == tree.first_of(level) ? 1 : 0; side < 2 && outcome == merger::declined; ++side) {
      if (side == 1 && (!sparse || sight.seen.next() == 0)) break;
      const auto seam = side == 0 ? seams[0] : seams[1];
      outcome = try_merge<Slab>(tree, call, level, seam.value(), left_behind);
      if (outcome == merger::done) key = seam;
    }
    if (outcome != merger::contended) return outcome == merger::done;
  }
}

/// One lane tidies around a key whose leaf it has left sparse. A merge takes an entry from the parent, which may then
/// merge in turn; and a merge in the index brings two children under one parent, so it is followed back down.
/// Gives the change in the bytes held. It has a context of its own, so that the caller's can stay in registers.
template <class Tree>
SLABKIT_NOINLINE int tidy(Tree tree, slab_allocator_ref<typename Tree::backend_type> pool,
                          cell<typename Tree::key_type> key) {
  context<typename Tree::backend_type> call(tile<typename Tree::backend_type>::alone(), pool);
  bool at_seam = false;
  bool index_changed = false;
  for (int level = 0, highest = 0; level <= highest && level + 1 < Tree::levels;) {
    aftermath left_behind;
    const bool merged = Tree::one_type || level == 0
                            ? merge_around<typename Tree::leaf>(tree, call, level, key, at_seam, left_behind)
                            : merge_around<typename Tree::index>(tree, call, level, key, at_seam, left_behind);
    at_seam = merged && level > 0;
    index_changed = index_changed || (merged && level == 2);
    if (left_behind.sparse_parent && level == highest) ++highest;
    if (at_seam)
      --level;
    else if (!left_behind.sparse_slab)
      ++level;
  }
  if (index_changed) refit_shortcuts(tree);
  return call.take_bytes();
}

}  // namespace slabkit::detail::slabs
