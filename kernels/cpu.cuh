// The backend of real CPU threads. Its warps are one lane wide.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <thread>

#include <nv/target>

#include <slabkit/kernels/cpu/atomics.cuh>
#include <slabkit/kernels/cpu/memory.cuh>
#include <slabkit/kernels/cpu/threads.cuh>
#include <slabkit/kernels/probes.cuh>

namespace slabkit {

class cpu : public detail::cpu_atomics, public detail::host_memory, public silent_probes {
 public:
  static constexpr const char* name = "cpu";
  static constexpr int warp_size = 1;

  SLABKIT_HD static int lane() { return 0; }
  SLABKIT_HD static lane_mask active_lanes() { return 1; }
  SLABKIT_HD static lane_mask ballot(lane_mask /*lanes*/, bool vote) { return vote ? 1 : 0; }
  SLABKIT_HD static lane_mask match(lane_mask /*lanes*/, word auto /*value*/) { return 1; }
  SLABKIT_HD static std::uint32_t shuffle(lane_mask /*lanes*/, std::uint32_t value, int /*source*/) { return value; }
  SLABKIT_HD static std::uint32_t sum(lane_mask /*lanes*/, std::uint32_t value) { return value; }
  SLABKIT_HD static void sync(lane_mask /*lanes*/) {}

  SLABKIT_HD static std::uint32_t home() { NV_IF_ELSE_TARGET(NV_IS_HOST, (return thread_number();), (return 0;)) }
  SLABKIT_HD static void pause(std::uint32_t /*nanoseconds*/) { NV_IF_TARGET(NV_IS_HOST, (std::this_thread::yield();)) }

  /// The most threads that one launch uses: at first, the number of cores, and at least two.
  static std::size_t resident_threads() { return thread_limit().load(); }
  static void set_resident_threads(std::size_t threads) { thread_limit().store(std::max<std::size_t>(threads, 1)); }

  template <int ThreadsPerProcessor = 0, class Body>
  static void launch(std::size_t count, Body body, stream_ref /*on*/ = {}) {
    const std::size_t threads = std::clamp<std::size_t>(count / indices_worth_a_thread, 1, resident_threads());
    concurrently(static_cast<int>(threads), [&](int thread, stream_ref /*on*/) {
      const std::size_t end = count * (thread + 1) / threads;
      for (std::size_t index = count * thread / threads; index < end; ++index) body(index);
    });
  }

  template <class Work>
  static void concurrently(int count, Work work) {
    detail::on_threads(count, [&work](int i) { work(i, stream_ref{}); });
  }

 private:
  static constexpr std::size_t indices_worth_a_thread = 256;

  static std::atomic<std::size_t>& thread_limit() {
    static std::atomic<std::size_t> limit{std::max(2U, std::thread::hardware_concurrency())};
    return limit;
  }

  static std::uint32_t thread_number() {
    static std::atomic<std::uint32_t> started{0};
    static thread_local const std::uint32_t number = started++;
    return number;
  }
};

}  // namespace slabkit
