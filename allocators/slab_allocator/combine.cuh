// Merging the blocks that a warp's lanes give up, so that each group costs one atomic.
#pragma once

#include <cstdint>

#include <slabkit/allocators/slab_allocator/page.cuh>
#include <slabkit/kernels/tile.cuh>

namespace slabkit::detail {

/// Collective. Each lane brings one block, and leaves with the blocks that it must deal with, which may be none.
/// Merging stops at the first group that only one lane has: scattered blocks are cheaper to leave apart.
template <backend Backend>
SLABKIT_INLINE block_set combine(tile<Backend> lanes, page<Backend> holder, block_set own) {
  const auto key = reinterpret_cast<std::uintptr_t>(holder.used(own.group));  // The lanes' pools may differ.
  std::uint32_t mask = own.mask;
  for (lane_mask rest = lanes.mask(); without_first_lane(rest) != 0;) {
    const int leader = first_lane(rest);
    const bool same = lanes.shuffle(key, leader) == key;
    const lane_mask group = lanes.ballot(same);
    if (without_first_lane(group) == 0) break;
    const std::uint32_t merged = lanes.sum(same ? own.mask : 0U);
    if (same) mask = lanes.lane() == leader ? merged : 0;
    rest &= ~group;
  }
  return {own.group, mask};
}

}  // namespace slabkit::detail
