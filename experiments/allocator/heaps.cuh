// The allocators that are compared. Each has a `ref()` for kernels, and a `reset` for when all its blocks are free.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include <slabkit/allocators/slab_allocator.cuh>
#include <slabkit/kernels/buffer.cuh>
#include <slabkit/kernels/tile.cuh>

namespace slabkit::experiments {

template <backend Backend, bool Lists>
class slab_heap {
 public:
  static constexpr const char* name = Lists ? "slab_allocator" : "slab_allocator_no_lists";

  explicit slab_heap(std::size_t bytes)
      : pool_({.initial_bytes = bytes, .max_bytes = bytes, .per_warp_lists = Lists}) {}

  [[nodiscard]] slab_allocator_ref<Backend> ref() const { return pool_.ref(); }
  [[nodiscard]] bool is_empty(stream_ref<Backend> stream) const { return pool_.bytes_in_use(stream) == 0; }
  /// Each sample starts with empty lists.
  void reset(stream_ref<Backend> stream) { pool_.collect(stream); }

 private:
  slab_allocator<Backend> pool_;
};

/// CUDA's `malloc` in a kernel, and the system's on the CPU.
template <backend Backend>
class malloc_heap {
 public:
  static constexpr const char* name = Backend::on_host ? "malloc" : "cuda_malloc";
  /// CUDA's is so slow that it gets fewer threads, and a heap to match, which lasts as long as the process.
  static constexpr std::size_t most_gpu_threads = 1 << 15;

  struct ref_type {
    // NOLINTBEGIN(*-no-malloc)
    SLABKIT_INLINE static void* allocate(std::size_t bytes) { return malloc(bytes); }
    SLABKIT_INLINE static void deallocate(void* block) { free(block); }
    // NOLINTEND(*-no-malloc)
  };

  explicit malloc_heap(std::size_t /*bytes*/) {
#ifdef __CUDACC__
    static const cudaError_t sized = cudaDeviceSetLimit(cudaLimitMallocHeapSize, std::size_t{512} << 20);
    check(sized, "cudaDeviceSetLimit");
#endif
  }

  static ref_type ref() { return {}; }
  static void reset(stream_ref<Backend> /*stream*/) {}
};

/// The ceiling: one addition a warp to one of 128 counters, or on the CPU to the thread's own, and no way to free.
template <backend Backend>
class bump_heap {
  static constexpr std::size_t gpu_arenas = 128;

  struct counter {
    std::uint64_t taken;
    std::byte spacing[536];  // An odd number of sectors apart, counters spread over the cache.
  };

 public:
  static constexpr const char* name = "bump_pointer";

  struct ref_type {
    std::byte* memory;
    counter* counters;
    std::size_t arena_bytes;
    std::size_t arenas;

    [[nodiscard]] SLABKIT_INLINE void* allocate(std::size_t bytes) const {
      const tile<Backend> lanes = tile<Backend>::active();
      const auto size = static_cast<std::uint32_t>(round_up(bytes, 16));
      const tile<Backend> team(lanes.match(size));
      std::uint64_t offset = 0;
      if (team.leads()) {
        const std::size_t arena = Backend::home() % (Backend::on_host ? arenas : gpu_arenas);
        const std::uint64_t wanted = std::uint64_t{size} * team.size();
        const std::uint64_t taken = Backend::fetch_add(&counters[arena].taken, wanted, relaxed{});
        offset = taken + wanted <= arena_bytes ? (arena * arena_bytes) + taken : full;
      }
      offset = lanes.shuffle(offset, team.leader());
      return offset == full ? nullptr : memory + offset + (std::size_t{size} * team.rank());
    }

    SLABKIT_INLINE static void deallocate(void* /*block*/) {}
  };

  explicit bump_heap(std::size_t bytes)
      : memory_(bytes), counters_(Backend::on_host ? Backend::resident_threads() : gpu_arenas) {}

  [[nodiscard]] ref_type ref() const {
    return {memory_.data(), counters_.data(), memory_.size() / counters_.size() / 16 * 16, counters_.size()};
  }
  void reset(stream_ref<Backend> stream) { counters_.zero(stream); }

 private:
  static constexpr std::uint64_t full = ~std::uint64_t{0};

  buffer<std::byte, Backend> memory_;
  buffer<counter, Backend> counters_;
};

}  // namespace slabkit::experiments
