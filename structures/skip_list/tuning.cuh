// The numbers that shape a skip list.
#pragma once

#include <cstddef>

namespace slabkit {

/// To change a number, derive from this.
struct skip_tuning {
  /// The height of the tallest tower.
  static constexpr int levels = 20;
  /// The chance, in sixteenths, that a tower grows by a level. The lowest levels do not fit in the cache, so they are
  /// denser: a search then visits fewer of their nodes, and reads more links of each.
  static constexpr int dense_levels = 6;
  static constexpr int dense_chance = 7;
  static constexpr int sparse_chance = 4;
  /// An update remembers where its search left this many levels, and looks this many nodes on from such a place
  /// before it would rather start again from the head.
  static constexpr int remembered_levels = 8;
  static constexpr int patience = 16;
  /// Neighbours in a sorted batch share most of their search. A batch is sorted if it is large, or if it is not small
  /// and has a key for every `pairs_a_sorted_key` pairs.
  static constexpr std::size_t large_batch = std::size_t{1} << 18;
  static constexpr std::size_t small_batch = std::size_t{1} << 11;
  static constexpr std::size_t pairs_a_sorted_key = 2;
};

/// For tests: a few dozen keys reach every path.
struct tiny_towers : skip_tuning {
  static constexpr int dense_chance = 8;
  static constexpr int remembered_levels = 2;
  static constexpr int patience = 3;
  static constexpr std::size_t small_batch = 12;
};

namespace detail::towers {

struct one_level : skip_tuning {
  static constexpr int levels = 1;
  static constexpr int remembered_levels = 1;
};

}  // namespace detail::towers
}  // namespace slabkit
