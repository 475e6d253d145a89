// Cutting a list into parts, and walking and checking the parts of a quiet one.
#pragma once

#include <cstddef>

#include <slabkit/structures/skip_list/nodes.cuh>

namespace slabkit::detail::towers {

/// The first unmarked node after `node` on a level, if its key is below that of `end`. Either may be `no_node`.
template <class List>
SLABKIT_INLINE handle next_before(const List& list, handle node, int level, handle end) {
  for (node = list.follow(node, level).successor(); node != no_node;) {
    if (end != no_node && !list.order()(list.key(node), list.key(end))) break;
    const link onward = list.follow(node, level);
    if (!onward.is_marked()) return node;
    node = onward.successor();
  }
  return no_node;
}

/// The node, or the head, about `part / parts` of the way through. In a quiet list it never falls as `part` rises.
///
/// The nodes of a level cut a stretch of the list into pieces, which are taken to be equal. Every such guess adds to
/// the error, so only some levels are used.
template <class List>
SLABKIT_HD handle node_at(const List& list, std::size_t part, std::size_t parts) {
  constexpr int stride = 3;
  handle node = list.head();
  handle end = no_node;
  for (int level = list.highest_level() / stride * stride; level >= 0 && part != 0; level -= stride) {
    std::size_t pieces = 0;
    for (handle each = node; each != no_node; each = next_before(list, each, level, end)) ++pieces;
    std::size_t passed = part * pieces / parts;
    part = part * pieces % parts;
    handle next = next_before(list, node, level, end);
    for (; passed != 0 && next != no_node; --passed) {
      node = next;
      next = next_before(list, node, level, end);
    }
    if (next != no_node) end = next;
  }
  return node;
}

/// Whether `to` may follow `from` on a level.
template <class List>
SLABKIT_INLINE bool ascends(const List& list, handle from, handle to) {
  return from == list.head() || to == no_node || list.order()(list.key(from), list.key(to));
}

/// The first node after `node` that is tall enough for `level`, found on the level below.
template <class List>
SLABKIT_INLINE handle next_as_tall(const List& list, handle node, int level) {
  for (;;) {
    const handle next = list.follow(node, level - 1).successor();
    if (next == no_node || !ascends(list, node, next) || !list.follow(next, level - 1).is_top()) return next;
    node = next;
  }
}

template <class List, class Visitor>
SLABKIT_HD void check(const List& list, tower checked, Visitor& visitor) {
  for (int level = 0; level < checked.height; ++level) {
    const link onward = list.follow(checked.node, level);
    const handle next = onward.successor();
    visitor.require(!onward.is_marked(), "no marked node stays linked");
    visitor.require(!onward.is_rising(), "every tower is finished");
    visitor.require(ascends(list, checked.node, next), "keys rise along each level");
    visitor.require(level == 0 || next == next_as_tall(list, checked.node, level),
                    "a level links exactly the nodes that are tall enough");
    if (next == no_node) continue;
    visitor.require(onward.successor_digest() == digest_of<typename List::key_compare>(list.key(next)),
                    "a link holds the digest of its successor's key");
    visitor.require(level <= list.highest_level(), "searches start from the highest level in use");
  }
}

template <class List, class Visitor>
SLABKIT_HD void walk(const List& list, handle node, handle end, Visitor& visitor) {
  while (node != end && node != no_node) {
    const tower visited = list.tower_of(node);
    const handle next = list.follow(node, 0).successor();
    if constexpr (Visitor::checks) {
      check(list, visited, visitor);
      if (!ascends(list, node, next)) return;  // It may be a cycle.
    }
    if (node != list.head()) {
      visitor.pair(list.key(node), list.value(node));
      visitor.block(list.block(node), List::bytes(visited.height));
    }
    node = next;
  }
}

}  // namespace slabkit::detail::towers
