// What an operation works with: its lanes, its pin, and the pool.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include <slabkit/allocators/slab_allocator.cuh>
#include <slabkit/kernels/tile.cuh>
#include <slabkit/structures/core/ledger.cuh>

namespace slabkit {

/// One pinned call by a tile. A structure gets and returns its blocks through this, so that they are counted.
/// Only construction, `settle` and destruction are collective.
template <backend Backend>
class context {
  using pool_type = slab_allocator_ref<Backend>;

 public:
  SLABKIT_INLINE context(tile<Backend> callers, pool_type pool)
      : lanes(callers), pool_(pool), guard_(pool.pin(callers)) {}

  /// Null when the pool is full.
  [[nodiscard]] SLABKIT_INLINE void* allocate(std::size_t bytes) {
    void* block = pool_.allocate(bytes);
    if (block != nullptr) bytes_ += held(bytes);
    return block;
  }

  /// For a block that no other thread has been able to see.
  SLABKIT_INLINE void deallocate(void* block, std::size_t bytes) {
    pool_.deallocate(block);
    bytes_ -= held(bytes);
  }

  /// For a block that has been unlinked. It is reused once every call now running has ended.
  SLABKIT_INLINE void retire(void* block, std::size_t bytes) {
    guard_.retire(block);
    bytes_ -= held(bytes);
  }

  // For handing work to a function with a context of its own.
  [[nodiscard]] SLABKIT_INLINE pool_type pool() const { return pool_; }
  [[nodiscard]] SLABKIT_INLINE int take_bytes() { return std::exchange(bytes_, 0); }
  SLABKIT_INLINE void add_bytes(int bytes) { bytes_ += bytes; }

  /// Enters in the ledger the bytes taken and returned so far, and the items that each lane has `added`.
  SLABKIT_INLINE void settle(ledger& books, int added) {
    const int size = lanes.sum(added);
    const int bytes = lanes.sum(take_bytes());
    if (lanes.leads()) books.add<Backend>(size, bytes);
  }

  tile<Backend> lanes;         ///< The lanes that take part in the current operation.
  bool in_bulk_query = false;  ///< Whether the kernel does nothing else, so that the size of its code hardly matters.

 private:
  SLABKIT_INLINE static int held(std::size_t bytes) { return static_cast<int>(pool_type::block_bytes(bytes)); }

  pool_type pool_;
  decltype(std::declval<pool_type>().pin(std::declval<tile<Backend>>())) guard_;
  int bytes_ = 0;
};

/// The lanes that are calling the structure at `identity` now. Others in the warp may be calling another.
template <backend Backend>
SLABKIT_INLINE tile<Backend> callers_of(const void* identity) {
  return tile<Backend>(tile<Backend>::active().match(reinterpret_cast<std::uintptr_t>(identity)));
}

/// Adds the number of lanes for which `happened` holds to `counter`.
template <backend Backend>
SLABKIT_INLINE void tally(tile<Backend> lanes, bool happened, std::uint64_t* counter) {
  const lane_mask votes = lanes.ballot(happened);
  if (votes != 0 && lanes.leads()) Backend::fetch_add(counter, lane_count(votes), relaxed{});
}

}  // namespace slabkit
