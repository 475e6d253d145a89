// The numbers that shape a slab map.
#pragma once

#include <cstddef>
#include <cstdint>

namespace slabkit {

/// `Slots` is the most entries that a slab holds, from 4 to 30. Zero takes the smallest block with room for twelve,
/// and fills it: 14 pairs in 128 bytes when keys and values are 32-bit. To change another number, derive from this.
template <int Slots = 0>
struct slab_tuning {
  static constexpr int slots = Slots;
  /// The height of the tallest tree. Past it the map stays right, but its top level becomes a list.
  static constexpr int levels = 12;
  /// On the way down, an index slab's keys are read all at once if they take no more than this, and else bisected.
  static constexpr std::size_t route_bytes = 64;
  static constexpr std::size_t pairs_a_shortcut = 32;
  static constexpr std::size_t fewest_shortcuts = 128;
  /// The shortcuts to each further level are fewer by this many bits.
  static constexpr int shortcut_thinning = 5;
  /// Dead index slabs that a large map keeps, so that its shortcuts stay good.
  static constexpr std::uint32_t plots = 8192;
  static constexpr std::size_t fewest_shortcuts_with_plots = std::size_t{1} << 14;
  /// A batch is sorted if it has at least `smallest_sorted_batch` keys, and one for every `pairs_a_sorted_key` pairs.
  static constexpr std::size_t smallest_sorted_batch = std::size_t{1} << 14;
  static constexpr std::size_t pairs_a_sorted_key = 2;
  /// So is a smaller one that dwarfs the map, whose keys would otherwise all want the same few slabs.
  static constexpr std::size_t smallest_crowding_batch = 256;
  static constexpr std::size_t keys_a_crowded_pair = 16;
};

/// For tests: a few dozen keys reach every path.
struct tiny_slabs : slab_tuning<4> {
  static constexpr int levels = 16;
  static constexpr std::size_t pairs_a_shortcut = 2;
  static constexpr std::size_t fewest_shortcuts = 4;
  static constexpr int shortcut_thinning = 2;
  static constexpr std::uint32_t plots = 2;
  static constexpr std::size_t fewest_shortcuts_with_plots = 16;
  static constexpr std::size_t smallest_sorted_batch = 12;
};

}  // namespace slabkit
