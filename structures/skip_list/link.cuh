// A link: one word that names a node's successor on one level.
#pragma once

#include <cstdint>
#include <type_traits>

#include <cuda/std/bit>

#include <slabkit/structures/core/keys.cuh>
#include <slabkit/structures/core/stamped.cuh>

namespace slabkit::detail::towers {

/// A node's distance from the pool's base, in units of 16 bytes.
using handle = std::uint32_t;
inline constexpr handle no_node = 0;

/// A key cut down to fit in a link. It never falls as the key rises, so digests that differ decide a comparison.
using digest = std::uint32_t;
inline constexpr int digest_bits = 29;
inline constexpr digest greatest_digest = (digest{1} << digest_bits) - 1;

/// The leading bits of a number and their place, as in floating point, in `Bits` bits.
template <int Bits>
SLABKIT_INLINE digest leading_bits(std::uint64_t number) {
  constexpr int fraction_bits = Bits - 6;
  const int dropped = cuda::std::bit_width(number >> (fraction_bits + 1));
  return (static_cast<digest>(dropped) << fraction_bits) + static_cast<digest>(number >> dropped);
}

/// Zero for every key of a user's own order.
template <class Compare, class Key>
SLABKIT_INLINE digest digest_of([[maybe_unused]] const Key& key) {
  if constexpr (has_ordinal<Key, Compare>) {
    using number = typename key_form<Key, Compare>::key_type;
    constexpr int bits = 8 * sizeof(number);
    const std::uint64_t rank = ordinal<Key, Compare>::of(key);
    if constexpr (bits < 64 || std::is_floating_point_v<number>) {
      return static_cast<digest>(rank >> (bits > digest_bits ? bits - digest_bits : 0));
    } else if constexpr (std::is_unsigned_v<number>) {
      return leading_bits<digest_bits>(rank);  // Most 64-bit integers in use have no high bits to tell them apart.
    } else {
      constexpr std::uint64_t zero = std::uint64_t{1} << 63;
      constexpr digest middle = greatest_digest / 2;
      return rank < zero ? middle - leading_bits<digest_bits - 1>(zero - 1 - rank)
                         : middle + 1 + leading_bits<digest_bits - 1>(rank - zero);
    }
  } else {
    return 0;
  }
}

/// The successor and its digest, with three flags that describe the link's owner. All zeros is the end of a level.
struct link {
  static constexpr std::uint64_t mark = 1;    ///< The owner is leaving this level.
  static constexpr std::uint64_t top = 2;     ///< This is the owner's highest link.
  static constexpr std::uint64_t rising = 4;  ///< At level 0: the owner's inserter may still link it higher up.
  static constexpr std::uint64_t flags = mark | top | rising;

  std::uint64_t word;

  SLABKIT_INLINE static link to(handle node, digest summary) { return {(std::uint64_t{node} << 32) | (summary << 3)}; }

  [[nodiscard]] SLABKIT_INLINE handle successor() const { return static_cast<handle>(word >> 32); }
  [[nodiscard]] SLABKIT_INLINE digest successor_digest() const { return static_cast<digest>(word) >> 3; }
  [[nodiscard]] SLABKIT_INLINE bool is_marked() const { return (word & mark) != 0; }
  [[nodiscard]] SLABKIT_INLINE bool is_top() const { return (word & top) != 0; }
  [[nodiscard]] SLABKIT_INLINE bool is_rising() const { return (word & rising) != 0; }

  /// These flags, and the successor of `other`.
  [[nodiscard]] SLABKIT_INLINE link redirected(link other) const { return {(word & flags) | (other.word & ~flags)}; }
  [[nodiscard]] SLABKIT_INLINE link marked() const { return {word | mark}; }
};

}  // namespace slabkit::detail::towers
