// Bulk calls through Thrust's iterators, on data that is never stored.
#pragma once

#include <cstddef>
#include <cstdint>

#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <slabkit/kernels/primitives/iterators.cuh>
#include <slabkit/tests/conformance/interpreter.cuh>

namespace slabkit::conformance {

template <class T>
struct cyclic {
  SLABKIT_HD T operator()(std::int64_t index) const { return encode<T>(index % generated_cycle); }
};

template <class T>
auto generated() {
  return thrust::make_transform_iterator(thrust::counting_iterator<std::int64_t>(0), cyclic<T>{});
}

struct count_hit {
  std::uint64_t* hits;
  SLABKIT_HD void operator()(std::int64_t index, bool found) const {
    if (found) gpu::fetch_add(&hits[index % generated_cycle], 1, relaxed{});
  }
};

/// Inserts each number below `count` as both key and value.
template <class Map>
std::size_t insert_generated(Map& map, std::int64_t count) {
  const auto keys = generated<typename Map::key_type>();
  if constexpr (kind_of<Map>::is_set)
    return map.insert(keys, keys + count);
  else
    return map.insert(keys, keys + count, generated<typename Map::mapped_type>());
}

/// Asks for the numbers below `generated_cycle` in turn, and counts each one's hits.
template <class Map>
auto count_generated(Map& map, std::int64_t count, std::uint64_t* hits)
    -> decltype(map.contains(std::declval<typename Map::key_type*>(), std::declval<typename Map::key_type*>(),
                             std::declval<bool*>())) {
  const auto keys = generated<typename Map::key_type>();
  map.contains(keys, keys + count, slabkit::detail::tabulate_output_iterator<count_hit>(count_hit{hits}));
}

}  // namespace slabkit::conformance
