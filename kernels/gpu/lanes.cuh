// The warp instructions that `tile` is built on. As with the atomics, the host's versions are never called.
#pragma once

#include <cstdint>

#include <cuda/std/bit>
#include <nv/target>

#include <slabkit/kernels/words.cuh>

namespace slabkit::detail {

struct gpu_lanes {
  static constexpr int warp_size = 32;

  SLABKIT_INLINE static int lane() {
    NV_IF_ELSE_TARGET(NV_IS_DEVICE, (int id; asm("mov.u32 %0, %%laneid;" : "=r"(id)); return id;), (return 0;))
  }

  /// Some of the lanes that are at this call now, always with the caller. All of them get the same answer.
  ///
  /// Adding the caller's own lane changes nothing, but stops ptxas from taking the mask to be the same in every lane
  /// that runs later code together. It need not be: two tiles of a warp can merge in a loop.
  SLABKIT_INLINE static lane_mask active_lanes() {
    NV_IF_ELSE_TARGET(NV_IS_DEVICE, (return __activemask() | (lane_mask{1} << lane());), (return 1;))
  }

  SLABKIT_INLINE static lane_mask ballot([[maybe_unused]] lane_mask lanes, [[maybe_unused]] bool vote) {
    NV_IF_ELSE_TARGET(NV_IS_DEVICE, (return __ballot_sync(lanes, vote);), (return 0;))
  }

  template <word T>
  SLABKIT_INLINE static lane_mask match([[maybe_unused]] lane_mask lanes, [[maybe_unused]] T value) {
    NV_IF_ELSE_TARGET(NV_IS_DEVICE, (return __match_any_sync(lanes, value);), (return 0;))
  }

  SLABKIT_INLINE static std::uint32_t shuffle([[maybe_unused]] lane_mask lanes, std::uint32_t value,
                                              [[maybe_unused]] int source) {
    NV_IF_ELSE_TARGET(NV_IS_DEVICE, (return __shfl_sync(lanes, value, source);), (return value;))
  }

  /// The sum over `lanes`, modulo 2^32.
  SLABKIT_INLINE static std::uint32_t sum([[maybe_unused]] lane_mask lanes, std::uint32_t value) {
    NV_IF_TARGET(NV_PROVIDES_SM_80, (return __reduce_add_sync(lanes, value);))
    std::uint32_t total = 0;
    for (int bit = 0; bit < 32 && ballot(lanes, (value >> bit) != 0) != 0; ++bit) {
      total += static_cast<std::uint32_t>(cuda::std::popcount(ballot(lanes, ((value >> bit) & 1) != 0))) << bit;
    }
    return total;
  }

  /// Waits for `lanes`, and orders their memory accesses. No other collective orders memory.
  SLABKIT_INLINE static void sync([[maybe_unused]] lane_mask lanes) { NV_IF_TARGET(NV_IS_DEVICE, (__syncwarp(lanes);)) }

  /// A small number that running warps seldom share. It can change at any time, so it may choose a resource but never
  /// own one.
  SLABKIT_INLINE static std::uint32_t home() {
    std::uint32_t processor = 0;
    std::uint32_t warp = 0;
    NV_IF_TARGET(NV_IS_DEVICE,
                 (asm volatile("mov.u32 %0, %%smid; mov.u32 %1, %%warpid;" : "=r"(processor), "=r"(warp));))
    return (processor * 64) + warp;
  }

  /// Lets other threads run. Every loop that waits for another thread calls it.
  SLABKIT_INLINE static void pause([[maybe_unused]] std::uint32_t nanoseconds) {
    NV_IF_TARGET(NV_IS_DEVICE, (__nanosleep(nanoseconds);))
  }
};

}  // namespace slabkit::detail
