// The sizes that blocks come in.
#pragma once

#include <cstddef>
#include <cstdint>

#include <cuda/std/bit>

#include <slabkit/kernels/config.cuh>

namespace slabkit::detail {

/// The powers of two from 16 B to 64 KiB and, from 384 B on, the sizes halfway between them. Smaller halfway sizes
/// could not be naturally aligned, so their ids are unused. Id 0 is no class.
struct size_class {
  static constexpr std::uint32_t smallest_bytes = 16;
  static constexpr std::uint32_t largest_bytes = 64 << 10;
  static constexpr std::uint32_t ids = 26;

  std::uint32_t id = 0;

  /// The smallest class that holds `bytes`, which is from 1 to `largest_bytes`.
  SLABKIT_INLINE static constexpr size_class of(std::uint32_t bytes) {
    const std::uint32_t last = (bytes - 1) | (smallest_bytes - 1);
    const std::uint32_t width = cuda::std::bit_width(last);
    const bool halfway = width > 8 && (last >> (width - 2)) == 2;
    return {(2 * width) - (halfway ? 8 : 7)};
  }

  SLABKIT_INLINE constexpr explicit operator bool() const { return id != 0; }
  SLABKIT_INLINE constexpr bool operator==(size_class other) const { return id == other.id; }

  [[nodiscard]] SLABKIT_INLINE constexpr bool is_halfway() const { return id % 2 == 0; }
  /// The logarithm of `units()`, rounded down.
  [[nodiscard]] SLABKIT_INLINE constexpr int unit_bits() const { return static_cast<int>((id - 1) / 2); }

  /// The size in units of the smallest block.
  [[nodiscard]] SLABKIT_INLINE constexpr std::uint32_t units() const {
    return ((is_halfway() ? 3U : 2U) << ((id + 1) / 2)) / 4;
  }
  [[nodiscard]] SLABKIT_INLINE constexpr std::uint32_t bytes() const { return units() * smallest_bytes; }

  /// `span / units()` for a span of at most a page, without a division.
  [[nodiscard]] SLABKIT_INLINE constexpr std::uint32_t blocks_in(std::uint32_t span) const {
    constexpr std::uint32_t one = 1 << 16;
    return (span * (is_halfway() ? (one * 2 / 3) + 1 : one)) >> ((id + 31) / 2);
  }
};

}  // namespace slabkit::detail
