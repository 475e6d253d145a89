// How a multimap is kept in a map: each pair's key is stamped with a number that no other pair has had.
//
// Equal keys then lie in the order of their stamps, and a key with many values is no different from a run of
// ascending keys.
#pragma once

#include <cstdint>

#include <slabkit/structures/core/keys.cuh>

namespace slabkit {

template <class Key>
struct stamped {
  Key key;
  std::uint32_t stamp_high;  // In halves, so that a 32-bit key takes 12 bytes and not 16.
  std::uint32_t stamp_low;

  SLABKIT_INLINE static stamped of(const Key& key, std::uint64_t stamp) {
    return {key, static_cast<std::uint32_t>(stamp >> 32), static_cast<std::uint32_t>(stamp)};
  }
  [[nodiscard]] SLABKIT_INLINE std::uint64_t stamp() const { return (std::uint64_t{stamp_high} << 32) | stamp_low; }
};

template <class Compare>
struct stamped_order {
  Compare by_key;

  template <class Key>
  SLABKIT_INLINE bool operator()(const stamped<Key>& a, const stamped<Key>& b) const {
    return by_key(a.key, b.key) || (!by_key(b.key, a.key) && a.stamp() < b.stamp());
  }
};

template <class Key, class Compare>
  requires has_ordinal<Key, Compare>
struct ordinal<stamped<Key>, stamped_order<Compare>> {
  SLABKIT_INLINE static std::uint64_t of(const stamped<Key>& stored) { return ordinal<Key, Compare>::of(stored.key); }
};

/// How the keys that a core stores relate to those that its user sees.
template <class Stored, class Order>
struct key_form {
  static constexpr bool is_multi = false;
  using key_type = Stored;
  using key_compare = Order;
  SLABKIT_INLINE static key_type user_key(const Stored& stored) { return stored; }
  SLABKIT_INLINE static key_compare user_order(const Order& order) { return order; }
  SLABKIT_INLINE static Stored lowest(const key_type& key) { return key; }
  SLABKIT_INLINE static Stored highest(const key_type& key) { return key; }
};

template <class Key, class Compare>
struct key_form<stamped<Key>, stamped_order<Compare>> {
  static constexpr bool is_multi = true;
  using key_type = Key;
  using key_compare = Compare;
  SLABKIT_INLINE static Key user_key(const stamped<Key>& stored) { return stored.key; }
  SLABKIT_INLINE static Compare user_order(const stamped_order<Compare>& order) { return order.by_key; }
  SLABKIT_INLINE static stamped<Key> lowest(const Key& key) { return stamped<Key>::of(key, 0); }
  SLABKIT_INLINE static stamped<Key> highest(const Key& key) { return stamped<Key>::of(key, ~std::uint64_t{0}); }
};

}  // namespace slabkit
