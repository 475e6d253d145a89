// Prefix sums: `out[i]` becomes the sum of the elements before `in[i]`, added up in the type of `out`.
// `in` may be `out`.
#pragma once

#include <cstddef>

#include <cuda/std/functional>

#ifdef __CUDACC__
#include <cub/device/device_scan.cuh>
#endif

#include <slabkit/kernels/buffer.cuh>
#include <slabkit/kernels/primitives/cub_call.cuh>

namespace slabkit {

template <backend Backend, class In, class Sum>
  requires(Backend::on_host)
void exclusive_sum(In in, Sum* out, std::size_t count, stream_ref<Backend> /*on*/ = {}) {
  // Not `std::exclusive_scan`, which some standard libraries get wrong in place.
  Sum sum{};
  for (std::size_t i = 0; i < count; ++i, ++in) {
    const auto element = static_cast<Sum>(*in);
    out[i] = sum;
    sum += element;
  }
}

#ifdef __CUDACC__
template <backend Backend, class In, class Sum>
  requires(!Backend::on_host)
void exclusive_sum(In in, Sum* out, std::size_t count, stream_ref<Backend> stream = {}) {
  if (count == 0) return;
  detail::call_cub("cub::DeviceScan::ExclusiveScan", stream, [&](void* memory, std::size_t& bytes) {
    return cub::DeviceScan::ExclusiveScan(memory, bytes, in, out, cuda::std::plus<Sum>{}, Sum{}, count, stream.get());
  });
}
#endif

}  // namespace slabkit
