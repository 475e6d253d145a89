// Where a list's nodes are, what is in them, and how tall they grow.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <slabkit/kernels/cell.cuh>
#include <slabkit/structures/core/context.cuh>
#include <slabkit/structures/skip_list/in_step.cuh>
#include <slabkit/structures/skip_list/link.cuh>

namespace slabkit::detail::towers {

struct tower {
  handle node = no_node;
  int height = 0;
  bool seen_whole = false;  ///< Whether this pin has seen it linked and unmarked on every level.

  SLABKIT_INLINE explicit operator bool() const { return node != no_node; }

  /// The flags that a link starts with.
  [[nodiscard]] SLABKIT_INLINE link blank(int level) const {
    return {level == height - 1 ? link::top : level == 0 ? link::rising : 0};
  }
};

/// A link, and the one below it if one access reads both.
struct link_pair {
  link own;
  link lower;
  bool has_lower;
};

/// A node is a key, a value unless the list is a set, and its links from the bottom up.
template <class Key, class Value, class Backend, class Compare, class Tuning>
class nodes {
  static constexpr bool has_values = !std::is_empty_v<Value>;
  static constexpr std::size_t unit = 16;
  static constexpr std::size_t value_offset = round_up(sizeof(cell<Key>), alignof(cell<Value>));
  static constexpr std::size_t links_offset =
      round_up(value_offset + (has_values ? sizeof(cell<Value>) : 0), sizeof(link));

 public:
  using backend_type = Backend;
  using key_type = Key;
  using mapped_type = Value;
  using key_compare = Compare;
  using tuning = Tuning;
  static constexpr int levels = Tuning::levels;

  /// The head: a node of every level, with no pair. All zeros is an empty list.
  struct alignas(unit) state {
    std::uint32_t highest_level;  ///< The highest that has been used. Only the speed of a search depends on it.
    std::byte no_pair[links_offset - sizeof(std::uint32_t)];
    link links[levels];
  };

  SLABKIT_HD nodes(state* head, std::byte* base, Compare compare)
      : base_(base), head_(handle_of(head)), compare_(compare) {}

  [[nodiscard]] SLABKIT_INLINE handle head() const { return head_; }
  [[nodiscard]] SLABKIT_INLINE const Compare& order() const { return compare_; }

  [[nodiscard]] SLABKIT_INLINE std::byte* block(handle node) const { return base_ + (node * unit); }
  SLABKIT_INLINE static constexpr std::size_t bytes(int height) { return links_offset + (height * sizeof(link)); }

  [[nodiscard]] SLABKIT_INLINE std::uint64_t* link_word(handle node, int level) const {
    return field<std::uint64_t>(node, links_offset) + level;
  }

  /// Pairs with the release that wrote the link, so that its successor may be read.
  [[nodiscard]] SLABKIT_INLINE link follow(handle node, int level) const {
    return link{Backend::load(link_word(node, level), acquire{})};  // nvcc drops bare braces from its host code.
  }

  /// As `follow`. The other word of the chunk is in the node's block, even where it is no link.
  [[nodiscard]] SLABKIT_INLINE link_pair follow_pair(handle node, int level) const {
    const std::uint32_t word = (links_offset / sizeof(link)) + level;
    const auto both = Backend::load(field<chunk<std::uint64_t>>(node, 0) + (word / 2), acquire{});
    const bool is_second = word % 2 != 0;
    return {{is_second ? both.words[1] : both.words[0]}, {both.words[0]}, is_second};
  }

  [[nodiscard]] SLABKIT_INLINE cell<Key> key_cell(handle node) const {
    return field<cell<Key>>(node, 0)->template load<Backend>(relaxed{});
  }
  [[nodiscard]] SLABKIT_INLINE Key key(handle node) const { return key_cell(node).value(); }

  [[nodiscard]] SLABKIT_INLINE Value value([[maybe_unused]] handle node) const {
    if constexpr (has_values)
      return field<cell<Value>>(node, value_offset)->template load<Backend>(relaxed{}).value();
    else
      return cell<Value>{}.value();
  }

  /// An inserter stops short only once the top link is marked, so a finished tower is whole if that one is not.
  [[nodiscard]] SLABKIT_INLINE tower tower_of(handle node) const {
    tower seen{node, 0, true};
    in_step<Backend>([&] {
      const link read = follow(node, seen.height++);
      seen.seen_whole = seen.seen_whole && !read.is_rising() && !read.is_marked();
      return seen.height == levels || read.is_top();
    });
    return seen;
  }

  [[nodiscard]] SLABKIT_INLINE int highest_level() const {
    if constexpr (levels == 1)
      return 0;
    else
      return static_cast<int>(Backend::load(&field<state>(head_, 0)->highest_level, relaxed{}));
  }

  /// A node of random height whose links lead nowhere, or none if the pool is full.
  [[nodiscard]] SLABKIT_INLINE tower allocate(context<Backend>& call, const Key& key, handle neighbour) const {
    int height = height_for(key, neighbour);
    void* memory = nullptr;
    while ((memory = call.allocate(bytes(height))) == nullptr) {
      if (height == 1) return {};
      Backend::reached("skip_list.shortened");  // The pool may still have blocks of the commonest size.
      height = 1;
    }
    const tower fresh{handle_of(memory), height};
    SLABKIT_ROLLED
    for (int level = 0; level < height; ++level) set_link(fresh, level, {});
    if (height - 1 > highest_level()) Backend::fetch_max(&field<state>(head_, 0)->highest_level, height - 1, relaxed{});
    return fresh;
  }

  // These two are for a node that nobody else can see yet.

  SLABKIT_INLINE void set_pair(handle node, const Key& key, [[maybe_unused]] const Value& value) const {
    field<cell<Key>>(node, 0)->template store<Backend>(cell<Key>::of(key), relaxed{});
    if constexpr (has_values)
      field<cell<Value>>(node, value_offset)->template store<Backend>(cell<Value>::of(value), relaxed{});
  }

  SLABKIT_INLINE void set_link(tower fresh, int level, link next) const {
    Backend::store(link_word(fresh.node, level), fresh.blank(level).redirected(next).word, relaxed{});
  }

  /// The pool bytes that a node takes on average.
  static constexpr double mean_bytes() {
    double mean = 0;
    double as_tall = 1;
    for (int height = 1; height <= levels; ++height) {
      const double taller = height == levels ? 0 : as_tall * chance(height) / 16;
      mean += (as_tall - taller) * static_cast<double>(slab_allocator_ref<Backend>::block_bytes(bytes(height)));
      as_tall = taller;
    }
    return mean;
  }

 private:
  SLABKIT_INLINE static constexpr int chance(int height) {
    return height <= Tuning::dense_levels ? Tuning::dense_chance : Tuning::sparse_chance;
  }

  /// A thread has no generator, so the dice are a hash. The neighbour's address keeps a choice of keys from fixing it.
  SLABKIT_INLINE static int height_for(const Key& key, handle neighbour) {
    std::uint64_t dice = neighbour;
    for (const std::uint64_t part : cell<Key>::of(key).words) dice = stir(stir(dice) ^ part);
    int height = 1;
    std::uint32_t odds = ~0U;
    SLABKIT_UNROLL
    for (int below = 1; below < levels; ++below) {
      odds = odds / 16 * chance(below);
      height += (dice >> 32) < odds ? 1 : 0;
    }
    return height;
  }

  SLABKIT_INLINE static std::uint64_t stir(std::uint64_t bits) {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    bits = (bits + 1) * golden_ratio;
    return (bits ^ (bits >> 32)) * golden_ratio;
  }

  template <class T>
  [[nodiscard]] SLABKIT_INLINE T* field(handle node, std::size_t offset) const {
    return reinterpret_cast<T*>(block(node) + offset);
  }

  [[nodiscard]] SLABKIT_INLINE handle handle_of(const void* memory) const {
    return static_cast<handle>(static_cast<std::size_t>(static_cast<const std::byte*>(memory) - base_) / unit);
  }

  std::byte* base_;
  handle head_;
  Compare compare_;
};

}  // namespace slabkit::detail::towers
