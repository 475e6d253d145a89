// The 32 bytes that a vector has before it has any items. `paged_vector.cuh` says how they are used.
#pragma once

#include <cstddef>
#include <cstdint>

#include <slabkit/kernels/config.cuh>

namespace slabkit::detail {

/// All zero for an empty vector.
struct alignas(32) vector_header {
  std::uint64_t door;
  std::uint64_t supply;
  std::uint64_t verdict;  ///< While the door is closed: one more than the number of tickets honoured, once known.
  std::uint64_t doomed;   ///< The tickets past the verdict whose holders have yet to see it.
};

/// The tickets given out, the spine's place in the pool, and whether the vector is closed. They share a word so that
/// one atomic gives a push all three.
struct door_word {
  static constexpr int ticket_bits = 34;
  static constexpr std::uint64_t ticket_mask = (std::uint64_t{1} << ticket_bits) - 1;
  static constexpr std::uint64_t closed_bit = std::uint64_t{1} << 63;
  static constexpr std::size_t spine_alignment = 128;
  /// Leaves room for the void tickets of far more threads than can run at once.
  static constexpr std::uint64_t max_size = ticket_mask - (std::uint64_t{1} << 26);

  std::uint64_t bits;

  SLABKIT_INLINE static std::uint64_t spine_bits(std::size_t offset) { return offset / spine_alignment << ticket_bits; }

  [[nodiscard]] SLABKIT_INLINE std::uint64_t tickets() const { return bits & ticket_mask; }
  [[nodiscard]] SLABKIT_INLINE bool closed() const { return (bits & closed_bit) != 0; }
  /// In bytes from the pool's base, or 0 if there is no spine.
  [[nodiscard]] SLABKIT_INLINE std::size_t spine() const {
    return ((bits & ~closed_bit) >> ticket_bits) * spine_alignment;
  }
  [[nodiscard]] SLABKIT_INLINE door_word open_at(std::uint64_t size) const { return {spine_bits(spine()) | size}; }
};

/// How many blocks have been supplied, and how many pages' suppliers have reported, whether or not they succeeded.
struct supply_word {
  static constexpr std::uint64_t one_block = 1;
  static constexpr std::uint64_t one_report = std::uint64_t{1} << 32;

  std::uint64_t bits;

  SLABKIT_INLINE static supply_word of(std::uint32_t blocks, std::uint32_t reports) {
    return {(blocks * one_block) + (reports * one_report)};
  }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t blocks() const { return static_cast<std::uint32_t>(bits); }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t reports() const { return static_cast<std::uint32_t>(bits >> 32); }
};

}  // namespace slabkit::detail
