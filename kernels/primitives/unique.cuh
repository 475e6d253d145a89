// Keeps each element whose key is not `equal` to the one before it, and writes their number to the backend's memory.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#include <cub/device/device_select.cuh>
#include <thrust/iterator/discard_iterator.h>

#include <slabkit/kernels/primitives/iterators.cuh>
#endif

#include <slabkit/kernels/buffer.cuh>
#include <slabkit/kernels/primitives/cub_call.cuh>

namespace slabkit {
namespace detail {

/// Calls `keep(from, to)` for the first element of each run.
template <class Keys, class Equal, class Keep>
std::uint64_t keep_run_heads(Keys keys, std::size_t count, Equal equal, Keep keep) {
  std::ptrdiff_t kept = 0;
  for (std::ptrdiff_t i = 0; i < static_cast<std::ptrdiff_t>(count); ++i) {
    if (i == 0 || !equal(keys[i - 1], keys[i])) keep(i, kept++);
  }
  return static_cast<std::uint64_t>(kept);
}

}  // namespace detail

template <backend Backend, class KeysIn, class ValuesIn, class KeysOut, class ValuesOut, class Equal>
  requires(Backend::on_host)
void unique_pairs(KeysIn keys_in, ValuesIn values_in, KeysOut keys_out, ValuesOut values_out, std::uint64_t* count_out,
                  std::size_t count, Equal equal, stream_ref<Backend> /*on*/ = {}) {
  *count_out = detail::keep_run_heads(keys_in, count, equal, [&](std::ptrdiff_t from, std::ptrdiff_t to) {
    keys_out[to] = keys_in[from];
    values_out[to] = values_in[from];
  });
}

template <backend Backend, class KeysIn, class KeysOut, class Equal>
  requires(Backend::on_host)
void unique_keys(KeysIn keys_in, KeysOut keys_out, std::uint64_t* count_out, std::size_t count, Equal equal,
                 stream_ref<Backend> /*on*/ = {}) {
  *count_out = detail::keep_run_heads(keys_in, count, equal,
                                      [&](std::ptrdiff_t from, std::ptrdiff_t to) { keys_out[to] = keys_in[from]; });
}

#ifdef __CUDACC__
template <backend Backend, class KeysIn, class ValuesIn, class KeysOut, class ValuesOut, class Equal>
  requires(!Backend::on_host)
void unique_pairs(KeysIn keys_in, ValuesIn values_in, KeysOut keys_out, ValuesOut values_out, std::uint64_t* count_out,
                  std::size_t count, Equal equal, stream_ref<Backend> stream = {}) {
  detail::call_cub("cub::DeviceSelect::UniqueByKey", stream, [&](void* memory, std::size_t& bytes) {
    return cub::DeviceSelect::UniqueByKey(memory, bytes, keys_in, values_in, keys_out, values_out, count_out, count,
                                          equal, stream.get());
  });
}

template <backend Backend, class KeysIn, class KeysOut, class Equal>
  requires(!Backend::on_host)
void unique_keys(KeysIn keys_in, KeysOut keys_out, std::uint64_t* count_out, std::size_t count, Equal equal,
                 stream_ref<Backend> stream = {}) {
  // `cub::DeviceSelect::Unique` takes no predicate.
  unique_pairs<Backend>(keys_in, detail::constant_iterator<char>(0), keys_out, thrust::discard_iterator<>(), count_out,
                        count, equal, stream);
}
#endif

}  // namespace slabkit
