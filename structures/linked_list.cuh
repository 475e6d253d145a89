// A lock-free sorted list. It is the bottom level of the skip list with nothing above it, and `skip_list.cuh` states
// the protocol. An operation walks from the head, so it suits up to a few thousand pairs.
#pragma once

#include <cuda/std/functional>

#include <slabkit/structures/core/basic_map.cuh>
#include <slabkit/structures/skip_list/core.cuh>
#include <slabkit/structures/skip_list/tuning.cuh>

namespace slabkit {

template <class Key, class Value, class Backend = gpu, class Compare = cuda::std::less<Key>>
using linked_list = map_of<detail::towers::core, Key, Value, Backend, Compare, detail::towers::one_level>;

}  // namespace slabkit
