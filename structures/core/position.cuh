// Places in an order. A position is a predicate: true for every key before it, and false for the rest.
#pragma once

#include <cstdint>

#include <slabkit/kernels/cell.cuh>

namespace slabkit {

/// Between `key` and the keys below it.
template <class Key, class Compare>
struct just_before {
  Key key;
  Compare compare;
  SLABKIT_INLINE bool operator()(const Key& other) const { return compare(other, key); }
};

/// Between `key` and the keys above it.
template <class Key, class Compare>
struct just_after {
  Key key;
  Compare compare;
  SLABKIT_INLINE bool operator()(const Key& other) const { return !compare(key, other); }
};

struct before_all {
  SLABKIT_INLINE bool operator()(const auto& /*key*/) const { return false; }
};

struct after_all {
  SLABKIT_INLINE bool operator()(const auto& /*key*/) const { return true; }
};

/// A position that starts as `First`, and can then be moved to either side of any key.
template <class First, class Key, class Compare>
class moving_position {
 public:
  SLABKIT_INLINE moving_position(First first, Compare compare) : first_(first), compare_(compare) {}

  SLABKIT_INLINE void move_before(const Key& key) { move(key, side::before); }
  SLABKIT_INLINE void move_after(const Key& key) { move(key, side::after); }

  SLABKIT_INLINE bool operator()(const Key& other) const {
    if (side_ == side::unmoved) return first_(other);
    return side_ == side::before ? compare_(other, key_.value()) : !compare_(key_.value(), other);
  }

 private:
  enum class side : std::uint8_t { unmoved, before, after };

  SLABKIT_INLINE void move(const Key& key, side to) {
    key_ = cell<Key>::of(key);
    side_ = to;
  }

  First first_;
  Compare compare_;
  cell<Key> key_{};
  side side_ = side::unmoved;
};

/// As the upper end of a range: there is none.
struct unbounded_t {};
SLABKIT_CONSTANT unbounded_t unbounded;

}  // namespace slabkit
