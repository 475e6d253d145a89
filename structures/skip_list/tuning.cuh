// The numbers that shape a skip list.
#pragma once

#include <cstddef>
#include <cstdint>

namespace slabkit {

/// To change a number, derive from this.
struct skip_tuning {
  /// The height of the tallest tower.
  static constexpr int levels = 20;
  /// The chance, in sixteenths, that a tower grows by a level. The lowest levels do not fit in the cache, so they are
  /// denser: a search then visits fewer of their nodes, and reads more links of each.
  static constexpr int dense_levels = 6;
  static constexpr int dense_chance = 7;
  static constexpr int sparse_chance = 6;
  /// An update remembers where its search left this many levels.
  static constexpr int remembered_levels = 8;
  /// How many nodes a later search passes from such a place before it would rather start from the head, and from the
  /// head before it lets the other lanes go first. Zero is no limit.
  static constexpr std::uint32_t steps_from_trail = 16;
  static constexpr std::uint32_t steps_from_head = 48;
  /// How many times a remover whose search has given up extends its node's link, before it searches again.
  static constexpr int bridging_steps = 16;
  /// A batch is sorted if it has at least `smallest_sorted_batch` keys, and one for every `pairs_a_sorted_key` pairs.
  /// Neighbours in such a batch share most of their search.
  static constexpr std::size_t smallest_sorted_batch = std::size_t{1} << 11;
  static constexpr std::size_t pairs_a_sorted_key = 4;
};

/// For tests: a few dozen keys reach every path.
struct tiny_towers : skip_tuning {
  static constexpr int dense_chance = 8;
  static constexpr int remembered_levels = 2;
  static constexpr std::uint32_t steps_from_trail = 3;
  static constexpr std::uint32_t steps_from_head = 3;
  static constexpr int bridging_steps = 2;
  static constexpr std::size_t smallest_sorted_batch = 12;
};

namespace detail::towers {

struct one_level : skip_tuning {
  static constexpr int levels = 1;
  static constexpr int remembered_levels = 1;
  static constexpr std::uint32_t steps_from_trail = 0;
  static constexpr std::uint32_t steps_from_head = 0;
};

}  // namespace detail::towers
}  // namespace slabkit
