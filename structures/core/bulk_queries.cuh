// The bulk queries of any owner.
#pragma once

#include <cstddef>

#include <cuda/std/optional>

#include <slabkit/structures/core/equal_range.cuh>
#include <slabkit/structures/core/query_kernels.cuh>

namespace slabkit {

/// A base of `Owner`, whose `view()` is what `detail::ask_all` reads through. `Types` is its `map_types`.
///
/// Iterators are random-access, to memory that the backend can reach, and any output may be `slabkit::discard`. Where
/// nothing is found, the key and value outputs are left as they were. A plain call waits for its stream, and its
/// `_async` twin does not.
template <class Owner, backend Backend, class Types, bool Ordered>
class bulk_queries : public Types {
 public:
  using backend_type = Backend;
  using stream_type = stream_ref<Backend>;
  using typename Types::key_type;
  using typename Types::mapped_type;
  using typename Types::value_type;
  static constexpr bool is_ordered = Ordered;

  /// In a multimap, the first of each key's values.
  template <class Keys, class Values, class Found>
  void find_async(Keys first, Keys last, Values values_out, Found found_out, stream_type stream = {}) const {
    ask(first, last, detail::find_query<Keys, Values, Found>{first, values_out, found_out}, stream, values_out,
        found_out);
  }
  template <class Keys, class Values, class Found>
  void find(Keys first, Keys last, Values values_out, Found found_out, stream_type stream = {}) const {
    find_async(first, last, values_out, found_out, stream);
    Backend::wait(stream);
  }

  template <class Keys, class Found>
  void contains_async(Keys first, Keys last, Found found_out, stream_type stream = {}) const {
    find_async(first, last, discard, found_out, stream);
  }
  template <class Keys, class Found>
  void contains(Keys first, Keys last, Found found_out, stream_type stream = {}) const {
    contains_async(first, last, found_out, stream);
    Backend::wait(stream);
  }

  /// The first element that is not below each key.
  template <class Keys, class KeysOut, class Values, class Found>
    requires(Ordered)
  void lower_bound_async(Keys first, Keys last, KeysOut keys_out, Values values_out, Found found_out,
                         stream_type stream = {}) const {
    ask_bound<detail::bound::lower>(first, last, keys_out, values_out, found_out, stream);
  }
  template <class Keys, class KeysOut, class Values, class Found>
    requires(Ordered)
  void lower_bound(Keys first, Keys last, KeysOut keys_out, Values values_out, Found found_out,
                   stream_type stream = {}) const {
    lower_bound_async(first, last, keys_out, values_out, found_out, stream);
    Backend::wait(stream);
  }

  /// The first element above each key.
  template <class Keys, class KeysOut, class Values, class Found>
    requires(Ordered)
  void upper_bound_async(Keys first, Keys last, KeysOut keys_out, Values values_out, Found found_out,
                         stream_type stream = {}) const {
    ask_bound<detail::bound::upper>(first, last, keys_out, values_out, found_out, stream);
  }
  template <class Keys, class KeysOut, class Values, class Found>
    requires(Ordered)
  void upper_bound(Keys first, Keys last, KeysOut keys_out, Values values_out, Found found_out,
                   stream_type stream = {}) const {
    upper_bound_async(first, last, keys_out, values_out, found_out, stream);
    Backend::wait(stream);
  }

  /// The last element that is not above each key.
  template <class Keys, class KeysOut, class Values, class Found>
    requires(Ordered)
  void floor_async(Keys first, Keys last, KeysOut keys_out, Values values_out, Found found_out,
                   stream_type stream = {}) const {
    ask_bound<detail::bound::floor>(first, last, keys_out, values_out, found_out, stream);
  }
  template <class Keys, class KeysOut, class Values, class Found>
    requires(Ordered)
  void floor(Keys first, Keys last, KeysOut keys_out, Values values_out, Found found_out,
             stream_type stream = {}) const {
    floor_async(first, last, keys_out, values_out, found_out, stream);
    Backend::wait(stream);
  }

  /// The last element below each key.
  template <class Keys, class KeysOut, class Values, class Found>
    requires(Ordered)
  void predecessor_async(Keys first, Keys last, KeysOut keys_out, Values values_out, Found found_out,
                         stream_type stream = {}) const {
    ask_bound<detail::bound::predecessor>(first, last, keys_out, values_out, found_out, stream);
  }
  template <class Keys, class KeysOut, class Values, class Found>
    requires(Ordered)
  void predecessor(Keys first, Keys last, KeysOut keys_out, Values values_out, Found found_out,
                   stream_type stream = {}) const {
    predecessor_async(first, last, keys_out, values_out, found_out, stream);
    Backend::wait(stream);
  }

  /// The number of elements in each [low, high). `highs` may be `slabkit::unbounded`.
  template <class Lows, class Highs, class Counts>
    requires(Ordered)
  void count_range_async(Lows first, Lows last, Highs highs, Counts counts_out, stream_type stream = {}) const {
    using spans = detail::span_list<Lows, Highs>;
    ask(first, last, detail::count_query<spans, Counts>{{first, highs}, counts_out}, stream, highs, counts_out);
  }
  template <class Lows, class Highs, class Counts>
    requires(Ordered)
  void count_range(Lows first, Lows last, Highs highs, Counts counts_out, stream_type stream = {}) const {
    count_range_async(first, last, highs, counts_out, stream);
    Backend::wait(stream);
  }

  template <class Keys, class Counts>
    requires(Types::is_multi)
  void count_async(Keys first, Keys last, Counts counts_out, stream_type stream = {}) const {
    detail::count_values<key_type>(owner_view(), first, detail::batch_size(first, last), counts_out, stream);
  }
  template <class Keys, class Counts>
    requires(Types::is_multi)
  void count(Keys first, Keys last, Counts counts_out, stream_type stream = {}) const {
    count_async(first, last, counts_out, stream);
    Backend::wait(stream);
  }

  /// The first `limit` elements of each [low, high). Query `i` writes from slot `i * limit` on. Its count is the number
  /// written, or `limit + 1` if there were more. Beside updates, its unused slots may be overwritten.
  template <class Lows, class Highs, class KeysOut, class Values, class Counts>
    requires(Ordered)
  void range_async(Lows first, Lows last, Highs highs, std::size_t limit, KeysOut keys_out, Values values_out,
                   Counts counts_out, stream_type stream = {}) const {
    using query = detail::range_query<detail::span_list<Lows, Highs>, detail::equal_slots, KeysOut, Values, Counts>;
    const query each{{first, highs}, {limit}, keys_out, values_out, counts_out};
    if (limit == 0)
      ask(first, last, each, stream, highs, counts_out);
    else
      ask(first, last, each, stream, highs, counts_out, keys_out, values_out);
  }
  template <class Lows, class Highs, class KeysOut, class Values, class Counts>
    requires(Ordered)
  void range(Lows first, Lows last, Highs highs, std::size_t limit, KeysOut keys_out, Values values_out,
             Counts counts_out, stream_type stream = {}) const {
    range_async(first, last, highs, limit, keys_out, values_out, counts_out, stream);
    Backend::wait(stream);
  }

  [[nodiscard]] cuda::std::optional<value_type> front(stream_type stream = {}) const
    requires(Ordered)
  {
    return end_element<false>(stream);
  }
  [[nodiscard]] cuda::std::optional<value_type> back(stream_type stream = {}) const
    requires(Ordered)
  {
    return end_element<true>(stream);
  }

 private:
  friend Owner;
  bulk_queries() = default;

  [[nodiscard]] auto owner_view() const { return static_cast<const Owner*>(this)->view(); }

  template <class Keys, class Query, class... Others>
  void ask(Keys first, Keys last, Query query, stream_type stream, const Others&... others) const {
    const std::size_t count = detail::batch_size(first, last);
    if (count == 0) return;
    require_accessible<Backend>(first, others...);
    detail::ask_all(owner_view(), count, query, stream);
  }

  template <detail::bound Bound, class Keys, class KeysOut, class Values, class Found>
  void ask_bound(Keys first, Keys last, KeysOut keys_out, Values values_out, Found found_out,
                 stream_type stream) const {
    const detail::bound_query<Bound, Keys, KeysOut, Values, Found> query{first, keys_out, values_out, found_out};
    ask(first, last, query, stream, keys_out, values_out, found_out);
  }

  template <bool Back>
  [[nodiscard]] cuda::std::optional<value_type> end_element(stream_type stream) const {
    const scratch<detail::maybe_element<key_type, mapped_type>, Backend> out(1, stream);
    detail::ask_all(owner_view(), 1, detail::end_query<Back, key_type, mapped_type>{out.data()}, stream);
    const auto element = fetch<Backend>(out.data(), stream);
    if (!element.found) return {};
    if constexpr (Types::is_set)
      return element.key.value();
    else
      return value_type{element.key.value(), element.value.value()};
  }
};

}  // namespace slabkit
