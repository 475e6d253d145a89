// The key types that experiments run with, and their keys, numbered from zero.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include <slabkit/experiments/keys/key_order.hpp>
#include <slabkit/experiments/keys/random.cuh>

namespace slabkit::experiments {

using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i32 = std::int32_t;
using i64 = std::int64_t;
using f32 = float;
using f64 = double;

/// A key that only its comparator can order.
struct wide {
  u64 major;
  u64 minor;

  SLABKIT_INLINE bool operator<(const wide& other) const {
    return major != other.major ? major < other.major : minor < other.minor;
  }
  SLABKIT_INLINE bool operator==(const wide& other) const { return major == other.major && minor == other.minor; }
};

template <class Key>
using value_for = std::conditional_t<sizeof(Key) == 4, u32, u64>;

/// Experiments use 2^key_bits evenly spaced keys of a type.
template <class Key>
inline constexpr int key_bits =
    std::is_floating_point_v<Key> ? std::numeric_limits<Key>::digits : 8 * static_cast<int>(sizeof(value_for<Key>));

/// The `rank`th smallest of them.
template <class Key>
SLABKIT_INLINE Key key_of_rank(u64 rank) {
  if constexpr (std::is_same_v<Key, wide>) {
    return {.major = rank >> 48, .minor = rank << 16};
  } else if constexpr (std::is_signed_v<Key>) {
    return static_cast<Key>(static_cast<i64>(rank - (u64{1} << (key_bits<Key> - 1))));
  } else {
    return static_cast<Key>(rank);
  }
}

/// Gives each id below `size` a key of its own.
template <class Key>
struct key_space {
  static constexpr int cluster_bits = 12;

  key_order order;
  u64 size;
  u64 seed;
  const Key* own = nullptr;  ///< If not null, `size` distinct ascending keys to use, in the backend's memory.

  SLABKIT_INLINE Key operator()(u64 id) const {
    if (order == key_order::ascending) return nth(id);
    if (order == key_order::descending) return nth(size - 1 - id);
    if (own != nullptr) return own[permute(id, size, seed)];
    if (order == key_order::uniform) return key_of_rank<Key>(scramble(id, key_bits<Key>, seed));
    const u64 place = permute(id, size, seed);
    const u64 cluster = scramble(place >> cluster_bits, key_bits<Key> - cluster_bits, seed);
    return key_of_rank<Key>((cluster << cluster_bits) | (place % (u64{1} << cluster_bits)));
  }

 private:
  [[nodiscard]] SLABKIT_INLINE Key nth(u64 rank) const { return own != nullptr ? own[rank] : key_of_rank<Key>(rank); }
};

}  // namespace slabkit::experiments
