// What `ring_bank::statistics` gives for a window.
#pragma once

#include <cstdint>

#include <cuda/std/limits>

#include <slabkit/kernels/moments/sums.cuh>

namespace slabkit {

/// The minimum and the maximum pass over NaNs. With no other samples, they are the highest and the lowest `T`, which
/// for floating-point types are the infinities.
template <class T>
struct window_statistics : row_moments {
  T minimum;
  T maximum;
};

namespace detail {

template <class T>
struct window_sums {
  using limits = cuda::std::numeric_limits<T>;

  moment_sums moments;
  T minimum = limits::has_infinity ? limits::infinity() : limits::max();
  T maximum = limits::has_infinity ? static_cast<T>(-limits::infinity()) : limits::lowest();

  SLABKIT_INLINE void add(T sample, T first) {
    moments.add(sample, first);
    widen(sample, sample);
  }

  SLABKIT_INLINE void merge(const window_sums& other) {
    moments.merge(other.moments);
    widen(other.minimum, other.maximum);
  }

  SLABKIT_INLINE void widen(T low, T high) {
    if (low < minimum) minimum = low;
    if (high > maximum) maximum = high;
  }

  [[nodiscard]] SLABKIT_INLINE window_statistics<T> finish(std::uint64_t count) const {
    return {moments.finish(count), minimum, maximum};
  }
};

}  // namespace detail
}  // namespace slabkit
