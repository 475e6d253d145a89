#pragma once

#include <slabkit/structures/slab_map.cuh>

namespace research {

template <class Key, class Value, class Backend, class Compare>
using my_map = slabkit::slab_map<Key, Value, Backend, Compare, slabkit::tiny_slabs>;

}  // namespace research
