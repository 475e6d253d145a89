// The GPU LSM's levels: how kernels search, merge and count them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>

#include <cuda/std/optional>
#include <cuda/std/utility>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#ifdef __CUDACC__
#include <cub/device/device_merge.cuh>
#endif

#include <slabkit/kernels/primitives/cub_call.cuh>
#include <slabkit/kernels/primitives/iterators.cuh>
#include <slabkit/structures/core/context.cuh>
#include <slabkit/structures/core/query_kernels.cuh>

namespace slabkit::papers::lsm {

enum class update : std::uint8_t { insert, assign, erase };

/// An entry's place in the log, in which the levels follow each other, oldest first.
using position = std::uint32_t;
inline constexpr std::size_t most_entries = std::numeric_limits<position>::max();
/// One for each size class, and the batch that is about to merge.
inline constexpr int most_levels = std::numeric_limits<position>::digits + 1;

/// The arrays hold the log this many times over, and a level lies on one side. A merge reads at most two and writes to
/// another, so nothing is copied back.
inline constexpr std::size_t sides = 3;

template <class Key, class Value>
struct entries {
  Key* keys;
  Value* values;
  bool* erased;
};

struct level {
  std::size_t begin;  ///< In the arrays.
  position first;     ///< In the log.
  position size;

  static level at(std::size_t first, std::size_t size, std::size_t side_start) {
    return {side_start + first, static_cast<position>(first), static_cast<position>(size)};
  }
  [[nodiscard]] std::size_t side_start() const { return begin - first; }
};

/// The levels, as a source of `queries`.
template <class Key, class Value, class Backend, class Compare>
struct levels {
  using backend_type = Backend;
  using key_type = Key;
  using mapped_type = Value;
  using key_compare = Compare;

  entries<Key, Value> log;
  const level* table;
  int count;
  Compare compare;

  template <class Ask>
  SLABKIT_INLINE void read(tile<Backend> /*lanes*/, Ask ask) const {
    ask(queries<levels>(*this, compare));
  }

  [[nodiscard]] SLABKIT_INLINE cuda::std::optional<Value> find(const Key& key) const {
    const cuda::std::optional<std::size_t> entry = newest_entry(key, 0);
    if (!entry || log.erased[*entry]) return {};
    return log.values[*entry];
  }

  /// Merges the levels as it goes, with a cursor in each.
  template <class Position, class Reader>
  SLABKIT_INLINE void scan(const Position& from, Reader reader) const {
    position cursors[most_levels];
    for (int i = 0; i < count; ++i) cursors[i] = rank_in(table[i], from);
    for (const Key* least = least_at(cursors); least != nullptr; least = least_at(cursors)) {
      const just_after<Key, Compare> reached{*least, compare};
      std::size_t newest = 0;
      for (int i = 0; i < count; ++i) {
        const level each = table[i];
        const auto has_it = [&] { return cursors[i] != each.size && reached(log.keys[each.begin + cursors[i]]); };
        if (!has_it()) continue;
        ++cursors[i];
        if (has_it()) cursors[i] = rank_in(each, reached);
        newest = each.begin + cursors[i] - 1;
      }
      if (!log.erased[newest] && !reader(log.keys[newest], log.values[newest])) return;
    }
  }

  template <class Position>
  [[nodiscard]] SLABKIT_INLINE cuda::std::optional<cuda::std::pair<Key, Value>> last_before(const Position& at) const {
    for (moving_position<Position, Key, Compare> before(at, compare);;) {
      cuda::std::optional<std::size_t> greatest;
      for (int i = 0; i < count; ++i) {
        const position rank = rank_in(table[i], before);
        const std::size_t entry = table[i].begin + rank - 1;
        if (rank != 0 && (!greatest || !compare(log.keys[entry], log.keys[*greatest]))) greatest = entry;
      }
      if (!greatest) return {};
      if (!log.erased[*greatest]) return cuda::std::pair<Key, Value>{log.keys[*greatest], log.values[*greatest]};
      before.move_before(log.keys[*greatest]);
    }
  }

  /// The number of a level's entries that are before a position.
  template <class Position>
  [[nodiscard]] SLABKIT_INLINE position rank_in(level searched, const Position& before) const {
    const Key* const keys = log.keys + searched.begin;
    position rank = 0;
    for (position left = searched.size; left > 1; left -= left / 2)
      rank += before(keys[rank + (left / 2)]) ? left / 2 : 0;
    return rank + (before(keys[rank]) ? 1 : 0);
  }

  /// Among the levels from `oldest` on.
  [[nodiscard]] SLABKIT_INLINE cuda::std::optional<std::size_t> newest_entry(const Key& key, int oldest) const {
    for (int i = count - 1; i >= oldest; --i) {
      const level each = table[i];
      const position rank = rank_in(each, just_after<Key, Compare>{key, compare});
      if (rank != 0 && !compare(log.keys[each.begin + rank - 1], key)) return each.begin + rank - 1;
    }
    return {};
  }

  [[nodiscard]] SLABKIT_INLINE bool is_last_of_equals(level in, std::size_t entry) const {
    return entry + 1 == in.begin + in.size || compare(log.keys[entry], log.keys[entry + 1]);
  }

  /// The number of the level that holds a position, and where its entry is in the arrays.
  [[nodiscard]] SLABKIT_INLINE cuda::std::pair<int, std::size_t> locate(std::size_t at) const {
    int i = 0;
    while (at - table[i].first >= table[i].size) ++i;
    return {i, table[i].begin + (at - table[i].first)};
  }

 private:
  [[nodiscard]] SLABKIT_INLINE const Key* least_at(const position* cursors) const {
    const Key* least = nullptr;
    for (int i = 0; i < count; ++i) {
      const Key* const key = log.keys + table[i].begin + cursors[i];
      if (cursors[i] != table[i].size && (least == nullptr || compare(*key, *least))) least = key;
    }
    return least;
  }
};

/// Marks a sorted batch as pairs or as tombstones. An `insert` of a present key is made to repeat that key's value.
template <class Levels>
struct settle_batch {
  using backend_type = typename Levels::backend_type;

  Levels older;
  level batch;
  update kind;
  std::uint64_t* changes;  ///< May be null.

  SLABKIT_INLINE void operator()(tile<backend_type> warp, std::size_t index) const {
    const std::size_t i = (index * backend_type::warp_size) + warp.lane();
    const std::size_t entry = batch.begin + i;
    if (i < batch.size) older.log.erased[entry] = kind == update::erase;
    if (kind != update::insert && changes == nullptr) return;
    bool is_change = false;
    if (i < batch.size && older.is_last_of_equals(batch, entry)) {
      const auto present = older.find(older.log.keys[entry]);
      if (present && kind == update::insert) older.log.values[entry] = *present;
      is_change = present.has_value() == (kind == update::erase);
    }
    if (changes != nullptr) tally(warp, is_change, changes);
  }
};

struct record_level {
  level* slot;
  level newest;
  SLABKIT_HD void operator()(std::size_t /*thread*/) const { *slot = newest; }
};

/// `cub::DeviceMerge` is not stable, so it is given keys that their positions make distinct. Only the keys are stored.
template <class Key>
struct placed_key {
  cell<Key> key;
  position place;
};

template <class Key, class Compare>
struct older_first {
  Compare compare;
  SLABKIT_INLINE bool operator()(const placed_key<Key>& a, const placed_key<Key>& b) const {
    return a.place < b.place ? !compare(b.key.value(), a.key.value()) : compare(a.key.value(), b.key.value());
  }
};

template <class Key>
struct read_key {
  const Key* side;
  SLABKIT_INLINE placed_key<Key> operator()(std::int64_t place) const {
    return {cell<Key>::of(side[place]), static_cast<position>(place)};
  }
};

/// Stores a merged key, and fetches the rest of its entry.
template <class Key, class Value>
struct write_entry {
  entries<Key, Value> log;
  level older;
  level newer;
  std::size_t target;

  SLABKIT_INLINE void operator()(std::int64_t rank, const placed_key<Key>& merged) const {
    const level& from = merged.place < newer.first ? older : newer;
    const std::size_t source = from.begin + (merged.place - from.first);
    const Value value = log.values[source];
    const bool erased = log.erased[source];
    log.keys[target + rank] = merged.key.value();
    log.values[target + rank] = value;
    log.erased[target + rank] = erased;
  }
};

template <class Backend, class Key, class Value, class Compare>
void merge(entries<Key, Value> log, level older, level newer, level both, Compare compare,
           [[maybe_unused]] stream_ref<Backend> stream) {
  const auto keys_of = [&](const level& source) {
    return thrust::make_transform_iterator(thrust::counting_iterator<std::int64_t>(source.first),
                                           read_key<Key>{log.keys + source.side_start()});
  };
  const auto first = keys_of(older);
  const auto second = keys_of(newer);
  const write_entry<Key, Value> write{log, older, newer, both.begin};
  const detail::tabulate_output_iterator<write_entry<Key, Value>> out(write);
  const older_first<Key, Compare> order{compare};
  if constexpr (Backend::on_host) {
    std::merge(first, first + older.size, second, second + newer.size, out, order);
  } else {
#ifdef __CUDACC__
    detail::call_cub("cub::DeviceMerge::MergeKeys", stream, [&](void* memory, std::size_t& bytes) {
      return cub::DeviceMerge::MergeKeys(memory, bytes, first, older.size, second, newer.size, out, order,
                                         stream.get());
    });
#endif
  }
}

/// Gives each position a 1 if its entry is neither stale nor a tombstone, and the end of the log a 0.
template <class Levels>
struct mark_live {
  Levels all;
  std::size_t length;
  position* marks;

  SLABKIT_HD void operator()(std::size_t at) const { marks[at] = at < length && is_live(at) ? 1 : 0; }

  [[nodiscard]] SLABKIT_HD bool is_live(std::size_t at) const {
    const auto [number, entry] = all.locate(at);
    return !all.log.erased[entry] && all.is_last_of_equals(all.table[number], entry) &&
           !all.newest_entry(all.log.keys[entry], number + 1);
  }
};

/// A live pair's rank is the number of live entries, over all levels, that have lower keys.
template <class Levels, class Keys, class Values>
struct copy_live {
  Levels all;
  const position* live_before;
  Keys keys;
  Values values;

  SLABKIT_HD void operator()(std::size_t at) const {
    if (live_before[at + 1] == live_before[at]) return;
    const auto [number, entry] = all.locate(at);
    const just_before<typename Levels::key_type, typename Levels::key_compare> below{all.log.keys[entry], all.compare};
    std::size_t rank = 0;
    for (int i = 0; i < all.count; ++i) {
      const level each = all.table[i];
      rank += live_before[i == number ? at : each.first + all.rank_in(each, below)] - live_before[each.first];
    }
    detail::write(keys, rank, all.log.keys[entry]);
    detail::write(values, rank, all.log.values[entry]);
  }
};

template <class Levels>
struct count_misplaced {
  Levels all;
  std::uint64_t* count;

  SLABKIT_HD void operator()(std::size_t at) const {
    const auto [number, entry] = all.locate(at);
    if (at != all.table[number].first && all.compare(all.log.keys[entry], all.log.keys[entry - 1])) {
      Levels::backend_type::fetch_add(count, 1, relaxed{});
    }
  }
};

}  // namespace slabkit::papers::lsm
