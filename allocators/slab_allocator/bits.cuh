// Choosing among the set bits of a word.
#pragma once

#include <concepts>
#include <cstdint>

#include <cuda/std/bit>

#include <slabkit/kernels/config.cuh>

namespace slabkit::detail {

template <class T>
SLABKIT_INLINE T least(T one, T other) {
  return one < other ? one : other;
}

/// The position of the set bit that has `rank` set bits below it. There must be one.
SLABKIT_INLINE std::uint32_t nth_bit(std::uint32_t bits, std::uint32_t rank) {
  const std::uint32_t lowest = bits & (0U - bits);
  if (((bits + lowest) & bits) == 0) return cuda::std::popcount(lowest - 1) + rank;  // The bits are adjacent.
  std::uint32_t position = 0;
  SLABKIT_UNROLL
  for (std::uint32_t width = 16; width != 0; width /= 2) {
    const std::uint32_t below = cuda::std::popcount(bits & ((1U << (position + width)) - 1));
    if (below <= rank) position += width;
  }
  return position;
}

/// The lowest `count` set bits, or all if there are fewer.
SLABKIT_INLINE std::uint32_t lowest_bits(std::uint32_t bits, std::uint32_t count) {
  if (count >= static_cast<std::uint32_t>(cuda::std::popcount(bits))) return bits;
  return bits & ((1U << nth_bit(bits, count)) - 1);
}

/// The first set bit at or after `start`, wrapping round. There must be one.
SLABKIT_INLINE std::uint32_t next_bit(std::uint64_t bits, std::uint32_t start) {
  return (start + cuda::std::countr_zero(cuda::std::rotr(bits, static_cast<int>(start % 64)))) % 64;
}

/// One of the set bits, each as likely as the others. There must be one.
SLABKIT_INLINE std::uint32_t any_bit(std::uint64_t bits, std::uint32_t random) {
  const auto low = static_cast<std::uint32_t>(bits);
  const std::uint32_t in_low = cuda::std::popcount(low);
  const std::uint32_t rank = ((random & 0xFFFFU) * cuda::std::popcount(bits)) >> 16;
  const bool high = rank >= in_low;
  return nth_bit(high ? static_cast<std::uint32_t>(bits >> 32) : low, high ? rank - in_low : rank) + (high ? 32 : 0);
}

/// The next of a sequence of numbers that look random.
SLABKIT_INLINE std::uint32_t scramble(std::uint32_t number) {
  number = (number ^ (number >> 15)) * 0x2C1B3C6DU + 0x9E3779B9U;
  number = (number ^ (number >> 13)) * 0x297A2D39U;
  return number ^ (number >> 16);
}

}  // namespace slabkit::detail
