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
    backend_type::launch(
        count,
        [room = rooms.data(), got = found.data(), overflowed = overflows.data()] SLABKIT_HD(std::size_t i) {
          if (got[i] <= room[i]) return;
          room[i] = 2 * got[i];
          backend_type::store(overflowed, 1, relaxed{});
        },
        stream);
  } while (fetch<backend_type>(overflows.data(), stream) != 0);

  value_groups<Value, backend_type> groups{buffer<std::uint64_t, backend_type>(count + 1), {}};
  exclusive_sum<backend_type>(found.data(), groups.offsets.data(), count + 1, stream);
  groups.values = buffer<Value, backend_type>(fetch<backend_type>(groups.offsets.data() + count, stream));
  backend_type::launch(
      count,
      [from = loose.data(), start = starts.data(), to = groups.values.data(),
       offset = groups.offsets.data()] SLABKIT_HD(std::size_t i) {
        for (std::uint64_t j = 0; j < offset[i + 1] - offset[i]; ++j) to[offset[i] + j] = from[start[i] + j];
      },
      stream);
  backend_type::wait(stream);
  return groups;
}

}  // namespace detail
}  // namespace slabkit
