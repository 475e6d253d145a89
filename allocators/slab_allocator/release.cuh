// Freeing blocks: into the warp's list if they are a run that fits there, and otherwise into their pages.
#pragma once

#include <cstdint>

#include <slabkit/allocators/slab_allocator/checked.cuh>
#include <slabkit/allocators/slab_allocator/combine.cuh>
#include <slabkit/allocators/slab_allocator/page.cuh>
#include <slabkit/allocators/slab_allocator/quiet_frees.cuh>
#include <slabkit/allocators/slab_allocator/warp_list.cuh>
#include <slabkit/kernels/tile.cuh>

namespace slabkit::detail {

template <backend Backend>
class releaser {
  using page = detail::page<Backend>;
  using layout = pool_layout<Backend>;

 public:
  /// For any lanes, each with a block of any pool or null.
  SLABKIT_INLINE static void free(layout pool, void* block) {
    const tile<Backend> lanes = tile<Backend>::active();
    // The fence pairs with the acquire of whoever takes the blocks next. It comes before the first look at the
    // pointers, where it overlaps the load that the caller got them from.
    lanes.sync();
    Backend::fence(release{});
    const bool is_warp = Backend::warp_size == group_blocks && lanes.mask() == tile<Backend>::warp().mask();
    if (!is_warp || !free_by_warp(pool, block)) free_any(pool, lanes, block);
  }

 private:
  /// Collective over a whole warp. In few instructions it frees a whole group, or blocks that are scattered over one
  /// pool. False if it has done nothing.
  SLABKIT_INLINE static bool free_by_warp(layout pool, void* block) {
    const tile<Backend> warp = tile<Backend>::warp();
    const pool_map<Backend> map = pool.map();
    if (!warp.all(warp.broadcast(pool.control) == pool.control && block != nullptr && pool.has_lists)) return false;
    const std::uint32_t handle = pool.handle_of(block);
    const page holder(map, map.page_of(handle));
    const size_class size = holder.held_size();
    const std::uint32_t index = map.index_of(handle, size);
    const std::uint32_t group_start = handle - (index % group_blocks * size.units());
    const lane_mask strangers = warp.ballot(warp.shuffle(group_start, (warp.lane() + 1) & 31) != group_start);

    if (strangers == 0) {
      Backend::note_freed(block, size.bytes());
      warp.sync();  // The probes come before any lane frees the blocks.
      if (warp.lane() == 0 && !warp_list<Backend>(map, map.home(), size).offer({group_start, group_blocks}))
        holder.release_set({index / group_blocks, whole_group}, size);
      return true;
    }
    const quiet_frees<Backend> quiet(map);
    if (lane_count(strangers) < pool_tuning::quiet_lanes || warp.any(quiet.are_barred())) return false;
    Backend::note_freed(block, size.bytes());
    quiet_frees<Backend>::post(holder, block_set::only(index));
    // Any fixed lane might always have its block in the same few pages.
    const auto sampled = static_cast<int>(warp.broadcast(scramble(handle)) % group_blocks);
    if (warp.lane() == sampled) quiet.count(warp.size(), holder.number());
    return true;
  }

  /// Collective over `callers`.
  SLABKIT_NOINLINE static void free_any(layout pool, tile<Backend> callers, void* block) {
    const tile<Backend> lanes(callers.ballot(block != nullptr && !pool.checked));
    if (block == nullptr) return;
    if (pool.checked) return checked_calls<Backend>::deallocate(pool, block);
    const pool_map<Backend> map = pool.map();
    const std::uint32_t handle = pool.handle_of(block);
    const page holder(map, map.page_of(handle));
    const size_class size = holder.held_size();
    Backend::note_freed(block, size.bytes());

    // Lanes that free what they allocated together hold one run, in order.
    const std::uint32_t before = lanes.rank() * size.units();
    const auto first = reinterpret_cast<std::uintptr_t>(block) - (std::uintptr_t{before} * size_class::smallest_bytes);
    const bool one_run = lanes.all(lanes.broadcast(first) == first && before <= handle % map.page_units());
    if (one_run && pool.has_lists) {
      const block_run run{handle, static_cast<std::uint32_t>(lanes.size())};
      if (lanes.any(lanes.leads() && warp_list<Backend>(map, map.home(), size).offer(run))) return;
    }
    const block_set freed = combine(lanes, holder, block_set::only(map.index_of(handle, size)));
    if (freed.mask != 0) holder.release_set(freed, size);
  }
};

}  // namespace slabkit::detail
