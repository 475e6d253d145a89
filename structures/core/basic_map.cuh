// The owner of a map, a set or a multimap. docs/api.md states what the calls promise.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include <slabkit/structures/core/bulk_queries.cuh>
#include <slabkit/structures/core/equal_range.cuh>
#include <slabkit/structures/core/map_ref.cuh>
#include <slabkit/structures/core/missing_calls.cuh>
#include <slabkit/structures/core/store.cuh>

namespace slabkit {
namespace detail {

template <class Owner, class Core>
using queries_of =
    bulk_queries<Owner, typename Core::backend_type,
                 map_types<typename Core::key_type, typename Core::mapped_type, typename Core::key_compare>,
                 ordered_core<Core>>;

}  // namespace detail

/// Move-only. Bulk calls and ref calls may run at once, from any streams and host threads.
///
/// A plain update waits for its stream, grows the pool as it needs, and gives the number of elements added or removed.
/// Its `_async` twin never waits or grows, and writes that number to `count_out` in the backend's memory if it is
/// given.
template <class Given>
class basic_map : public detail::queries_of<basic_map<Given>, typename detail::checked_core<Given>::type> {
  using Core = typename detail::checked_core<Given>::type;
  using types = map_types<typename Core::key_type, typename Core::mapped_type, typename Core::key_compare>;
  using store_type = detail::store<Core>;
  using batch_type = typename store_type::batch_type;
  using count_pointer = std::uint64_t*;

 public:
  using backend_type = typename Core::backend_type;
  using stream_type = stream_ref<backend_type>;
  using key_type = typename types::key_type;
  using mapped_type = typename types::mapped_type;
  using key_compare = typename types::key_compare;
  using ref_type = map_ref<Core>;
  static constexpr bool assignable = has_update<Core> && !types::is_multi && !types::is_set;
  static_assert(require_storable<key_type, mapped_type>());

  /// In a pool of its own.
  basic_map() : basic_map(key_compare{}) {}
  explicit basic_map(key_compare compare) : basic_map(slab_allocator<backend_type>(), compare) {}

  /// In a shared pool, which it keeps alive.
  explicit basic_map(const slab_allocator<backend_type>& pool, key_compare compare = {})
      : store_(std::make_unique<store_type>(pool, typename Core::key_compare{compare})) {}

  [[nodiscard]] ref_type ref() const { return ref_type(view()); }

  /// Of equal keys in the batch a map keeps one, and a multimap all. A multimap that finds the pool full
  /// withdraws the batch, but for the items that `out_of_memory::taken` names.
  template <class Keys, class Values>
    requires(!types::is_set)
  std::size_t insert(Keys first, Keys last, Values values, stream_type stream = {}) {
    return store_->template insert<false>(batch_type(first, last, values, stream), stream);
  }
  template <class Keys, class Values>
    requires(!types::is_set)
  void insert_async(Keys first, Keys last, Values values, count_pointer count_out, stream_type stream = {}) {
    store_->template insert_async<false>(batch_type(first, last, values, stream), count_out, stream);
  }
  template <class Keys, class Values>
    requires(!types::is_set)
  void insert_async(Keys first, Keys last, Values values, stream_type stream = {}) {
    insert_async(first, last, values, count_pointer{}, stream);
  }
  /// `taken_out` gets a flag for each item: whether it went in, and was not withdrawn.
  template <class Keys, class Values>
    requires(types::is_multi)
  void insert_async(Keys first, Keys last, Values values, count_pointer count_out, bool* taken_out,
                    stream_type stream = {}) {
    store_->template insert_async<false>(batch_type(first, last, values, stream), count_out, stream, taken_out);
  }

  template <class Keys>
    requires(types::is_set)
  std::size_t insert(Keys first, Keys last, stream_type stream = {}) {
    return store_->template insert<false>(batch_type(first, last, discard, stream), stream);
  }
  template <class Keys>
    requires(types::is_set)
  void insert_async(Keys first, Keys last, count_pointer count_out, stream_type stream = {}) {
    store_->template insert_async<false>(batch_type(first, last, discard, stream), count_out, stream);
  }
  template <class Keys>
    requires(types::is_set)
  void insert_async(Keys first, Keys last, stream_type stream = {}) {
    insert_async(first, last, count_pointer{}, stream);
  }

  /// Of equal keys in the batch it keeps the last. It counts the keys that were new.
  template <class Keys, class Values>
    requires(assignable)
  std::size_t insert_or_assign(Keys first, Keys last, Values values, stream_type stream = {}) {
    return store_->template insert<true>(batch_type(first, last, values, stream), stream);
  }
  template <class Keys, class Values>
    requires(assignable)
  void insert_or_assign_async(Keys first, Keys last, Values values, count_pointer count_out, stream_type stream = {}) {
    store_->template insert_async<true>(batch_type(first, last, values, stream), count_out, stream);
  }
  template <class Keys, class Values>
    requires(assignable)
  void insert_or_assign_async(Keys first, Keys last, Values values, stream_type stream = {}) {
    insert_or_assign_async(first, last, values, count_pointer{}, stream);
  }

  /// In a multimap, every pair of each key.
  template <class Keys>
  std::size_t erase(Keys first, Keys last, stream_type stream = {}) {
    return store_->counting_erased([&](count_pointer count) { erase_async(first, last, count, stream); }, stream);
  }
  template <class Keys>
  void erase_async(Keys first, Keys last, count_pointer count_out, stream_type stream = {}) {
    store_->template erase_async<false>(batch_type(first, last, discard, stream), count_out, stream);
  }
  template <class Keys>
  void erase_async(Keys first, Keys last, stream_type stream = {}) {
    erase_async(first, last, count_pointer{}, stream);
  }

  /// For each key and value, one pair that has both.
  template <class Keys, class Values>
    requires(types::is_multi)
  std::size_t erase_pairs(Keys first, Keys last, Values values, stream_type stream = {}) {
    return store_->counting_erased([&](count_pointer count) { erase_pairs_async(first, last, values, count, stream); },
                                   stream);
  }
  template <class Keys, class Values>
    requires(types::is_multi)
  void erase_pairs_async(Keys first, Keys last, Values values, count_pointer count_out, stream_type stream = {}) {
    store_->template erase_async<true>(batch_type(first, last, values, stream), count_out, stream);
  }
  template <class Keys, class Values>
    requires(types::is_multi)
  void erase_pairs_async(Keys first, Keys last, Values values, stream_type stream = {}) {
    erase_pairs_async(first, last, values, count_pointer{}, stream);
  }

  /// Everything in [low, high). `high` may be `slabkit::unbounded`.
  template <class High>
    requires(ordered_core<Core>)
  std::size_t erase_range(const key_type& low, const High& high, stream_type stream = {}) {
    return store_->counting_erased([&](count_pointer count) { erase_range_async(low, high, count, stream); }, stream);
  }
  template <class High>
    requires(ordered_core<Core>)
  void erase_range_async(const key_type& low, const High& high, count_pointer count_out, stream_type stream = {}) {
    const intervals<typename Core::key_type, typename Core::key_compare> spans{view().order};
    store_->erase_range_async(spans.between(low, high), count_out, stream);
  }
  template <class High>
    requires(ordered_core<Core>)
  void erase_range_async(const key_type& low, const High& high, stream_type stream = {}) {
    erase_range_async(low, high, count_pointer{}, stream);
  }

  /// All the values of each key, in the order in which they were inserted.
  template <class Keys>
    requires(types::is_multi)
  [[nodiscard]] value_groups<mapped_type, backend_type> equal_range(Keys first, Keys last,
                                                                    stream_type stream = {}) const {
    return detail::gather_values<key_type, mapped_type>(view(), first, detail::batch_size(first, last), stream);
  }

  /// Every element, in order if the structure has one. The structure must be quiet. Either output may be `discard`.
  template <class Keys, class Values>
  void copy_to(Keys keys_out, Values values_out, stream_type stream = {}) const
    requires(!types::is_set || std::is_same_v<Values, discard_t>)
  {
    if (size(stream) == 0) return;
    copy_to_async(keys_out, values_out, stream);
    backend_type::wait(stream);
  }
  template <class Keys, class Values>
  void copy_to_async(Keys keys_out, Values values_out, stream_type stream = {}) const
    requires(!types::is_set || std::is_same_v<Values, discard_t>)
  {
    require_accessible<backend_type>(keys_out, values_out);
    store_->copy_to(keys_out, values_out, stream);
  }
  template <class Keys>
    requires(types::is_set)
  void copy_to(Keys keys_out, stream_type stream = {}) const {
    copy_to(keys_out, discard, stream);
  }
  template <class Keys>
    requires(types::is_set)
  void copy_to_async(Keys keys_out, stream_type stream = {}) const {
    copy_to_async(keys_out, discard, stream);
  }

  // These wait for `stream`.

  /// Exact when the structure is quiet.
  [[nodiscard]] std::size_t size(stream_type stream = {}) const { return store_->size(stream); }
  /// The bytes that the structure holds, without the pool's free blocks.
  [[nodiscard]] std::size_t memory_usage(stream_type stream = {}) const { return store_->memory_usage(stream); }
  /// Grows the pool until `elements` elements in all are sure to fit, or throws `out_of_memory`.
  void reserve(std::size_t elements, stream_type stream = {}) { store_->reserve(elements, stream); }
  /// Gives every node back to the pool. The structure must be quiet; refs stay valid.
  void clear(stream_type stream = {}) { store_->clear(stream); }
  /// Throws `out_of_memory` or `invalid_key` if ref or `_async` calls have lost items since the last such report.
  void wait(stream_type stream = {}) const { store_->wait(stream); }
  /// Throws `broken_invariant`, naming it. The structure must be quiet.
  void validate(stream_type stream = {}) const { store_->validate(stream); }

  /// What the bulk queries read through.
  [[nodiscard]] const detail::operations<Core>& view() const { return store_->ops(); }

 private:
  std::unique_ptr<store_type> store_;
};

// `Core` below is a template of the key, the value, the backend and the order, and of any further types.

template <template <class...> class Core, class Key, class Value, class Backend, class Compare, class... Rest>
using map_of = basic_map<Core<Key, Value, Backend, Compare, Rest...>>;

template <template <class...> class Core, class Key, class Backend, class Compare, class... Rest>
using set_of = basic_map<Core<Key, no_value, Backend, Compare, Rest...>>;

/// Needs an ordered core.
template <template <class...> class Core, class Key, class Value, class Backend, class Compare, class... Rest>
using multimap_of = basic_map<Core<stamped<Key>, Value, Backend, stamped_order<Compare>, Rest...>>;

}  // namespace slabkit
