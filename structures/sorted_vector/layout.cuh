// A sorted vector's arrays, and the search over them.
#pragma once

#include <cstddef>
#include <cstdint>

#include <cuda/std/bit>
#include <cuda/std/optional>
#include <cuda/std/utility>

#include <slabkit/structures/core/ledger.cuh>
#include <slabkit/structures/core/position.cuh>
#include <slabkit/structures/core/queries.cuh>

namespace slabkit::detail::sorted {

/// One copy of the pairs. Level 0 is the keys, and each further level is every `fanout`th key of the one below, so
/// that a search reads one line a level, and all but the last are small enough to stay in cache.
template <class Key, class Value>
struct side {
  static constexpr int fanout_bits = sizeof(Key) <= 4 ? 5 : 4;
  static constexpr std::uint32_t fanout = 1U << fanout_bits;
  static constexpr int max_levels = 12;

  Key* levels[max_levels];
  Value* values;

  /// The top level has at most `fanout` keys.
  SLABKIT_INLINE static int level_count(std::uint64_t size) {
    return ceil_div(static_cast<int>(cuda::std::bit_width((size - 1) | 1)), fanout_bits);
  }
  /// For a `size` above zero.
  SLABKIT_INLINE static std::uint64_t length(int level, std::uint64_t size) {
    return ((size - 1) >> (level * fanout_bits)) + 1;
  }

  /// Calls `visit(copy)` for each place above level 0 that repeats the key of rank `rank`.
  template <class Visit>
  SLABKIT_INLINE void for_each_copy(std::uint64_t rank, int level_count, Visit visit) const {
    for (int level = 1; rank % fanout == 0 && level < level_count; ++level) {
      rank /= fanout;
      visit(levels[level][rank]);
    }
  }
};

/// It lives in the backend's memory, so that a captured graph sees each replay's size, side and arrays.
template <class Key, class Value>
struct state {
  side<Key, Value> sides[2];
  std::uint64_t capacity;
  std::uint64_t size;
  std::uint32_t current;
  ledger books;  ///< Only its losses are used.
};

/// The current side, as a source of `queries`.
template <class Key, class Value, class Compare>
class reader {
  using side_type = side<Key, Value>;

 public:
  using key_type = Key;
  using mapped_type = Value;
  using key_compare = Compare;

  SLABKIT_INLINE reader(const state<Key, Value>& whole, Compare compare)
      : side_(&whole.sides[whole.current]), size_(whole.size), compare_(compare) {}

  [[nodiscard]] SLABKIT_INLINE std::uint64_t size() const { return size_; }
  [[nodiscard]] SLABKIT_INLINE const Key& key(std::uint64_t rank) const { return side_->levels[0][rank]; }
  [[nodiscard]] SLABKIT_INLINE Value& value(std::uint64_t rank) const { return side_->values[rank]; }

  /// The number of keys before a position.
  template <class Position>
  [[nodiscard]] SLABKIT_INLINE std::uint64_t rank_of(const Position& before) const {
    if (size_ == 0 || !before(key(0))) return 0;
    std::uint64_t last = 0;  // The last key of this level that is known to be before the position.
    for (int level = side_type::level_count(size_) - 1; level >= 0; --level) {
      last *= side_type::fanout;
      last += last_in_node(side_->levels[level] + last, side_type::length(level, size_) - last, before);
    }
    return last + 1;
  }

  struct place {
    std::uint64_t rank;  ///< Where the key is, or would be.
    bool is_present;
  };

  [[nodiscard]] SLABKIT_INLINE place locate(const Key& wanted) const {
    const std::uint64_t end = rank_of(just_after<Key, Compare>{wanted, compare_});
    const bool is_present = end != 0 && !compare_(key(end - 1), wanted);
    return {is_present ? end - 1 : end, is_present};
  }

  [[nodiscard]] SLABKIT_INLINE cuda::std::optional<Value> find(const Key& wanted) const {
    const place at = locate(wanted);
    return at.is_present ? cuda::std::optional<Value>(value(at.rank)) : cuda::std::nullopt;
  }

  template <class Position, class Reader>
  SLABKIT_INLINE void scan(const Position& from, Reader read) const {
    const Key* keys = side_->levels[0];
    const Value* values = side_->values;
    std::uint64_t rank = rank_of(from);
    while (rank < size_ && read(keys[rank], values[rank])) ++rank;
  }

  template <class Position>
  [[nodiscard]] SLABKIT_INLINE cuda::std::optional<cuda::std::pair<Key, Value>> last_before(const Position& at) const {
    const std::uint64_t rank = rank_of(at);
    if (rank == 0) return {};
    return cuda::std::pair<Key, Value>{key(rank - 1), value(rank - 1)};
  }

  template <class From, class Until>
  [[nodiscard]] SLABKIT_INLINE std::size_t count(const From& from, const Until& until) const {
    const std::uint64_t first = rank_of(from);
    const std::uint64_t end = rank_of(until);
    return end > first ? end - first : 0;
  }

  /// Whether the key of this rank is above the one before, and the levels repeat it rightly.
  [[nodiscard]] SLABKIT_INLINE bool is_in_place(std::uint64_t rank) const {
    const Key& mine = key(rank);
    bool holds = is_valid_key(mine) && (rank == 0 || compare_(key(rank - 1), mine));
    side_->for_each_copy(rank, side_type::level_count(size_),
                         [&](const Key& copy) { holds = holds && !compare_(copy, mine) && !compare_(mine, copy); });
    return holds;
  }

 private:
  /// The node's first key is before the position, and its level has `remaining` keys from there on.
  template <class Position>
  SLABKIT_INLINE static std::uint32_t last_in_node(const Key* node, std::uint64_t remaining, const Position& before) {
    const auto length = remaining < side_type::fanout ? static_cast<std::uint32_t>(remaining) : side_type::fanout;
    std::uint32_t last = 0;
    SLABKIT_UNROLL
    for (std::uint32_t step = side_type::fanout / 2; step != 0; step /= 2) {
      const std::uint32_t probe = last + step < length ? last + step : length - 1;
      last = before(node[probe]) ? probe : last;
    }
    return last;
  }

  const side_type* side_;
  std::uint64_t size_;
  Compare compare_;
};

/// What kernels hold.
template <class Key, class Value, class Backend, class Compare>
struct view {
  using backend_type = Backend;
  using key_type = Key;
  using reader_type = reader<Key, Value, Compare>;

  state<Key, Value>* whole;
  Compare compare;

  [[nodiscard]] SLABKIT_INLINE reader_type pairs() const { return {*whole, compare}; }

  template <class Lanes, class Ask>
  SLABKIT_INLINE void read(Lanes /*lanes*/, Ask ask) const {
    ask(queries<reader_type>(pairs(), compare));
  }
};

}  // namespace slabkit::detail::sorted
