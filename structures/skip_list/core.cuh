// The operations of the skip list and the linked list, in the shape that `basic_map` asks for.
//
// Each lane follows the protocol by itself. Lanes act together only where they want the same link or node.
#pragma once

#include <algorithm>
#include <cstddef>

#include <cuda/std/optional>
#include <cuda/std/utility>

#include <slabkit/structures/core/concepts.cuh>
#include <slabkit/structures/skip_list/editor.cuh>
#include <slabkit/structures/skip_list/search.cuh>
#include <slabkit/structures/skip_list/walk.cuh>

namespace slabkit::detail::towers {

template <class Key, class Value, class Backend, class Compare, class Tuning>
class core {
  using list_type = nodes<Key, Value, Backend, Compare, Tuning>;
  using editor_type = editor<list_type>;

 public:
  using backend_type = Backend;
  using key_type = Key;
  using mapped_type = Value;
  using key_compare = Compare;
  using state = typename list_type::state;
  using place = handle;

  /// A search is one long chain of loads in few registers, so its speed is in the number of warps.
  static constexpr int threads_per_processor = sizeof(Key) + sizeof(Value) <= 16 ? 1024 : 0;

  SLABKIT_HD core(state* head, slab_allocator_ref<Backend> pool, Compare compare) : list_(head, pool.base(), compare) {}

  SLABKIT_HD static void set_up() {}

  /// Heights are random, and a burst of warps leaves part-filled pages of every size of tower. Both need a margin.
  static std::size_t bytes_for(std::size_t pairs) {
    constexpr std::size_t part_filled_pages = std::size_t{64} << 20;
    const auto expected = static_cast<std::size_t>(static_cast<double>(pairs) * list_type::mean_bytes());
    if constexpr (Tuning::levels == 1)
      return expected;
    else
      return expected + (expected / 8) + std::min(expected, part_filled_pages) + list_type::bytes(Tuning::levels);
  }

  static bool sorts(std::size_t batch, std::size_t size) {
    return batch >= Tuning::smallest_sorted_batch && batch >= size / Tuning::pairs_a_sorted_key;
  }

  SLABKIT_INLINE cuda::std::optional<Value> find(context<Backend>& /*call*/, const Key& key) const {
    return towers::find(list_, key);
  }

  SLABKIT_INLINE insertion<Value> insert(context<Backend>& call, const Key& key, const Value& value) const {
    typename editor_type::trail places{};
    return editor_type(list_, call, key, places).insert(value);
  }

  SLABKIT_INLINE cuda::std::optional<Value> erase(context<Backend>& call, const Key& key) const {
    typename editor_type::trail places{};
    return editor_type(list_, call, key, places).erase();
  }

  /// Lanes that have found the same node apply their changes in order, and one of them replaces it.
  template <class Change>
  SLABKIT_INLINE status update(context<Backend>& call, const Key& key, Change change) const {
    typename editor_type::trail places{};
    editor_type edit(list_, call, key, places);
    tile<Backend> lanes = call.lanes;
    for (backoff<Backend> wait;; wait()) {
      const handle node = edit.locate().match();
      const tile<Backend> crew(lanes.match(node));
      status result = status::absent;
      if (node != no_node) {
        const Value value = changed_by_all(crew, list_.value(node), change);
        if (crew.leads()) result = edit.replace(node, value);
        crew.sync();
        result = crew.broadcast(result);
      }
      const bool lost_the_race = node != no_node && result == status::absent;
      lanes = lanes.partition(lost_the_race);
      if (!lost_the_race) return result;
    }
  }

  template <class Position, class Reader>
  SLABKIT_INLINE void scan(const Position& position, Reader reader) const {
    towers::scan(list_, position, reader);
  }

  template <class Position>
  [[nodiscard]] SLABKIT_INLINE cuda::std::optional<cuda::std::pair<Key, Value>> last_before(
      const Position& position) const {
    return towers::last_before(list_, position);
  }

  [[nodiscard]] SLABKIT_HD cuda::std::optional<Key> sample(std::size_t part, std::size_t parts) const
    requires(Tuning::levels > 1)
  {
    const handle node = node_at(list_, part, parts);
    const handle sampled = node == list_.head() ? list_.follow(node, 0).successor() : node;
    if (sampled == no_node) return {};
    return list_.key(sampled);
  }

  /// A list of one level cannot be entered halfway, so its first part is all of it.
  [[nodiscard]] SLABKIT_HD handle start(std::size_t part, std::size_t parts) const {
    return part == parts || (part != 0 && Tuning::levels == 1) ? no_node : node_at(list_, part, parts);
  }

  template <class Visitor>
  SLABKIT_HD void walk(handle from, handle to, Visitor& visitor) const {
    towers::walk(list_, from, to, visitor);
  }

 private:
  template <class Change>
  SLABKIT_INLINE static Value changed_by_all(tile<Backend> crew, const Value& old, Change& change) {
    cell<Value> value = cell<Value>::of(old);
    for (lane_mask waiting = crew.mask(); waiting != 0; waiting = without_first_lane(waiting)) {
      if (crew.lane() == first_lane(waiting)) value = cell<Value>::of(change(value.value()));
      value = crew.shuffle(value, first_lane(waiting));
    }
    return value.value();
  }

  list_type list_;
};

}  // namespace slabkit::detail::towers
