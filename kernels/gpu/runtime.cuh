// The host's side of the GPU backend: status checks, streams, memory and launches, all on the current device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <vector>

#include <cuda/stream_ref>
#include <cuda_runtime.h>

#include <slabkit/kernels/errors.cuh>
#include <slabkit/kernels/words.cuh>

namespace slabkit {

/// Throws `cuda_error`, or `out_of_memory`, unless `status` is a success.
inline void check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  static_cast<void>(cudaGetLastError());  // Otherwise the next launch would report it again.
  if (status == cudaErrorMemoryAllocation) throw out_of_memory(std::string(call) + " found the device full");
  throw cuda_error(std::string("slabkit: ") + call + ": " + cudaGetErrorString(status));
}

namespace detail {

inline constexpr int block_threads = 256;

/// A block holds its registers until its slowest warp ends. So where registers limit a kernel, its blocks are small.
SLABKIT_HD constexpr int block_threads_for(int threads_per_processor) {
  return threads_per_processor != 0 && threads_per_processor <= 1024 ? (threads_per_processor < 1024 ? 32 : 64)
                                                                     : block_threads;
}

template <int ThreadsPerProcessor, class Body>
__global__ void __launch_bounds__(block_threads_for(ThreadsPerProcessor),
                                  ThreadsPerProcessor / block_threads_for(ThreadsPerProcessor))
    run_threads(std::size_t count, Body body) {
  const std::size_t index = (std::size_t{blockIdx.x} * block_threads_for(ThreadsPerProcessor)) + threadIdx.x;
  if (index < count) body(index);
}

class gpu_runtime {
 public:
  /// For host code that holds a lock while it launches or waits.
  using mutex = std::mutex;

  /// A `cuda::stream_ref` that defaults to the default stream.
  struct stream_ref : cuda::stream_ref {
    stream_ref(cudaStream_t handle = nullptr) : cuda::stream_ref(handle) {}
    stream_ref(cuda::stream_ref other) : cuda::stream_ref(other) {}
  };

  /// A stream that never waits for the default stream.
  class stream {
   public:
    stream() {
      cudaStream_t created = nullptr;
      check(cudaStreamCreateWithFlags(&created, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
      handle_.reset(created);
    }
    [[nodiscard]] cudaStream_t get() const { return handle_.get(); }
    operator stream_ref() const { return get(); }

   private:
    std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)> handle_{nullptr, &cudaStreamDestroy};
  };

  /// Whether there is a GPU that this toolkit supports.
  static bool available() {
    int devices = 0;
    if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) return false;
    return (attribute(cudaDevAttrComputeCapabilityMajor) * 10) + attribute(cudaDevAttrComputeCapabilityMinor) >= 75;
  }

  static int device() {
    int current = 0;
    check(cudaGetDevice(&current), "cudaGetDevice");
    return current;
  }

  /// The most threads that can run at once.
  static std::size_t resident_threads() {
    thread_local int known_device = -1;  // A small batch's launch waits for this, so the driver is asked only once.
    thread_local std::size_t threads = 0;
    if (const int current = device(); current != known_device) {
      threads = static_cast<std::size_t>(attribute(cudaDevAttrMultiProcessorCount)) *
                attribute(cudaDevAttrMaxThreadsPerMultiProcessor);
      known_device = current;
    }
    return threads;
  }

  /// Runs `body(i)` for each `i` below `count`, one thread each. Consecutive indices share a warp.
  /// A nonzero `ThreadsPerProcessor` limits the kernel's registers so that this many threads fit.
  template <int ThreadsPerProcessor = 0, class Body>
  static void launch(std::size_t count, Body body, stream_ref on = {}) {
    if (count == 0) return;
    constexpr int threads = block_threads_for(ThreadsPerProcessor);
    const std::size_t blocks = ceil_div(count, threads);
    if (blocks > std::numeric_limits<int>::max()) throw std::length_error("slabkit: a launch has at most 2^31 blocks");
    run_threads<ThreadsPerProcessor><<<static_cast<unsigned>(blocks), threads, 0, on.get()>>>(count, body);
    check(cudaGetLastError(), "kernel launch");
  }

  /// Calls `work(i, stream)` for each `i` below `count`, each with a stream of its own, and waits for them all.
  template <class Work>
  static void concurrently(int count, Work work) {
    const std::vector<stream> streams(count);
    for (int i = 0; i < count; ++i) work(i, stream_ref(streams[i].get()));
    for (const stream& each : streams) wait(each);
  }

  static void wait(stream_ref on = {}) { check(cudaStreamSynchronize(on.get()), "cudaStreamSynchronize"); }

  static void* allocate(std::size_t bytes) {
    void* memory = nullptr;
    check(cudaMalloc(&memory, bytes), "cudaMalloc");
    return memory;
  }
  static void deallocate(void* memory) noexcept { static_cast<void>(cudaFree(memory)); }

  static void* allocate_scratch(std::size_t bytes, stream_ref on) {
    void* memory = nullptr;
    check(cudaMallocFromPoolAsync(&memory, bytes, scratch_pool(), on.get()), "cudaMallocFromPoolAsync");
    return memory;
  }
  static void deallocate_scratch(void* memory, stream_ref on) noexcept {
    static_cast<void>(cudaFreeAsync(memory, on.get()));
  }

  /// Copies in stream order, in any direction.
  static void copy(void* to, const void* from, std::size_t bytes, stream_ref on = {}) {
    if (bytes != 0) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, on.get()), "cudaMemcpyAsync");
  }

  static void zero(void* memory, std::size_t bytes, stream_ref on = {}) {
    if (bytes != 0) check(cudaMemsetAsync(memory, 0, bytes, on.get()), "cudaMemsetAsync");
  }

  /// Throws `std::invalid_argument` if `pointer` is to ordinary host memory.
  static void require_accessible(const void* pointer) {
    cudaPointerAttributes attributes{};
    check(cudaPointerGetAttributes(&attributes, pointer), "cudaPointerGetAttributes");
    if (attributes.type == cudaMemoryTypeUnregistered) {
      throw std::invalid_argument(
          "slabkit: a GPU call was given a pointer to ordinary host memory; copy the data into a slabkit::buffer");
    }
  }

 private:
  static int attribute(cudaDeviceAttr which) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, which, device()), "cudaDeviceGetAttribute");
    return value;
  }

  static cudaMemPool_t scratch_pool() {
    static mutex guard;
    static std::map<int, cudaMemPool_t> pools;
    const std::scoped_lock lock(guard);
    cudaMemPool_t& pool = pools[device()];
    if (pool == nullptr) pool = make_scratch_pool();
    return pool;
  }

  static cudaMemPool_t make_scratch_pool() {
    // The first call may come while a stream is being captured, when the default mode forbids creating a pool.
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    check(cudaThreadExchangeStreamCaptureMode(&mode), "cudaThreadExchangeStreamCaptureMode");
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {.type = cudaMemLocationTypeDevice, .id = device()};
    cudaMemPool_t pool = nullptr;
    check(cudaMemPoolCreate(&pool, &properties), "cudaMemPoolCreate");

    std::size_t free_bytes = 0;
    std::size_t total_bytes = 0;
    check(cudaMemGetInfo(&free_bytes, &total_bytes), "cudaMemGetInfo");
    std::uint64_t kept_between_calls = total_bytes / 16;
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept_between_calls),
          "cudaMemPoolSetAttribute");
    int may_wait_for_other_streams = 0;
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolReuseAllowInternalDependencies, &may_wait_for_other_streams),
          "cudaMemPoolSetAttribute");
    check(cudaThreadExchangeStreamCaptureMode(&mode), "cudaThreadExchangeStreamCaptureMode");
    return pool;
  }
};

}  // namespace detail
}  // namespace slabkit
