// The kernels behind the bulk queries: one thread a query.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <type_traits>

#include <slabkit/kernels/buffer.cuh>
#include <slabkit/kernels/tile.cuh>
#include <slabkit/structures/core/queries.cuh>

namespace slabkit {

/// In place of an output iterator whose results are not wanted.
inline constexpr struct discard_t {
} discard;

namespace detail {

template <class Iterator>
std::size_t batch_size(Iterator first, Iterator last) {
  if (last - first < 0) throw std::invalid_argument("slabkit: a range of iterators ends before it begins");
  return static_cast<std::size_t>(last - first);
}

template <class Output, class T>
SLABKIT_INLINE void write([[maybe_unused]] const Output& out, [[maybe_unused]] std::size_t i,
                          [[maybe_unused]] const T& value) {
  if constexpr (!std::is_same_v<Output, discard_t>) out[i] = value;
}

template <class Key, class Input>
SLABKIT_INLINE auto read_key(const Input& in, [[maybe_unused]] std::size_t i) {
  if constexpr (std::is_same_v<Input, unbounded_t>)
    return in;
  else
    return static_cast<Key>(in[i]);
}

/// The launch bound of a query's kernel.
template <class Query>
inline constexpr int query_threads = 1024;

/// A warp asks `rounds` warps' worth of queries under one pin.
template <class View, class Query>
struct query_kernel {
  using backend_type = typename View::backend_type;
  View view;
  Query query;
  std::size_t count;
  int rounds;

  SLABKIT_INLINE void operator()(tile<backend_type> warp, std::size_t index) const {
    const std::size_t turn = std::size_t{backend_type::warp_size} * rounds;
    const std::size_t first = index * turn;
    view.read(warp, [&](const auto& ask) {
      for (std::size_t i = first + warp.lane(); i < first + turn; i += backend_type::warp_size) {
        [[maybe_unused]] const tile<backend_type> askers = warp.partition(i < count);
        if constexpr (requires { ask.source().regroup(askers); }) ask.source().regroup(askers);
        if (i < count) query(ask, i);
      }
    });
  }
};

/// Runs `query(queries, i)` for each `i` below `count`. `view.read(tile, f)` calls `f(queries)`.
template <class View, class Query>
void ask_all(const View& view, std::size_t count, Query query, stream_ref<typename View::backend_type> stream) {
  using backend_type = typename View::backend_type;
  // A pin is shared only as far as that still leaves every processor several waves of work.
  const int rounds = static_cast<int>(std::clamp<std::size_t>(count >> (backend_type::on_host ? 10 : 20), 1, 4));
  const std::size_t warps = ceil_div(count, std::size_t{backend_type::warp_size} * rounds);
  launch_warps<backend_type, query_threads<Query>>(warps, query_kernel<View, Query>{view, query, count, rounds},
                                                   stream);
}

template <class Keys, class Values, class Found>
struct find_query {
  Keys keys;
  Values values;
  Found found;

  template <class Ask>
  SLABKIT_INLINE void operator()(const Ask& ask, std::size_t i) const {
    const auto value = ask.find(read_key<typename Ask::key_type>(keys, i));
    if (value) write(values, i, *value);
    write(found, i, value.has_value());
  }
};

enum class bound : std::uint8_t { lower, upper, floor, predecessor };

template <bound Bound, class Keys, class KeysOut, class Values, class Found>
struct bound_query {
  Keys keys;
  KeysOut keys_out;
  Values values;
  Found found;

  template <class Ask>
  SLABKIT_INLINE void operator()(const Ask& ask, std::size_t i) const {
    const auto key = read_key<typename Ask::key_type>(keys, i);
    typename Ask::answer element;
    if constexpr (Bound == bound::lower)
      element = ask.lower_bound(key);
    else if constexpr (Bound == bound::upper)
      element = ask.upper_bound(key);
    else if constexpr (Bound == bound::floor)
      element = ask.floor(key);
    else
      element = ask.predecessor(key);

    write(found, i, element.has_value());
    if (!element) return;
    if constexpr (Ask::is_set) {
      write(keys_out, i, *element);
    } else {
      write(keys_out, i, element->first);
      write(values, i, element->second);
    }
  }
};

template <class Lows, class Highs>
struct span_list {
  Lows lows;
  Highs highs;

  template <class Ask>
  [[nodiscard]] SLABKIT_INLINE auto at(const Ask& ask, std::size_t i) const {
    using key_type = typename Ask::key_type;
    return ask.spans().between(read_key<key_type>(lows, i), read_key<key_type>(highs, i));
  }
};

template <class Spans, class Counts>
struct count_query {
  Spans spans;
  Counts counts;

  SLABKIT_INLINE void operator()(const auto& ask, std::size_t i) const {
    write(counts, i, ask.count(spans.at(ask, i)));
  }
};

/// Query `i` has `limit` slots, from `i * limit` on.
struct equal_slots {
  std::size_t limit;
  [[nodiscard]] SLABKIT_INLINE std::size_t operator[](std::size_t i) const { return i * limit; }
};

/// Query `i` fills the slots from `starts[i]` to `starts[i + 1]`, and counts one pair more if there is one.
template <class Spans, class Starts, class Keys, class Values, class Counts>
struct range_query {
  Spans spans;
  Starts starts;
  Keys keys;
  Values values;
  Counts counts;

  template <class Ask>
  SLABKIT_INLINE void operator()(const Ask& ask, std::size_t i) const {
    const auto span = spans.at(ask, i);
    const std::size_t first = starts[i];
    const std::size_t end = starts[i + 1];
    std::size_t slot = first;
    const auto put = [&](std::size_t to, const auto& stored_key, const auto& value) {
      write(keys, to, Ask::form::user_key(stored_key));
      write(values, to, value);
    };
    bool copied = false;
    if constexpr (requires { ask.source().core.copy_ranges(span, slot, end, put); }) {
      copied = ask.source().call->lanes.size() == 32 && ask.source().core.copy_ranges(span, slot, end, put);
    }
    if (!copied) {
      slot = first;
      scan_interval(ask.source(), span, [&](const auto& stored_key, const auto& value) {
        if (slot < end) put(slot, stored_key, value);
        return slot++ < end;
      });
    }
    write(counts, i, slot - first);
  }
};

template <class... Parts>
inline constexpr int query_threads<range_query<Parts...>> = 512;

/// An optional element in a form that can be copied to the host.
template <class Key, class Value>
struct maybe_element {
  cell<Key> key;
  cell<Value> value;
  bool found;
};

template <bool Back, class Key, class Value>
struct end_query {
  maybe_element<Key, Value>* out;

  template <class Ask>
  SLABKIT_INLINE void operator()(const Ask& ask, std::size_t /*i*/) const {
    const typename Ask::answer element = Back ? ask.back() : ask.front();
    *out = {};
    if (!element) return;
    if constexpr (Ask::is_set)
      *out = {cell<Key>::of(*element), {}, true};
    else
      *out = {cell<Key>::of(element->first), cell<Value>::of(element->second), true};
  }
};

}  // namespace detail
}  // namespace slabkit
