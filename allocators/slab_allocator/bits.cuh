// Choosing among the bits of a word.
#pragma once

#include <cstdint>

#include <cuda/std/bit>

#include <slabkit/kernels/config.cuh>

namespace slabkit::detail {

template <class T>
SLABKIT_INLINE T least(T one, T other) {
  return one < other ? one : other;
}

template <class T>
SLABKIT_INLINE T greatest(T one, T other) {
  return one < other ? other : one;
}

/// Rounded down. `number` is not zero.
SLABKIT_INLINE int log2_of(std::uint32_t number) { return 31 - cuda::std::countl_zero(number); }

/// Or zero.
SLABKIT_INLINE std::uint32_t highest_bit(std::uint32_t bits) { return bits == 0 ? 0 : 1U << log2_of(bits); }

/// The lowest `count` bits, or all 32.
SLABKIT_INLINE std::uint32_t low_bits(std::uint32_t count) { return count < 32 ? ~(~0U << count) : ~0U; }

/// The lowest stretch of adjacent set bits.
SLABKIT_INLINE std::uint32_t first_stretch(std::uint32_t bits) { return bits & ~(bits + (bits & (0U - bits))); }

/// Up to `count` adjacent set bits, from `start` on if there are any.
SLABKIT_INLINE std::uint32_t stretch_near(std::uint32_t bits, std::uint32_t start, std::uint32_t count) {
  const std::uint32_t ahead = bits & (~0U << start);
  const std::uint32_t stretch = first_stretch(ahead != 0 ? ahead : bits);
  return stretch & (low_bits(count) * (stretch & (0U - stretch)));
}

/// The first set bit at or after `start`, wrapping round. There must be one.
SLABKIT_INLINE std::uint32_t next_bit(std::uint32_t bits, std::uint32_t start) {
  const std::uint32_t ahead = bits & (~0U << start);
  return cuda::std::countr_zero(ahead != 0 ? ahead : bits);
}

/// One of the set bits, each as likely as the others. There must be one.
SLABKIT_INLINE std::uint32_t any_bit(std::uint64_t bits, std::uint32_t random) {
  const int rank = static_cast<int>(((random & 0xFFFFU) * cuda::std::popcount(bits)) >> 16);
  std::uint32_t position = 0;
  SLABKIT_ROLLED
  for (std::uint32_t width = 32; width != 0; width /= 2) {
    if (cuda::std::popcount(bits >> (position + width)) > rank) position += width;
  }
  return position;
}

/// The next of a sequence of numbers that look random.
SLABKIT_INLINE std::uint32_t scramble(std::uint32_t number) {
  number = (number * 0x2C1B3C6DU) + 0x9E3779B9U;
  number = (number ^ (number >> 15)) * 0x297A2D39U;
  return number ^ (number >> 16);
}

}  // namespace slabkit::detail
