// What may be a key or a value, and what the library knows about an order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <type_traits>

#include <cuda/std/bit>
#include <cuda/std/functional>

#include <slabkit/kernels/config.cuh>
#include <slabkit/kernels/primitives/order.cuh>

namespace slabkit {

inline constexpr std::size_t max_element_bytes = 32;

/// Instantiated for the sake of its messages.
template <class Key, class Value>
constexpr bool require_storable() {
  static_assert(std::is_trivially_copyable_v<Key>, "slabkit: a key must be trivially copyable");
  static_assert(std::is_trivially_copyable_v<Value>, "slabkit: a value must be trivially copyable");
  static_assert(sizeof(Key) <= max_element_bytes, "slabkit: a key has at most 32 bytes");
  static_assert(sizeof(Value) <= max_element_bytes, "slabkit: a value has at most 32 bytes; store an index instead");
  return true;
}

/// The mapped type of a set's core.
struct no_value {};

/// NaN has no place in an order. No structure holds it, so queries for it find nothing.
template <class Key>
SLABKIT_INLINE bool is_valid_key([[maybe_unused]] const Key& key) {
  if constexpr (std::is_floating_point_v<Key>)
    return key == key;  // NOLINT(misc-redundant-expression)
  else
    return true;
}

/// An update was given NaN keys. It skipped those, and applied the rest.
class invalid_key : public std::invalid_argument {
 public:
  explicit invalid_key(std::size_t count)
      : std::invalid_argument("slabkit: " + std::to_string(count) + " keys were NaN, and were not stored"),
        count_(count) {}

  [[nodiscard]] std::size_t count() const noexcept { return count_; }

 private:
  std::size_t count_;
};

/// Specialized, with a static `of(key)`, for orders that the library supplies: an unsigned number that never falls as
/// the key rises. Such an order runs no user code, so it may be applied to a torn key.
template <class Key, class Compare>
struct ordinal {};

template <class Key, ascending<Key> Compare>
  requires(std::is_arithmetic_v<Key> && sizeof(Key) <= 8)
struct ordinal<Key, Compare> {
  SLABKIT_INLINE static std::uint64_t of(Key key) {
    constexpr std::uint64_t sign = std::uint64_t{1} << ((8 * sizeof(Key)) - 1);
    constexpr std::uint64_t all = sign | (sign - 1);
    if constexpr (std::is_floating_point_v<Key>) {
      using bits_type = std::conditional_t<sizeof(Key) == 4, std::uint32_t, std::uint64_t>;
      const std::uint64_t bits = cuda::std::bit_cast<bits_type>(key);
      return (bits & sign) != 0 ? (all - bits) + 1 : bits | sign;  // Both zeros give `sign`.
    } else {
      return (static_cast<std::uint64_t>(key) & all) ^ (std::is_signed_v<Key> ? sign : 0);
    }
  }
};

template <class Key, class Compare>
concept has_ordinal = requires(Key key) { ordinal<Key, Compare>::of(key); };

}  // namespace slabkit
