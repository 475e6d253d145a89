// Allocating where free blocks lie one by one among used ones: each lane takes its own, from a random place.
#pragma once

#include <cstdint>

#include <cuda/std/bit>

#include <slabkit/allocators/slab_allocator/page.cuh>

namespace slabkit::detail {

/// The handle of a block, or 0 if the few places that it tries have none. `salt` should differ from call to call.
template <backend Backend>
SLABKIT_NOINLINE std::uint32_t glean(pool_map<Backend> pool, size_class size, std::uint32_t salt) {
  // A warp keeps to one region, and a few lanes to one page, so that their accesses share cache lines.
  constexpr std::uint32_t lanes_per_page = 4;
  constexpr int tries = 12;
  const std::uint32_t shared = scramble((salt << 15) + Backend::home());
  const std::uint32_t region = shared % (1U << region_bits_of(pool.pool_bits()));
  const std::uint64_t partial = pool.partial(size).leaf(region);
  if (partial == 0) return 0;

  const std::uint32_t lane = Backend::lane();
  const std::uint32_t position = (shared >> 26) + (lane / lanes_per_page * (region_pages * lanes_per_page / 32));
  const page<Backend> chosen(pool, (region * region_pages) + next_bit(partial, position));
  const std::uint32_t groups = chosen.groups(size);
  std::uint32_t group = ((((shared >> 14) + (lane * (256 / lanes_per_page))) % 256) * groups) / 256;
  std::uint32_t room = 0;
  std::uint32_t won = 0;
  SLABKIT_ROLLED
  for (int left = tries; left != 0 && won == 0; --left) {
    if (room == 0) {
      group = group + 1 == groups ? 0 : group + 1;
      room = chosen.valid(group, size) & ~Backend::load(chosen.used(group), relaxed{});
    }
    const std::uint32_t wanted = room & (0U - room);
    if (wanted != 0) room &= ~chosen.mark({group, wanted});
    won = room & wanted;
  }
  if (won == 0) return 0;
  if (!chosen.confirm(size)) {
    chosen.unmark({group, won});
    return 0;
  }
  Backend::reached("allocator.glean");
  return chosen.handle((group * group_blocks) + cuda::std::countr_zero(won), size);
}

}  // namespace slabkit::detail
