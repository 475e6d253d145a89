// What the primitives know about a comparator.
#pragma once

#include <functional>
#include <type_traits>

#include <cuda/std/functional>

#include <slabkit/kernels/config.cuh>

namespace slabkit {

template <class Compare, class Key>
concept ascending = std::is_same_v<Compare, cuda::std::less<Key>> || std::is_same_v<Compare, cuda::std::less<>> ||
                    std::is_same_v<Compare, std::less<Key>> || std::is_same_v<Compare, std::less<>>;

namespace detail {

/// Extends an order to NaN, which it puts last: a comparison sort needs a strict weak order on all that it is given.
template <class Key, class Compare>
struct nan_last {
  Compare compare;

  SLABKIT_INLINE bool operator()(const Key& left, const Key& right) const {
    if constexpr (std::is_floating_point_v<Key>) {
      if (left != left || right != right) return left == left;  // NOLINT(misc-redundant-expression)
    }
    return compare(left, right);
  }
};

}  // namespace detail
}  // namespace slabkit
