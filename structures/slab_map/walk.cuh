// Visiting every slab of a quiet tree, and the invariants that each must meet.
#pragma once

#include <cstddef>

#include <cuda/std/optional>

#include <slabkit/structures/slab_map/tree.cuh>

namespace slabkit::detail::slabs {

/// A slab of each level, or the end of every level; and a plot of the graveyard.
template <class Tree>
struct path {
  handle at[Tree::levels];
  std::uint32_t plot;
};

/// The path that passes `part` of every `parts` children at each level. Later parts never lie further left.
/// Beside updates, it is a path through slabs that were alive at some time during the caller's pin.
template <class Tree>
SLABKIT_HD path<Tree> path_at(const Tree& tree, std::size_t part, std::size_t parts) {
  path<Tree> found{{}, static_cast<std::uint32_t>(part * Tree::plots / parts)};
  if (part == parts) return found;
  found.at[Tree::levels - 1] = tree.first_of(Tree::levels - 1);
  const int height = tree.height();
  for (int level = Tree::levels - 1; level > 0; --level) {
    if (level > height) {
      found.at[level - 1] = tree.first_of(level - 1);
      continue;
    }
    const auto& slab = tree.template get<typename Tree::index>(found.at[level]);
    const control seen = slab.observe();
    if (seen.dead()) return {};
    part *= seen.count();
    found.at[level - 1] = slab.child(static_cast<int>(part / parts));
    part %= parts;
  }
  return found;
}

template <class Tree>
SLABKIT_HD cuda::std::optional<typename Tree::key_type> sample(const Tree& tree, std::size_t part, std::size_t parts) {
  const handle at = path_at(tree, part, parts).at[0];
  if (at == 0 || at == tree.first_of(0)) return {};
  return tree.template get<typename Tree::leaf>(at).key(Tree::leaf::low).value();
}

template <bool Index, class Tree, class Slab, class Visitor>
SLABKIT_HD void check_keys(const Tree& tree, const Slab& slab, control seen, bool first, Visitor& visitor) {
  const auto less = [&](const Slab& a, int i, const Slab& b, int j) {
    return tree.order()(a.key(i).value(), b.key(j).value());
  };
  const int from = Index && first ? 1 : 0;
  for (int slot = from; slot + 1 < seen.count(); ++slot) {
    visitor.require(less(slab, slot, slab, slot + 1), "a slab's keys ascend");
  }
  if (!first && seen.count() > 0) {
    visitor.require(!less(slab, 0, slab, Slab::low), "no key is below its slab's low bound");
    visitor.require(!Index || !less(slab, Slab::low, slab, 0), "an index slab's first key is its low bound");
  }
  if (seen.next() == 0) return;
  const Slab& next = tree.template get<Slab>(seen.next());
  visitor.require(seen.count() <= from || less(slab, seen.count() - 1, slab, Slab::high),
                  "every key is below its slab's high bound");
  visitor.require(first || less(slab, Slab::low, slab, Slab::high), "a slab's low bound is below its high bound");
  visitor.require(!less(slab, Slab::high, next, Slab::low) && !less(next, Slab::low, slab, Slab::high),
                  "a slab's high bound is its right neighbour's low bound");
}

/// Each child leads to the next one through slabs that are not in the index, so all of them are on their level's list.
template <class Child, class Tree, class Visitor>
SLABKIT_HD void check_children(const Tree& tree, const typename Tree::index& slab, control seen, bool first,
                               Visitor& visitor) {
  const auto order = tree.order();
  const auto low_of = [&](handle child) { return tree.template get<Child>(child).key(Child::low).value(); };
  for (int slot = 0; slot < seen.count(); ++slot) {
    const handle child = slab.item(slot).value();
    const auto key = slab.key(slot).value();
    const bool unbounded = first && slot == 0;
    visitor.require(unbounded || (!order(key, low_of(child)) && !order(low_of(child), key)),
                    "an index key is its child's low bound");

    handle expected = 0;
    if (slot + 1 < seen.count())
      expected = slab.item(slot + 1).value();
    else if (seen.next() != 0)
      expected = tree.template get<typename Tree::index>(seen.next()).item(0).value();
    handle at = tree.template get<Child>(child).peek().next();
    while (at != expected && at != 0) {
      const handle next = tree.template get<Child>(at).peek().next();
      if (next != 0 && !order(low_of(at), low_of(next))) break;  // The list is damaged, and may be a ring.
      at = next;
    }
    visitor.require(at == expected, "an index slab's children are linked in order");
  }
}

template <bool Index, class Tree, class Visitor>
SLABKIT_HD void walk_level(const Tree& tree, int level, handle from, handle to, Visitor& visitor) {
  using Slab = std::conditional_t<Index, typename Tree::index, typename Tree::leaf>;
  for (handle at = from; at != to;) {
    visitor.require(at != 0, "a level's list passes through every slab that the index names");
    if (at == 0) return;
    Slab& slab = tree.template get<Slab>(at);
    const control seen = slab.peek();
    const bool first = at == tree.first_of(level);
    if constexpr (Visitor::checks) {
      const bool sound = seen.open() && seen.count() <= Slab::slots && (!Index || seen.count() > 0);
      visitor.require(sound, "a linked slab is alive and unlocked, and its count fits");
      if (!sound) return;
      check_keys<Index>(tree, slab, seen, first, visitor);
      if (!first && seen.next() != 0 &&
          !tree.order()(slab.key(Slab::low).value(), tree.template get<Slab>(seen.next()).key(Slab::low).value()))
        return;
      if constexpr (Index) {
        if (Tree::one_type || level == 1)
          check_children<typename Tree::leaf>(tree, slab, seen, first, visitor);
        else
          check_children<typename Tree::index>(tree, slab, seen, first, visitor);
      }
    }
    if constexpr (!Index) {
      for (int slot = 0; slot < seen.count(); ++slot) {
        const auto entry = slab.get(slot);
        visitor.pair(entry.key.value(), Tree::value_of(entry.item));
      }
    }
    if (!first) visitor.block(&slab, Slab::block_bytes);
    at = seen.next();
  }
}

template <class Tree, class Visitor>
SLABKIT_HD void walk(const Tree& tree, const path<Tree>& from, const path<Tree>& to, Visitor& visitor) {
  walk_level<false>(tree, 0, from.at[0], to.at[0], visitor);
  for (int level = 1; level < Tree::levels; ++level) {
    walk_level<true>(tree, level, from.at[level], to.at[level], visitor);
  }
  tree.shortcut_words()->graves.each_between(from.plot, to.plot, [&](handle buried) {
    auto& slab = tree.template get<typename Tree::index>(buried);
    visitor.require(slab.peek().dead(), "a buried slab is dead");
    visitor.block(&slab, slab.block_bytes);
  });
}

}  // namespace slabkit::detail::slabs
