// The default backend. Under a plain C++ compiler it is only a name.
#pragma once

#ifdef __CUDACC__
#include <slabkit/kernels/gpu/address_space.cuh>
#include <slabkit/kernels/gpu/atomics.cuh>
#include <slabkit/kernels/gpu/lanes.cuh>
#include <slabkit/kernels/gpu/runtime.cuh>
#include <slabkit/kernels/probes.cuh>
#endif

namespace slabkit {

struct gpu;

#ifdef __CUDACC__
struct gpu : detail::gpu_atomics, detail::gpu_lanes, detail::gpu_runtime, silent_probes {
  static constexpr const char* name = "gpu";
  static constexpr bool on_host = false;
  using address_space = detail::gpu_address_space;
};
#endif

}  // namespace slabkit
