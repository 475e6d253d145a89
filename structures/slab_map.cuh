// A concurrent ordered map, set and multimap: sorted slabs under an index of slabs.
//
// Shape. Each level is a list of slabs, linked left to right, whose ranges [low, high) divide the whole key space.
// Leaves hold the pairs. An index entry names a slab of the level below by its low bound. The lists are the truth and
// the index is a guide: a slab may be missing from it for a while, and is then reached from its left neighbour.
//
// Invariants.
//  1. A slab's low bound never changes. A split moves entries only to new slabs on the right. A merge moves them only
//     into the left neighbour, and marks the emptied slab dead for good.
//  2. A slab is written only under the lock in its control word, which is taken by CAS. Unlocking advances the version
//     and sets the count and the link, all in one store.
//  3. A slab dies under its own lock, its left neighbour's and its parent's, and is then in neither. It is retired, an
//     index slab by way of `graveyard.cuh`, so no call that could have seen it outlasts its memory.
//
// Reading. A slab cannot be read in one piece. A reader observes the control word, reads what it needs, and checks that
// the word is unchanged. A writer does the same, and its CAS is the check. A user's comparator is given a key only
// after such a check. The version has 27 bits: a reader would be misled only if it stalled for an exact multiple of
// 2^27 writes to that one slab.
//
// Where operations take effect. An update takes effect at the store that unlocks its leaf; a crew's `update`s in the
// order of their lanes. An operation that changes nothing takes effect when it observes the version that it then finds
// unchanged. A scan is a series of such reads over adjoining ranges.
//
// Progress. Blocking, but only on a running thread. A thread that holds a lock never waits: it only tries further
// locks, and gives all up if one fails; and the allocator is lock-free. Erasure needs no memory.
#pragma once

#include <cuda/std/functional>

#include <slabkit/structures/core/basic_map.cuh>
#include <slabkit/structures/slab_map/core.cuh>
#include <slabkit/structures/slab_map/tuning.cuh>

namespace slabkit {

template <class Key, class Value, class Backend = gpu, class Compare = cuda::std::less<Key>,
          class Tuning = slab_tuning<>>
using slab_map = map_of<detail::slabs::core, Key, Value, Backend, Compare, Tuning>;

template <class Key, class Backend = gpu, class Compare = cuda::std::less<Key>, class Tuning = slab_tuning<>>
using slab_set = set_of<detail::slabs::core, Key, Backend, Compare, Tuning>;

template <class Key, class Value, class Backend = gpu, class Compare = cuda::std::less<Key>,
          class Tuning = slab_tuning<>>
using slab_multimap = multimap_of<detail::slabs::core, Key, Value, Backend, Compare, Tuning>;

}  // namespace slabkit
