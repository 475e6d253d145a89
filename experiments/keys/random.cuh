// Randomness as pure functions of an index, so that any thread of any backend draws the same numbers.
#pragma once

#include <cstdint>

#include <cuda/std/bit>
#include <cuda/std/cmath>

#include <slabkit/kernels/config.cuh>

namespace slabkit::experiments {

/// The `index`th number of the SplitMix64 sequence that starts at `seed`.
SLABKIT_INLINE std::uint64_t random_bits(std::uint64_t seed, std::uint64_t index) {
  std::uint64_t bits = seed + ((index + 1) * 0x9e3779b97f4a7c15);
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

/// Uniform in [0, 1).
SLABKIT_INLINE double random_share(std::uint64_t seed, std::uint64_t index) {
  return static_cast<double>(random_bits(seed, index) >> 11) * 0x1p-53;
}

/// A random one-to-one map of the numbers of `bits` bits, from 1 to 64.
SLABKIT_INLINE std::uint64_t scramble(std::uint64_t number, int bits, std::uint64_t seed) {
  const std::uint64_t mask = ~std::uint64_t{0} >> (64 - bits);
  for (std::uint64_t round = 0; round < 4; ++round) {
    number = ((number + random_bits(seed, round)) * 0xd6e8feb86659fd93) & mask;
    number ^= number >> ((bits + 1) / 2);
  }
  return number;
}

/// Where a random permutation of the numbers below `size` sends `index`.
SLABKIT_INLINE std::uint64_t permute(std::uint64_t index, std::uint64_t size, std::uint64_t seed) {
  const auto bits = static_cast<int>(cuda::std::bit_width((size - 1) | 1));
  index = scramble(index, bits, seed);
  while (index >= size) index = scramble(index, bits, seed);
  return index;
}

/// Draws a rank below `size` with a chance proportional to 1 / (rank + 1)^exponent, by rejection-inversion (Hörmann
/// and Derflinger, 1996): invert the area under the continuous curve, and keep the draws that fall under the steps.
class zipf {
 public:
  SLABKIT_INLINE zipf(std::uint64_t size, double exponent)
      : size_(static_cast<double>(size)), exponent_(exponent), first_(area_to(1.5) - 1), last_(area_to(size_ + 0.5)) {}

  SLABKIT_INLINE std::uint64_t operator()(std::uint64_t seed) const {
    for (std::uint64_t attempt = 0;; ++attempt) {
      const double area = first_ + (random_share(seed, attempt) * (last_ - first_));
      const double rank = cuda::std::fmin(cuda::std::fmax(cuda::std::round(end_of(area)), 1.0), size_);
      if (rank == 1 || area >= area_to(rank + 0.5) - cuda::std::pow(rank, -exponent_)) {
        return static_cast<std::uint64_t>(rank) - 1;
      }
    }
  }

 private:
  [[nodiscard]] SLABKIT_INLINE double area_to(double x) const {
    const double power = 1 - exponent_;
    return power == 0 ? cuda::std::log(x) : cuda::std::expm1(power * cuda::std::log(x)) / power;
  }

  [[nodiscard]] SLABKIT_INLINE double end_of(double area) const {
    const double power = 1 - exponent_;
    return cuda::std::exp(power == 0 ? area : cuda::std::log1p(power * area) / power);
  }

  double size_;
  double exponent_;
  double first_;
  double last_;
};

}  // namespace slabkit::experiments
