// A lock-free ordered map, set and multimap: a skip list whose links are updated by CAS.
//
// Shape. A node holds one pair, which never changes, and a tower of links. Each level is a sorted list that starts at
// the head. Level 0 is the truth, and the levels above are a guide to it. A link also carries a few bits of its
// successor's key, so a search seldom visits a node only to turn back.
//
// Invariants.
//  1. A marked link never leads anywhere else, except that its node's remover may *bridge* it over marked nodes. That
//     takes a search where it would have come anyway, so the rest of this counts the bridged nodes as still linked.
//     A tower is linked from the bottom up, and marked from the top down.
//  2. A pair is present from the time that its node joins level 0 until the node's own link there is marked.
//  3. A node leaves a level only when it is marked there, by a CAS on an unmarked link that drops a whole run of marked
//     nodes. It never returns to that level.
//  4. Keys rise strictly along each level, except that at level 0 a marked node may lead to its replacement.
//  5. A search steps down only from a node that it has seen unmarked. So, by 1 and 3, every node that it visits was
//     in the list at some time during its pin.
//  6. A node is *rising* until its inserter has stopped linking it. That flag and the mark share a word, so exactly
//     one thread comes second of the inserter and the remover. It unlinks the node from every level, with all the
//     marked nodes just before it, and retires it.
//
// Where operations take effect. An insertion does at its CAS on level 0, and an erasure when it marks level 0. An
// update builds a new node, and one CAS both marks the old node and leads it to the new: so a value of any size changes
// at once, and the key is never absent. An operation that finds its key takes effect when it reads the node's link
// unmarked. One that does not takes effect when the link that passed over the key was last in the list.
//
// Progress. Lock-free. Searches pass over marked nodes, and an update whose way they block drops them in its own CAS.
// A step is repeated only because another thread's CAS or mark has succeeded. Erasure needs no memory. A thread that
// stalls holds back the reuse of memory, and nothing else.
//
// Memory order. Every link that is followed is read by an acquire. It pairs with the release that wrote the
// link, which came after the successor's pair and links were written or acquired; a mark is a read-modify-write, and
// passes that release on. Each mark is itself a release, so whoever sees it also sees the marks above it. The two
// sides of invariant 6 acquire and release each other. No load goes through L1, so a line that is left from a block's
// previous life is never read.
#pragma once

#include <cuda/std/functional>

#include <slabkit/structures/core/basic_map.cuh>
#include <slabkit/structures/skip_list/core.cuh>
#include <slabkit/structures/skip_list/tuning.cuh>

namespace slabkit {

template <class Key, class Value, class Backend = gpu, class Compare = cuda::std::less<Key>, class Tuning = skip_tuning>
using skip_list = map_of<detail::towers::core, Key, Value, Backend, Compare, Tuning>;

template <class Key, class Backend = gpu, class Compare = cuda::std::less<Key>, class Tuning = skip_tuning>
using skip_list_set = set_of<detail::towers::core, Key, Backend, Compare, Tuning>;

template <class Key, class Value, class Backend = gpu, class Compare = cuda::std::less<Key>, class Tuning = skip_tuning>
using skip_list_multimap = multimap_of<detail::towers::core, Key, Value, Backend, Compare, Tuning>;

}  // namespace slabkit
