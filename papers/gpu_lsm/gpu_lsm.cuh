// The GPU LSM of Ashkiani, Li, Farach-Colton, Amenta and Owens: a log of updates, kept as a few sorted levels.
//
// A batch is sorted and becomes the newest level. It then merges with each older level that is no larger, to the
// nearest power of two; with batches of one size b, that is a binary counter whose level i is empty or holds b * 2^i
// entries. An erase is a tombstone. A key's newest entry is the one that counts: the last of its equals in the newest
// level that has it. The others are stale, and stay until the log is full.
//
// `insert_or_assign_async` and `erase_async` are the paper's updates, and read nothing. `insert`, which leaves a
// present key's value alone, and any call that gives a count, also search the levels for each key of the batch.
//
// There are only bulk calls. Queries may run at once, but an update must be ordered against every other call. The host
// keeps the levels' sizes, as `cub::DeviceMerge` needs, so no call can be captured in a graph.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>

#include <cuda/std/functional>

#include <slabkit/kernels/primitives/scan.cuh>
#include <slabkit/papers/gpu_lsm/levels.cuh>
#include <slabkit/structures/core/batch.cuh>
#include <slabkit/structures/core/bulk_queries.cuh>

namespace slabkit::papers {

/// Move-only. Its calls are `basic_map`'s, but that an `_async` update which finds the log full waits, drops the stale
/// entries, and grows the log if it must. Every item of a batch takes room, tombstones and repeats included.
template <class Key, class Value, backend Backend = gpu, class Compare = cuda::std::less<Key>>
class gpu_lsm
    : public bulk_queries<gpu_lsm<Key, Value, Backend, Compare>, Backend, map_types<Key, Value, Compare>, true> {
  static_assert(require_storable<Key, Value>());
  static_assert(!std::is_floating_point_v<Key>, "slabkit: gpu_lsm takes no floating-point keys");

  using view_type = lsm::levels<Key, Value, Backend, Compare>;
  using batch_type = detail::batch<Key, Value, Backend>;
  using count_pointer = std::uint64_t*;
  using level = lsm::level;
  using update = lsm::update;

 public:
  using stream_type = stream_ref<Backend>;
  static constexpr bool is_capturable = false;

  explicit gpu_lsm(Compare compare = {}) : compare_(compare) {}

  template <class Keys, class Values>
  std::size_t insert(Keys first, Keys last, Values values, stream_type stream = {}) {
    return counting([&](count_pointer count) { insert_async(first, last, values, count, stream); }, stream);
  }
  template <class Keys, class Values>
  void insert_async(Keys first, Keys last, Values values, count_pointer count_out, stream_type stream = {}) {
    append(batch_type(first, last, values, stream), update::insert, count_out, stream);
  }
  template <class Keys, class Values>
  void insert_async(Keys first, Keys last, Values values, stream_type stream = {}) {
    insert_async(first, last, values, count_pointer{}, stream);
  }

  template <class Keys, class Values>
  std::size_t insert_or_assign(Keys first, Keys last, Values values, stream_type stream = {}) {
    return counting([&](count_pointer count) { insert_or_assign_async(first, last, values, count, stream); }, stream);
  }
  template <class Keys, class Values>
  void insert_or_assign_async(Keys first, Keys last, Values values, count_pointer count_out, stream_type stream = {}) {
    append(batch_type(first, last, values, stream), update::assign, count_out, stream);
  }
  template <class Keys, class Values>
  void insert_or_assign_async(Keys first, Keys last, Values values, stream_type stream = {}) {
    insert_or_assign_async(first, last, values, count_pointer{}, stream);
  }

  template <class Keys>
  std::size_t erase(Keys first, Keys last, stream_type stream = {}) {
    return counting([&](count_pointer count) { erase_async(first, last, count, stream); }, stream);
  }
  template <class Keys>
  void erase_async(Keys first, Keys last, count_pointer count_out, stream_type stream = {}) {
    append(batch_type(first, last, discard, stream), update::erase, count_out, stream);
  }
  template <class Keys>
  void erase_async(Keys first, Keys last, stream_type stream = {}) {
    erase_async(first, last, count_pointer{}, stream);
  }

  template <class Keys, class Values>
  void copy_to(Keys keys_out, Values values_out, stream_type stream = {}) const {
    const census live(*this, stream);
    if (live.total == 0) return;
    require_accessible<Backend>(keys_out, values_out);
    live.copy_to(keys_out, values_out);
    Backend::wait(stream);
  }

  /// It reads the whole log.
  [[nodiscard]] std::size_t size(stream_type stream = {}) const { return census(*this, stream).total; }
  /// The bytes of the entries, stale or not, on all three sides.
  [[nodiscard]] std::size_t memory_usage(stream_type /*stream*/ = {}) const {
    return lsm::sides * length() * (sizeof(Key) + sizeof(Value) + sizeof(bool));
  }

  void reserve(std::size_t pairs, stream_type stream = {}) {
    const census live(*this, stream);
    if (pairs > live.total && pairs - live.total > capacity() - length()) clean_up(live, pairs, stream);
  }

  void clear(stream_type stream = {}) {
    Backend::wait(stream);
    levels_.clear();
  }

  void wait(stream_type stream = {}) const { Backend::wait(stream); }

  void validate(stream_type stream = {}) const {
    if (std::ranges::adjacent_find(levels_, must_merge) != levels_.end()) {
      throw broken_invariant("gpu_lsm: each level is of a smaller size class than the one before");
    }
    const auto count_misplaced = [&](count_pointer count) {
      Backend::zero(count, sizeof(*count), stream);
      Backend::launch(length(), lsm::count_misplaced<view_type>{view(), count}, stream);
    };
    if (counting(count_misplaced, stream) != 0) throw broken_invariant("gpu_lsm: each level is sorted");
  }

  /// What the bulk queries read through.
  [[nodiscard]] view_type view() const {
    return {{keys_.data(), values_.data(), erased_.data()}, table_.data(), static_cast<int>(levels_.size()), compare_};
  }

 private:
  /// Numbers the entries that are neither stale nor tombstones, and waits for their total.
  struct census {
    census(const gpu_lsm& map, stream_type on)
        : levels(map.view()), length(map.length()), stream(on), live_before(length + 1, on) {
      Backend::launch(length + 1, lsm::mark_live<view_type>{levels, length, live_before.data()}, stream);
      exclusive_sum<Backend>(live_before.data(), live_before.data(), length + 1, stream);
      total = fetch<Backend>(live_before.data() + length, stream);
    }

    template <class Keys, class Values>
    void copy_to(Keys keys, Values values) const {
      Backend::launch(length, lsm::copy_live<view_type, Keys, Values>{levels, live_before.data(), keys, values},
                      stream);
    }

    view_type levels;
    std::size_t length;
    stream_type stream;
    scratch<lsm::position, Backend> live_before;
    std::size_t total;
  };

  static bool must_merge(const level& older, const level& newer) {
    return std::bit_width(older.size) <= std::bit_width(newer.size);
  }

  template <class Enqueue>
  static std::size_t counting(Enqueue enqueue, stream_type stream) {
    const scratch<std::uint64_t, Backend> count(1, stream);
    enqueue(count.data());
    return fetch<Backend>(count.data(), stream);
  }

  [[nodiscard]] std::size_t length() const { return levels_.empty() ? 0 : levels_.back().first + levels_.back().size; }
  [[nodiscard]] std::size_t capacity() const { return erased_.size() / lsm::sides; }

  void append(const batch_type& items, update kind, count_pointer count_out, stream_type stream) {
    if (count_out != nullptr) {
      require_accessible<Backend>(count_out);
      Backend::zero(count_out, sizeof(*count_out), stream);
    }
    if (items.size() == 0) return;
    if (items.size() > capacity() - length()) make_room(items.size(), stream);
    const level added = sort(items.view(), kind, stream);
    launch_warps<Backend>(ceil_div<std::size_t>(added.size, Backend::warp_size),
                          lsm::settle_batch<view_type>{view(), added, kind, count_out}, stream);
    push(added, stream);
    while (levels_.size() > 1 && must_merge(levels_.end()[-2], levels_.back())) merge_newest(stream);
  }

  /// Into the end of the log.
  level sort(const detail::batch_view<Key, Value>& batch, update kind, stream_type stream) {
    const level to = level::at(length(), batch.count, 0);
    if (kind == update::erase) {
      sort_keys<Backend>(batch.keys, keys_.data() + to.begin, batch.count, compare_, stream);
    } else {
      sort_pairs<Backend>(batch.keys, keys_.data() + to.begin, batch.values, values_.data() + to.begin, batch.count,
                          compare_, stream);
    }
    return to;
  }

  void merge_newest(stream_type stream) {
    const level newer = levels_.back();
    const level older = levels_.end()[-2];
    std::size_t side = 0;
    while (side == older.side_start() || side == newer.side_start()) side += capacity();
    const level both = level::at(older.first, older.size + newer.size, side);
    lsm::merge<Backend>(view().log, older, newer, both, compare_, stream);
    levels_.resize(levels_.size() - 2);
    push(both, stream);
  }

  void push(const level& newest, stream_type stream) {
    Backend::launch(1, lsm::record_level{table_.data() + levels_.size(), newest}, stream);
    levels_.push_back(newest);
  }

  /// Leaves about half of the log free, so that cleaning up costs a constant for each entry.
  void make_room(std::size_t entries, stream_type stream) {
    const census live(*this, stream);
    const std::size_t needed = live.total + entries;
    clean_up(live, std::max(needed, std::min(2 * needed, lsm::most_entries)), stream);
  }

  /// Leaves the live pairs as one level, in a log with room for `entries`. If memory is short, nothing changes.
  void clean_up(const census& live, std::size_t entries, stream_type stream) {
    if (entries > lsm::most_entries) throw out_of_memory("a gpu_lsm holds fewer than 2^32 entries");
    const scratch<Key, Backend> keys(live.total, stream);
    const scratch<Value, Backend> values(live.total, stream);
    live.copy_to(keys.data(), values.data());
    if (entries > capacity()) {
      buffer<Key, Backend> more_keys(lsm::sides * entries);
      buffer<Value, Backend> more_values(lsm::sides * entries);
      buffer<bool, Backend> more_erased(lsm::sides * entries);
      Backend::wait(stream);
      keys_ = std::move(more_keys);
      values_ = std::move(more_values);
      erased_ = std::move(more_erased);
    }
    levels_.clear();
    Backend::copy(keys_.data(), keys.data(), live.total * sizeof(Key), stream);
    Backend::copy(values_.data(), values.data(), live.total * sizeof(Value), stream);
    Backend::zero(erased_.data(), live.total, stream);
    if (live.total != 0) push(level::at(0, live.total, 0), stream);
    Backend::wait(stream);
  }

  Compare compare_;
  buffer<Key, Backend> keys_;
  buffer<Value, Backend> values_;
  buffer<bool, Backend> erased_;
  std::vector<level> levels_;                       ///< Oldest first.
  buffer<level, Backend> table_{lsm::most_levels};  ///< The same, for kernels.
};

}  // namespace slabkit::papers
