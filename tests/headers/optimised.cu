// Some of GCC's warnings come only from its optimiser, which the other tests hardly use.
#include <cstddef>

#include <slabkit/structures/slab_map.cuh>

std::size_t insert_and_erase(slabkit::slab_map<unsigned, unsigned, SLABKIT_BACKEND>& map, const unsigned* keys,
                             std::size_t count) {
  return map.insert(keys, keys + count, keys) + map.erase(keys, keys + count);
}
