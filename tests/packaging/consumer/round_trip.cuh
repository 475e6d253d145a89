// The least that a user does with a map.
#pragma once

#include <cstddef>
#include <vector>

#include <slabkit/structures/slab_map.cuh>

namespace consumer {

/// Whether a map gives back the squares that a kernel put in it.
inline bool round_trip() {
  using Backend = SLABKIT_BACKEND;
  constexpr std::size_t count = 1000;
  slabkit::slab_map<std::size_t, std::size_t, Backend> map;
  slabkit::buffer<bool, Backend> right(count);
  const auto ref = map.ref();
  bool* const verdicts = right.data();
  Backend::launch(count, [=] SLABKIT_HD(std::size_t i) {
    verdicts[i] = ref.insert(i, i * i) == slabkit::status::inserted && ref.find(i) == i * i;
  });
  return right.to_vector() == std::vector<bool>(count, true);
}

}  // namespace consumer
