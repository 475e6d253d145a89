// Safe reclamation: freeing a block that other threads may still be reading.
//
// Hold a guard while following pointers into a shared structure. After unlinking a block, retire it through the guard.
// It is reused only when every guard that could have reached it is gone, in whichever kernel. `epochs.cuh` has the
// argument. All state is in the pool's own memory, so it needs nothing from the host and works under graph replay.
//
// A guard that stalls stops all reclamation in its pool after one more epoch. It holds back no block that is freed by
// `deallocate`, and makes no thread wait.
#pragma once

#include <cstdint>

#include <slabkit/allocators/epochs.cuh>
#include <slabkit/allocators/slab_allocator/checked.cuh>
#include <slabkit/allocators/slab_allocator/combine.cuh>
#include <slabkit/allocators/slab_allocator/retired_blocks.cuh>

namespace slabkit {

/// Made by `slab_allocator_ref::pin`. Nothing that is retired from then on is reused while it lives.
template <backend Backend = gpu>
class reclamation_guard {
 public:
  SLABKIT_INLINE explicit reclamation_guard(detail::pool_layout<Backend> pool)
      : pool_(pool), pin_(&pool.control->clock) {}
  SLABKIT_INLINE reclamation_guard(detail::pool_layout<Backend> pool, tile<Backend> lanes)
      : pool_(pool), pin_(&pool.control->clock, lanes) {}

  /// Frees `block` once no guard can reach it. It must be unlinked before this guard ends. Any lanes may call, even
  /// when the pool is full. Null is ignored.
  SLABKIT_INLINE void retire(void* block) const {
    if (block != nullptr) add(pool_, block, pin_.parity());
  }

 private:
  SLABKIT_NOINLINE static void add(detail::pool_layout<Backend> pool, void* block, std::uint32_t parity) {
    using namespace detail;
    Backend::fence(acquire{});  // The caller may have come by the block through a relaxed unlink alone.
    const std::uint32_t handle = pool.handle_of(block);
    const page<Backend> holder(pool.map(), pool.map().page_of(handle));
    const size_class size = pool.checked ? checked_calls<Backend>::allocated_size(pool, block) : holder.held_size();
    if (!size) return;
    block_set blocks = block_set::only(pool.map().index_of(handle, size));
    // Lanes act for each other only within one epoch.
    const tile<Backend> lanes = tile<Backend>::active().partition(parity != 0);
    const block_set combined = combine(lanes, holder, blocks);
    if (!pool.checked) blocks = combined;
    if (blocks.mask == 0) return;

    const retired_blocks<Backend> retired(pool.map());
    if (!retired.add(holder, blocks, size, parity)) checked_calls<Backend>::double_free(pool, block);
    if (lanes.leads() &&
        scramble(handle) % pool_tuning::retirements_per_advance < static_cast<std::uint32_t>(lanes.size())) {
      retired.clock().try_advance();
    }
  }

  detail::pool_layout<Backend> pool_;
  typename epoch_clock<Backend>::pin pin_;
};

}  // namespace slabkit
