// Gathering all the values of many keys of a multimap.
#pragma once

#include <cstddef>
#include <cstdint>

#include <slabkit/kernels/buffer.cuh>
#include <slabkit/kernels/primitives/scan.cuh>
#include <slabkit/structures/core/query_kernels.cuh>

namespace slabkit {

/// Key `i` has the values from `offsets[i]` up to `offsets[i + 1]`.
template <class Value, class Backend>
struct value_groups {
  buffer<std::uint64_t, Backend> offsets;
  buffer<Value, Backend> values;
};

namespace detail {

template <class Backend>
struct widen_overflowed {
  std::uint64_t* rooms;
  const std::uint64_t* found;
  std::uint64_t* any;

  SLABKIT_HD void operator()(std::size_t i) const {
    if (found[i] <= rooms[i]) return;
    rooms[i] = 2 * found[i];
    Backend::store(any, 1, relaxed{});
  }
};

/// One warp a group.
template <class Value>
struct close_up {
  const Value* loose;
  const std::uint64_t* starts;
  Value* values;
  const std::uint64_t* offsets;

  SLABKIT_HD void operator()(auto warp, std::size_t i) const {
    const std::uint64_t count = offsets[i + 1] - offsets[i];
    for (std::uint64_t j = warp.rank(); j < count; j += warp.size()) values[offsets[i] + j] = loose[starts[i] + j];
  }
};

/// Counts each key's values, and then reads them. Updates may come in between, so a key whose values overflow its
/// room is given more and read again, and the groups are closed up at the end.
template <class Value, class View, class Keys>
value_groups<Value, typename View::backend_type> gather_values(const View& view, Keys keys, std::size_t count,
                                                               stream_ref<typename View::backend_type> stream) {
  using backend_type = typename View::backend_type;
  using numbers = scratch<std::uint64_t, backend_type>;
  using spans_type = span_list<Keys, only_equal>;
  if (count != 0) require_accessible<backend_type>(keys);
  const spans_type spans{keys, {}};

  numbers rooms(count + 1, stream);
  numbers found(count + 1, stream);
  const numbers starts(count + 1, stream);
  numbers overflows(1, stream);
  scratch<Value, backend_type> loose;
  rooms.zero(stream);
  found.zero(stream);
  ask_all(view, count, count_query<spans_type, std::uint64_t*>{spans, rooms.data()}, stream);
  do {
    exclusive_sum<backend_type>(rooms.data(), starts.data(), count + 1, stream);
    loose = scratch<Value, backend_type>(fetch<backend_type>(starts.data() + count, stream), stream);
    using query = range_query<spans_type, const std::uint64_t*, discard_t, Value*, std::uint64_t*>;
    ask_all(view, count, query{spans, starts.data(), discard, loose.data(), found.data()}, stream);
    overflows.zero(stream);
    backend_type::launch(count, widen_overflowed<backend_type>{rooms.data(), found.data(), overflows.data()}, stream);
  } while (fetch<backend_type>(overflows.data(), stream) != 0);

  value_groups<Value, backend_type> groups{buffer<std::uint64_t, backend_type>(count + 1), {}};
  exclusive_sum<backend_type>(found.data(), groups.offsets.data(), count + 1, stream);
  groups.values = buffer<Value, backend_type>(fetch<backend_type>(groups.offsets.data() + count, stream));
  launch_warps<backend_type>(
      count, close_up<Value>{loose.data(), starts.data(), groups.values.data(), groups.offsets.data()}, stream);
  backend_type::wait(stream);
  return groups;
}

}  // namespace detail
}  // namespace slabkit
