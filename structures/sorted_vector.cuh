// A map kept as sorted arrays, which each update rebuilds: the plain way to keep order on a GPU, and the rival in
// every experiment.
//
// An update sorts its batch, finds each key's rank, and copies all the pairs to a second set of arrays with the
// changes woven in. So it costs as much as the whole map, however small the batch. The sizes stay on the device, where
// `cub::DeviceMerge` could not read them; that is what lets an `_async` call drop repeats without waiting.
//
// There are only bulk calls. Queries may run at once, but an update must be ordered against every other call, as it is
// within one stream. No thread ever waits for another.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <cuda/std/functional>

#include <slabkit/structures/core/batch.cuh>
#include <slabkit/structures/core/bulk_queries.cuh>
#include <slabkit/structures/sorted_vector/ranges.cuh>
#include <slabkit/structures/sorted_vector/storage.cuh>

namespace slabkit {

/// Counts both sets of arrays. Scratch for a batch is extra.
struct sorted_vector_options {
  std::size_t initial_bytes = std::size_t{64} << 20;
  std::size_t max_bytes = std::size_t{1} << 46;
};

namespace detail::sorted {

template <class Keys, class Values>
struct copy_pair {
  Keys keys;
  Values values;

  template <class Pairs>
  SLABKIT_INLINE void operator()(const Pairs& pairs, std::uint64_t rank) const {
    write(keys, rank, pairs.key(rank));
    write(values, rank, pairs.value(rank));
  }
};

template <class Backend>
struct count_misplaced {
  std::uint64_t* count;

  template <class Pairs>
  SLABKIT_INLINE void operator()(const Pairs& pairs, std::uint64_t rank) const {
    if (!pairs.is_in_place(rank)) Backend::fetch_add(count, 1, relaxed{});
  }
};

}  // namespace detail::sorted

/// Move-only. Its calls are `basic_map`'s. When it is full, an insert takes the lowest of its new keys that fit.
template <class Key, class Value, backend Backend = gpu, class Compare = cuda::std::less<Key>>
class sorted_vector
    : public bulk_queries<sorted_vector<Key, Value, Backend, Compare>, Backend, map_types<Key, Value, Compare>, true> {
  static_assert(require_storable<Key, Value>());
  using storage_type = detail::sorted::storage<Key, Value, Backend, Compare>;
  using view_type = typename storage_type::view_type;
  using batch_type = detail::batch<Key, Value, Backend>;
  using update = detail::sorted::update;
  using count_pointer = std::uint64_t*;

 public:
  using stream_type = stream_ref<Backend>;

  sorted_vector() : sorted_vector(Compare{}) {}
  explicit sorted_vector(Compare compare) : sorted_vector(sorted_vector_options{}, compare) {}
  explicit sorted_vector(sorted_vector_options options, Compare compare = {})
      : max_pairs_(pairs_within(options.max_bytes)),
        storage_(std::min(pairs_within(options.initial_bytes), max_pairs_), compare) {}

  template <class Keys, class Values>
  std::size_t insert(Keys first, Keys last, Values values, stream_type stream = {}) {
    return apply(sorted(first, last, values, stream), update::insert, stream);
  }
  template <class Keys, class Values>
  void insert_async(Keys first, Keys last, Values values, count_pointer count_out, stream_type stream = {}) {
    enqueue(sorted(first, last, values, stream), update::insert, count_out, stream);
  }
  template <class Keys, class Values>
  void insert_async(Keys first, Keys last, Values values, stream_type stream = {}) {
    insert_async(first, last, values, count_pointer{}, stream);
  }

  template <class Keys, class Values>
  std::size_t insert_or_assign(Keys first, Keys last, Values values, stream_type stream = {}) {
    return apply(sorted(first, last, values, stream), update::assign, stream);
  }
  template <class Keys, class Values>
  void insert_or_assign_async(Keys first, Keys last, Values values, count_pointer count_out, stream_type stream = {}) {
    enqueue(sorted(first, last, values, stream), update::assign, count_out, stream);
  }
  template <class Keys, class Values>
  void insert_or_assign_async(Keys first, Keys last, Values values, stream_type stream = {}) {
    insert_or_assign_async(first, last, values, count_pointer{}, stream);
  }

  template <class Keys>
  std::size_t erase(Keys first, Keys last, stream_type stream = {}) {
    return apply(sorted(first, last, discard, stream), update::erase, stream);
  }
  template <class Keys>
  void erase_async(Keys first, Keys last, count_pointer count_out, stream_type stream = {}) {
    enqueue(sorted(first, last, discard, stream), update::erase, count_out, stream);
  }
  template <class Keys>
  void erase_async(Keys first, Keys last, stream_type stream = {}) {
    erase_async(first, last, count_pointer{}, stream);
  }

  template <class High>
  std::size_t erase_range(const Key& low, const High& high, stream_type stream = {}) {
    const scratch<std::uint64_t, Backend> count(1, stream);
    erase_range_async(low, high, count.data(), stream);
    return fetch<Backend>(count.data(), stream);
  }
  template <class High>
  void erase_range_async(const Key& low, const High& high, count_pointer count_out, stream_type stream = {}) {
    if (count_out != nullptr) require_accessible<Backend>(count_out);
    storage_.cut(intervals<Key, Compare>{view().compare}.between(low, high), count_out, stream);
  }
  template <class High>
  void erase_range_async(const Key& low, const High& high, stream_type stream = {}) {
    erase_range_async(low, high, count_pointer{}, stream);
  }

  /// These hide the shared layer's, in which each thread writes its own query's pairs.
  template <class Lows, class Highs, class Keys, class Values, class Counts>
  void range_async(Lows first, Lows last, Highs highs, std::size_t limit, Keys keys_out, Values values_out,
                   Counts counts_out, stream_type stream = {}) const {
    const std::size_t count = detail::batch_size(first, last);
    if (count == 0) return;
    require_accessible<Backend>(first, highs, counts_out);
    if (limit != 0) require_accessible<Backend>(keys_out, values_out);
    using kernel = detail::sorted::range_kernel<view_type, detail::span_list<Lows, Highs>, Keys, Values, Counts>;
    launch_warps<Backend>(ceil_div(count, Backend::warp_size),
                          kernel{view(), {first, highs}, count, limit, keys_out, values_out, counts_out}, stream);
  }
  template <class Lows, class Highs, class Keys, class Values, class Counts>
  void range(Lows first, Lows last, Highs highs, std::size_t limit, Keys keys_out, Values values_out, Counts counts_out,
             stream_type stream = {}) const {
    range_async(first, last, highs, limit, keys_out, values_out, counts_out, stream);
    Backend::wait(stream);
  }

  template <class Keys, class Values>
  void copy_to(Keys keys_out, Values values_out, stream_type stream = {}) const {
    if (size(stream) == 0) return;
    copy_to_async(keys_out, values_out, stream);
    Backend::wait(stream);
  }
  template <class Keys, class Values>
  void copy_to_async(Keys keys_out, Values values_out, stream_type stream = {}) const {
    require_accessible<Backend>(keys_out, values_out);
    storage_.walk(detail::sorted::copy_pair<Keys, Values>{keys_out, values_out}, stream);
  }

  [[nodiscard]] std::size_t size(stream_type stream = {}) const { return storage_.size(stream); }
  /// The bytes that the pairs take in both sets of arrays, without the room that is only reserved.
  [[nodiscard]] std::size_t memory_usage(stream_type stream = {}) const {
    return storage_type::bytes_for(size(stream));
  }

  void reserve(std::size_t pairs, stream_type stream = {}) {
    if (pairs > max_pairs_) throw out_of_memory("the reservation exceeds the sorted_vector's max_bytes");
    if (pairs > storage_.capacity()) storage_.grow(pairs, stream);
  }

  void clear(stream_type stream = {}) {
    storage_.clear(stream);
    Backend::wait(stream);
  }

  void wait(stream_type stream = {}) const {
    throw_if_any(owner<Backend, no_value>::take_losses(storage_.books(), stream));
  }

  void validate(stream_type stream = {}) const {
    if (size(stream) > storage_.capacity()) throw broken_invariant("sorted_vector: the size is within the capacity");
    scratch<std::uint64_t, Backend> misplaced(1, stream);
    misplaced.zero(stream);
    storage_.walk(detail::sorted::count_misplaced<Backend>{misplaced.data()}, stream);
    if (fetch<Backend>(misplaced.data(), stream) != 0) {
      throw broken_invariant("sorted_vector: the keys ascend, and the index repeats them");
    }
  }

  /// What the bulk queries read through.
  [[nodiscard]] const view_type& view() const { return storage_.view(); }

 private:
  static std::size_t pairs_within(std::size_t bytes) {
    std::size_t pairs = 0;
    for (std::size_t step = std::size_t{1} << 42; step != 0; step /= 2) {
      if (storage_type::bytes_for(pairs + step) <= bytes) pairs += step;
    }
    return pairs;
  }

  template <class Keys, class Values>
  [[nodiscard]] batch_type sorted(Keys first, Keys last, Values values, stream_type stream) const {
    batch_type items(first, last, values, stream);
    items.template sort<!std::is_same_v<Values, discard_t>>(view().compare);
    return items;
  }

  void enqueue(const batch_type& items, update kind, count_pointer count_out, stream_type stream) {
    if (count_out != nullptr) require_accessible<Backend>(count_out);
    storage_.apply(items.view(), kind, {count_out, &storage_.books()->lost}, stream);
  }

  std::size_t apply(const batch_type& items, update kind, stream_type stream) {
    receipt latest = attempt(items, kind, stream);
    std::size_t done = latest.done;
    while (latest.lost.refused != 0 && grow_by(latest.lost.refused, stream)) {
      latest = attempt(items, kind, stream);
      done += latest.done;
    }
    throw_if_any(latest.lost);
    return done;
  }

  receipt attempt(const batch_type& items, update kind, stream_type stream) {
    scratch<receipt, Backend> outcome(1, stream);
    outcome.zero(stream);
    storage_.apply(items.view(), kind, {&outcome.data()->done, &outcome.data()->lost}, stream);
    return fetch<Backend>(outcome.data(), stream);
  }

  /// Doubles if it can, so that growing costs no more than a constant for each pair. False if it cannot grow at all.
  bool grow_by(std::size_t pairs, stream_type stream) {
    const std::size_t capacity = storage_.capacity();
    for (const std::size_t wanted : {capacity + std::max(capacity, pairs), capacity + pairs}) {
      try {
        reserve(std::min(wanted, max_pairs_), stream);
        break;
      } catch (const out_of_memory&) {  // NOLINT(bugprone-empty-catch): the caller reports the items that were refused.
      }
    }
    return storage_.capacity() > capacity;
  }

  std::size_t max_pairs_;
  storage_type storage_;
};

}  // namespace slabkit
