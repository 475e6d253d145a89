// Counting and gathering all the values of many keys of a multimap.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <slabkit/kernels/buffer.cuh>
#include <slabkit/kernels/primitives/scan.cuh>
#include <slabkit/structures/core/long_runs.cuh>
#include <slabkit/structures/core/query_kernels.cuh>

namespace slabkit {

/// Key `i` has the values from `offsets[i]` up to `offsets[i + 1]`.
template <class Value, class Backend>
struct value_groups {
  buffer<std::uint64_t, Backend> offsets;
  buffer<Value, Backend> values;
};

namespace detail {

/// Counts the *head* of each key's run, which is all that it does not hand over, and gives the stamp where that ends.
template <class Runs, class Keys, class Counts, class Ends>
struct head_query {
  Runs rest;
  Keys keys;
  Counts counts;
  Ends ends;

  template <class Ask>
  SLABKIT_INLINE void operator()(const Ask& ask, std::size_t i) const {
    const auto key = read_key<typename Ask::key_type>(keys, i);
    std::size_t count = 0;
    std::uint64_t end = last_stamp;
    decltype(rest.claim()) handed = nullptr;
    scan_interval(ask.source(), ask.spans().equal(key), [&](const auto& stored, const auto& /*value*/) {
      if (count == Runs::values_alone) handed = rest.claim();
      if (handed == nullptr) return ++count != 0;
      end = stored.stamp() - 1;
      return false;
    });
    write(counts, i, count);
    write(ends, i, end);
    if (handed == nullptr) return;
    *handed = Runs::measure(ask, i, key, end + 1);
    handed->pairs = count;
  }
};

template <class Key, class Backend>
struct count_piece {
  long_runs<Key, Backend> rest;

  SLABKIT_INLINE void operator()(const auto& ask, std::size_t piece) const {
    const std::size_t count = ask.count(rest.span_of(piece, ask.spans().order));
    if (count != 0) Backend::fetch_add(&rest.run_of(piece).pairs, count, relaxed{});
  }
};

template <class Runs, class Counts>
struct write_long_counts {
  Runs rest;
  Counts counts;

  SLABKIT_HD void operator()(std::size_t run) const {
    if (run < rest.size()) write(counts, rest.runs[run].item, rest.runs[run].pairs);
  }
};

template <class Key, class View, class Keys, class Counts>
void count_values(const View& view, Keys keys, std::size_t count, Counts counts,
                  stream_ref<typename View::backend_type> stream) {
  using backend_type = typename View::backend_type;
  using runs_type = long_runs<Key, backend_type>;
  if (count == 0) return;
  require_accessible<backend_type>(keys, counts);
  const long_run_list<Key, backend_type> list(count, stream);
  ask_all(view, count, head_query<runs_type, Keys, Counts, discard_t>{list.view(), keys, counts, discard}, stream);
  if (!list.may_have_runs()) return;
  ask_all(view, runs_type::pieces, count_piece<Key, backend_type>{list.view()}, stream);
  backend_type::launch(list.capacity(), write_long_counts<runs_type, Counts>{list.view(), counts}, stream);
}

/// The *parts* that a gathering reads: the heads of the keys' runs, and then the pieces of the long ones.
template <class Runs, class Keys>
struct part_list {
  Runs rest;
  Keys keys;
  const std::uint64_t* ends;
  std::size_t heads;

  template <class Ask>
  [[nodiscard]] SLABKIT_INLINE auto at(const Ask& ask, std::size_t part) const {
    if (part >= heads) return rest.span_of(part - heads, ask.spans().order);
    const auto key = read_key<typename Ask::key_type>(keys, part);
    return stamped_between(key, 0, ends[part], ask.spans().order, is_valid_key(key));
  }
};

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

/// `before[part]` is the number of values in all earlier parts.
template <class Runs>
struct part_sizes {
  Runs rest;
  std::size_t heads;
  const std::uint64_t* before;

  /// The values from a piece to the end of its run.
  [[nodiscard]] SLABKIT_INLINE std::uint64_t from(std::size_t piece) const {
    return before[heads + round_up(piece + 1, rest.pieces_a_run())] - before[heads + piece];
  }
};

template <class Runs>
struct add_pieces {
  part_sizes<Runs> sizes;
  std::uint64_t* found;

  SLABKIT_HD void operator()(std::size_t run) const {
    found[sizes.rest.runs[run].item] += sizes.from(run * sizes.rest.pieces_a_run());
  }
};

/// One warp a part.
template <class Runs, class Value>
struct close_up {
  part_sizes<Runs> sizes;
  const Value* loose;
  const std::uint64_t* starts;
  Value* values;
  const std::uint64_t* offsets;

  SLABKIT_HD void operator()(auto warp, std::size_t part) const {
    const std::uint64_t count = sizes.before[part + 1] - sizes.before[part];
    if (count == 0) return;
    const std::size_t piece = part - sizes.heads;
    const std::uint64_t to =
        part < sizes.heads ? offsets[part] : offsets[sizes.rest.run_of(piece).item + 1] - sizes.from(piece);
    for (std::uint64_t j = warp.rank(); j < count; j += warp.size()) values[to + j] = loose[starts[part] + j];
  }
};

/// Counts each part's values, and then reads them. Updates may come in between, so a part whose values overflow its
/// room is given more and read again, and the groups are closed up at the end.
template <class Key, class Value, class View, class Keys>
value_groups<Value, typename View::backend_type> gather_values(const View& view, Keys keys, std::size_t count,
                                                               stream_ref<typename View::backend_type> stream) {
  using backend_type = typename View::backend_type;
  using runs_type = long_runs<Key, backend_type>;
  using numbers = scratch<std::uint64_t, backend_type>;
  using parts_type = part_list<runs_type, Keys>;
  if (count != 0) require_accessible<backend_type>(keys);

  const long_run_list<Key, backend_type> list(count, stream);
  const runs_type rest = list.view();
  const numbers ends(count, stream);
  numbers rooms(count + runs_type::pieces + 1, stream);
  rooms.zero(stream);
  using count_heads = head_query<runs_type, Keys, std::uint64_t*, std::uint64_t*>;
  ask_all(view, count, count_heads{rest, keys, rooms.data(), ends.data()}, stream);
  const std::size_t runs = std::min<std::size_t>(fetch<backend_type>(rest.claims, stream), list.capacity());
  const std::size_t parts = count + (runs == 0 ? 0 : runs_type::pieces);
  ask_all(view, parts - count, count_query<parts_type, std::uint64_t*>{{rest, keys, nullptr, 0}, rooms.data() + count},
          stream);

  numbers found(parts + 1, stream);
  const numbers starts(parts + 1, stream);
  numbers overflows(1, stream);
  scratch<Value, backend_type> loose;
  found.zero(stream);
  do {
    exclusive_sum<backend_type>(rooms.data(), starts.data(), parts + 1, stream);
    loose = scratch<Value, backend_type>(fetch<backend_type>(starts.data() + parts, stream), stream);
    using query = range_query<parts_type, const std::uint64_t*, discard_t, Value*, std::uint64_t*>;
    ask_all(view, parts, query{{rest, keys, ends.data(), count}, starts.data(), discard, loose.data(), found.data()},
            stream);
    overflows.zero(stream);
    backend_type::launch(parts, widen_overflowed<backend_type>{rooms.data(), found.data(), overflows.data()}, stream);
  } while (fetch<backend_type>(overflows.data(), stream) != 0);

  const part_sizes<runs_type> sizes{rest, count, rooms.data()};
  exclusive_sum<backend_type>(found.data(), rooms.data(), parts + 1, stream);
  backend_type::launch(runs, add_pieces<runs_type>{sizes, found.data()}, stream);
  value_groups<Value, backend_type> groups{buffer<std::uint64_t, backend_type>(count + 1), {}};
  exclusive_sum<backend_type>(found.data(), groups.offsets.data(), count + 1, stream);
  groups.values = buffer<Value, backend_type>(fetch<backend_type>(groups.offsets.data() + count, stream));
  const close_up<runs_type, Value> copy{sizes, loose.data(), starts.data(), groups.values.data(),
                                        groups.offsets.data()};
  launch_warps<backend_type>(parts, copy, stream);
  backend_type::wait(stream);
  return groups;
}

}  // namespace detail
}  // namespace slabkit
