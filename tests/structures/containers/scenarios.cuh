// What the tests of the queue, the stack and the banks share.
#pragma once

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <future>
#include <initializer_list>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

#include <slabkit/allocators/slab_allocator.cuh>
#include <slabkit/tests/support/test.cuh>

namespace slabkit::testing {

/// As wide as an item may be, so that a few fill a page, and so that half of one shows.
struct parcel {
  static constexpr std::uint64_t damaged = ~std::uint64_t{1};
  std::uint64_t words[4];

  SLABKIT_HD static parcel of(std::uint64_t id) { return {{id, ~id, id * 3, id + 7}}; }
  [[nodiscard]] SLABKIT_HD std::uint64_t id() const {
    return words[1] == ~words[0] && words[2] == words[0] * 3 && words[3] == words[0] + 7 ? words[0] : damaged;
  }
};

/// A number that looks random, and follows from its arguments.
SLABKIT_HD inline std::uint32_t dice(std::uint64_t seed, std::uint64_t index) {
  std::uint64_t mixed = ((seed * 0x9E3779B97F4A7C15) ^ index) * 0xD6E8FEB86659FD93;
  mixed = (mixed ^ (mixed >> 32)) * 0xD6E8FEB86659FD93;
  return static_cast<std::uint32_t>(mixed >> 32);
}

/// Throws, so that the simulator can name the seed.
inline void expect(bool holds, const char* expectation) {
  if (!holds) throw std::runtime_error(std::string("expected: ") + expectation);
}

inline std::vector<std::uint32_t> counting(std::size_t count, std::uint32_t first = 0) {
  std::vector<std::uint32_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

inline constexpr std::size_t small_pool_bytes = 1 << 20;

inline constexpr std::size_t traffic_pool_bytes = scaled(64 << 20, 4 << 20, 64 << 10);

/// A pool that cannot grow.
inline slab_allocator<Backend> small_pool(std::size_t bytes = small_pool_bytes) {
  return slab_allocator<Backend>({.initial_bytes = bytes, .max_bytes = bytes});
}

/// How many items `wait` says were lost.
std::size_t reported_losses(const auto& container) {
  try {
    container.wait();
    return 0;
  } catch (const out_of_memory& full) {
    return full.count();
  }
}

/// Runs `scenario(seed)` a few times. The simulator runs `schedules` of it instead, and must take each of `paths`.
template <class Scenario>
void explore([[maybe_unused]] std::uint64_t schedules, [[maybe_unused]] std::initializer_list<const char*> paths,
             Scenario scenario) {
#ifdef SLABKIT_SIMULATED
  const coverage seen = simulated::explore({.schedules = schedules}, scenario);
  for (const char* path : paths) CHECK_MESSAGE(seen.reached(path) > 0, "never reached: ", std::string(path));
#else
  for (std::uint64_t seed = 1; seed <= 6; ++seed) CHECK_NOTHROW(scenario(seed));
#endif
}

/// In one simulated schedule of three, makes the pool refuse a few requests.
inline void sometimes_refuse_allocations([[maybe_unused]] std::uint64_t seed) {
#ifdef SLABKIT_SIMULATED
  if (seed % 3 == 0) simulated::fail_allocation(simulated::random(16), 2 + simulated::random(5));
#endif
}

/// Runs `scenario(seed, arm)` with the first allocation after `arm()` refused, then the second, and so on until a run
/// makes fewer. Each is refused once with its retry, and once with all that follow. Gives the number of points tried.
template <class Scenario>
std::uint64_t refuse_each_allocation([[maybe_unused]] Scenario scenario) {
  std::uint64_t point = 0;
#ifdef SLABKIT_SIMULATED
  for (bool refused = true; refused; ++point) {
    const coverage seen = simulated::explore({.schedules = 4, .first_seed = 1 + (4 * point)}, [&](std::uint64_t seed) {
      scenario(seed, [&] { simulated::fail_allocation(point, seed % 2 == 0 ? 2 : 1'000'000); });
    });
    refused = seen.reached("simulator.refused_allocation") != 0;
  }
#endif
  return point;
}

#ifdef __CUDACC__
/// Captures `work(stream)` in a graph, and calls `verify()` after each of three launches.
void replay_in_graph(auto work, auto verify) {
  const gpu::stream stream;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t ready = nullptr;
  check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal), "cudaStreamBeginCapture");
  work(stream_ref<gpu>(stream.get()));
  check(cudaStreamEndCapture(stream.get(), &graph), "cudaStreamEndCapture");
  check(cudaGraphInstantiate(&ready, graph), "cudaGraphInstantiate");
  for (int launch = 0; launch < 3; ++launch) {
    check(cudaGraphLaunch(ready, stream.get()), "cudaGraphLaunch");
    gpu::wait(stream.get());
    verify();
  }
  check(cudaGraphExecDestroy(ready), "cudaGraphExecDestroy");
  check(cudaGraphDestroy(graph), "cudaGraphDestroy");
}

/// Runs `work(stream)` once to load its kernels, and again while the default stream is held up until it returns.
void beside_a_busy_default_stream(auto work) {
  const gpu::stream stream;
  work(stream_ref<gpu>(stream.get()));
  const char* blocking = std::getenv("CUDA_LAUNCH_BLOCKING");
  if (blocking != nullptr && *blocking == '1') return skip("launches are serialized");
  std::promise<void> finished;
  std::future<void> signal = finished.get_future();
  const auto hold = [](void* awaited) { static_cast<std::future<void>*>(awaited)->wait_for(std::chrono::seconds(5)); };
  check(cudaLaunchHostFunc(nullptr, hold, &signal), "cudaLaunchHostFunc");
  work(stream_ref<gpu>(stream.get()));
  CHECK(cudaStreamQuery(nullptr) == cudaErrorNotReady);
  finished.set_value();
  gpu::wait();
}
#endif

}  // namespace slabkit::testing
