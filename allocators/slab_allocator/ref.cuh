// The calls that a kernel makes. Lanes that arrive together share the work; none waits for any other thread.
#pragma once

#include <cstddef>
#include <cstdint>

#include <slabkit/allocators/reclamation.cuh>
#include <slabkit/allocators/slab_allocator/release.cuh>
#include <slabkit/allocators/slab_allocator/search.cuh>
#include <slabkit/allocators/slab_allocator/warp_list.cuh>
#include <slabkit/kernels/tile.cuh>

namespace slabkit {

/// A trivially copyable handle to a `slab_allocator`. It stays valid when the pool grows or its owner is moved.
template <backend Backend = gpu>
class slab_allocator_ref {
  using layout = detail::pool_layout<Backend>;
  using map = detail::pool_map<Backend>;
  using size_class = detail::size_class;
  using warp_list = detail::warp_list<Backend>;
  using search = detail::search<Backend>;

 public:
  using guard = reclamation_guard<Backend>;

  /// How often a request that finds the pool full is worth repeating after `collect`.
  static constexpr int most_collections = 64;
  static constexpr std::size_t max_block_bytes = size_class::largest_bytes;

  slab_allocator_ref() = default;
  SLABKIT_INLINE explicit slab_allocator_ref(layout pool) : pool_(pool) {}

  /// The size of the block that a request gets, or 0 if there is none.
  SLABKIT_INLINE static constexpr std::size_t block_bytes(std::size_t bytes) {
    return bytes - 1 < max_block_bytes ? size_class::of(static_cast<std::uint32_t>(bytes)).bytes() : 0;
  }

  /// Every block is a nonzero multiple of 16 bytes, and less than 64 GiB, above this address.
  [[nodiscard]] SLABKIT_INLINE std::byte* base() const { return pool_.base; }

  /// A block aligned to its size, or to 128 bytes if that is less. Null if the pool is full, or if `bytes` is zero or
  /// more than the pool's `max_block_bytes()`.
  [[nodiscard]] SLABKIT_INLINE void* allocate(std::size_t bytes) const {
    const bool may_serve = bytes - 1 < pool_.map().page_bytes() && Backend::may_allocate();
    const std::uint32_t handle =
        may_serve ? obtain(size_class::of(static_cast<std::uint32_t>(bytes))) : detail::no_block;
    if (handle == detail::no_block) return nullptr;
    Backend::note_allocated(pool_.address_of(handle), block_bytes(bytes));
    return pool_.address_of(handle);
  }

  /// As `allocate`, for a caller with no guard: after a null it collects and tries again, a bounded number of times,
  /// since other threads may go on retiring blocks that are of no use to it.
  [[nodiscard]] SLABKIT_INLINE void* allocate_or_collect(std::size_t bytes) const {
    for (int tries_left = most_collections;; tries_left = collect() ? tries_left - 1 : 0) {
      void* const block = allocate(bytes);
      if (block != nullptr || tries_left == 0) return block;
    }
  }

  /// Frees a block at once, from any thread of any kernel. As with `free`, its allocation and every use of it must
  /// happen before this call. Null is ignored.
  SLABKIT_INLINE void deallocate(void* block) const { detail::releaser<Backend>::free(pool_, block); }

  /// For any lanes, which may later destroy their guards apart.
  [[nodiscard]] SLABKIT_INLINE guard pin() const { return guard(pool_); }

  /// Collective and cheaper: all of `lanes` pin one pool together, and must destroy their guards together.
  [[nodiscard]] SLABKIT_INLINE guard pin(tile<Backend> lanes) const { return guard(pool_, lanes); }

  /// Frees retired blocks, pausing a bounded time for other threads' guards. Call it with no guard held, after a null,
  /// and then allocate again. False means that calling it again is unlikely to help.
  SLABKIT_INLINE bool collect() const { return collect(pool_.map()); }

 private:
  /// A lane's part in taking from a list.
  struct share {
    detail::list_word list;  // As it was.
    int rank;                // In `team`.
    tile<Backend> team;      // The lanes that ask this pool for this class.
    tile<Backend> seekers;   // If the list has no block for this lane: those of any team that have none either.
  };

  /// Instructions are what limits this call, and collectives need far fewer over a known mask.
  [[nodiscard]] SLABKIT_INLINE std::uint32_t obtain(size_class size) const {
    const map pool = pool_.map();
    const tile<Backend> lanes = tile<Backend>::active();
    const tile<Backend> warp = tile<Backend>::warp();
    const warp_list list(pool, pool.home(), size);
    const share got = without_first_lane(lanes.mask()) == 0 ? share{list.take(from_here(lanes)), 0, lanes, lanes}
                      : lanes.mask() == warp.mask()         ? take_together(list, warp)
                                                            : take_together(list, lanes);
    if (got.rank < got.list.count()) return got.list.run(size).at(got.rank, size);
    return search::refill(pool, got.seekers, tile<Backend>(got.team.mask() & got.seekers.mask()),
                          detail::request(size, pool_.has_lists, got.list.count()));
  }

  SLABKIT_INLINE static share take_together(warp_list list, tile<Backend> lanes) {
    const tile<Backend> team(lanes.match(list.kind()));
    detail::list_word before{};
    if (team.leads()) before = list.take(lane_count(from_here(team)));
    lanes.sync();
    before = lanes.shuffle(before, team.leader());
    return {before, team.rank(), team, tile<Backend>(lanes.ballot(team.rank() >= before.count()))};
  }

  /// The mask without the lower lanes. If ptxas could tell that a count is the same in every lane, it would merge the
  /// atomics of a warp, at a dozen instructions for nothing.
  SLABKIT_INLINE static lane_mask from_here(tile<Backend> lanes) { return lanes.mask() >> lanes.lane(); }

  SLABKIT_NOINLINE static bool collect(map pool) {
    const tile<Backend> lanes(tile<Backend>::active().match(reinterpret_cast<std::uintptr_t>(pool.control)));
    const bool progress = lanes.leads() && detail::retired_blocks<Backend>(pool).collect();
    lanes.sync();
    return lanes.broadcast(progress);
  }

  layout pool_{};
};

}  // namespace slabkit
