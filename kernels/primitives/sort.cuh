// Stable sorts. -0.0 equals 0.0, and NaN keys go to either end without disturbing the rest.
#pragma once

#include <algorithm>
#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#ifdef __CUDACC__
#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>
#endif

#include <slabkit/kernels/buffer.cuh>
#include <slabkit/kernels/cpu/sort.cuh>
#include <slabkit/kernels/primitives/cub_call.cuh>
#include <slabkit/kernels/primitives/order.cuh>

namespace slabkit {
namespace detail {

/// The simulator's threads are not real ones.
template <class Backend>
std::size_t sorting_threads() {
  return std::is_same_v<Backend, cpu> ? Backend::resident_threads() : 1;
}

}  // namespace detail

template <backend Backend, class Key, class Compare>
  requires(Backend::on_host)
void sort_keys(const Key* in, Key* out, std::size_t count, Compare compare, stream_ref<Backend> /*on*/ = {}) {
  const detail::nan_last<Key, Compare> less{compare};
  detail::sort_on_threads(out, std::copy_n(in, count, out), less, detail::sorting_threads<Backend>());
}

template <backend Backend, class Key, class Value, class Compare>
  requires(Backend::on_host)
void sort_pairs(const Key* in, Key* out, const Value* values_in, Value* values_out, std::size_t count, Compare compare,
                stream_ref<Backend> /*on*/ = {}) {
  std::vector<std::pair<Key, Value>> pairs;
  pairs.reserve(count);
  for (std::size_t i = 0; i < count; ++i) pairs.emplace_back(in[i], values_in[i]);
  const detail::nan_last<Key, Compare> less{compare};
  const auto by_key = [&](const auto& a, const auto& b) { return less(a.first, b.first); };
  detail::sort_on_threads(pairs.data(), pairs.data() + count, by_key, detail::sorting_threads<Backend>());
  for (std::size_t i = 0; i < count; ++i) std::tie(out[i], values_out[i]) = pairs[i];
}

#ifdef __CUDACC__
namespace detail {

template <class Key, class Compare>
concept sorts_by_radix = std::is_arithmetic_v<Key> && sizeof(Key) <= 8 && ascending<Compare, Key>;

}  // namespace detail

template <backend Backend, class Key, class Compare>
  requires(!Backend::on_host)
void sort_keys(const Key* in, Key* out, std::size_t count, [[maybe_unused]] Compare compare,
               stream_ref<Backend> stream = {}) {
  if (count == 0) return;
  if constexpr (detail::sorts_by_radix<Key, Compare>) {
    detail::call_cub("cub::DeviceRadixSort::SortKeys", stream, [&](void* memory, std::size_t& bytes) {
      return cub::DeviceRadixSort::SortKeys(memory, bytes, in, out, count, 0, 8 * sizeof(Key), stream.get());
    });
  } else {
    const detail::nan_last<Key, Compare> less{compare};
    detail::call_cub("cub::DeviceMergeSort::StableSortKeysCopy", stream, [&](void* memory, std::size_t& bytes) {
      return cub::DeviceMergeSort::StableSortKeysCopy(memory, bytes, detail::for_cub(in), detail::for_cub(out), count,
                                                      less, stream.get());
    });
  }
}

template <backend Backend, class Key, class Value, class Compare>
  requires(!Backend::on_host)
void sort_pairs(const Key* in, Key* out, const Value* values_in, Value* values_out, std::size_t count,
                [[maybe_unused]] Compare compare, stream_ref<Backend> stream = {}) {
  if (count == 0) return;
  if constexpr (detail::sorts_by_radix<Key, Compare>) {
    detail::call_cub("cub::DeviceRadixSort::SortPairs", stream, [&](void* memory, std::size_t& bytes) {
      return cub::DeviceRadixSort::SortPairs(memory, bytes, in, out, detail::for_cub(values_in),
                                             detail::for_cub(values_out), count, 0, 8 * sizeof(Key), stream.get());
    });
  } else {
    // CUB promises a stable merge sort of pairs only in place.
    Backend::copy(out, in, count * sizeof(Key), stream);
    Backend::copy(values_out, values_in, count * sizeof(Value), stream);
    const detail::nan_last<Key, Compare> less{compare};
    detail::call_cub("cub::DeviceMergeSort::StableSortPairs", stream, [&](void* memory, std::size_t& bytes) {
      return cub::DeviceMergeSort::StableSortPairs(memory, bytes, detail::for_cub(out), detail::for_cub(values_out),
                                                   count, less, stream.get());
    });
  }
}
#endif

}  // namespace slabkit
