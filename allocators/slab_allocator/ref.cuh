// The calls that a kernel makes. Lanes that arrive together share the work; none waits for any other thread.
#pragma once

#include <cstddef>
#include <cstdint>

#include <slabkit/allocators/reclamation.cuh>
#include <slabkit/allocators/slab_allocator/checked.cuh>
#include <slabkit/allocators/slab_allocator/combine.cuh>
#include <slabkit/allocators/slab_allocator/search.cuh>
#include <slabkit/allocators/slab_allocator/warp_list.cuh>
#include <slabkit/kernels/tile.cuh>

namespace slabkit {

/// A trivially copyable handle to a `slab_allocator`. It stays valid when the pool grows or its owner is moved.
template <backend Backend = gpu>
class slab_allocator_ref {
  using layout = detail::pool_layout<Backend>;
  using size_class = detail::size_class;
  using block_run = detail::block_run;
  using warp_list = detail::warp_list<Backend>;
  using page = detail::page<Backend>;

 public:
  using guard = reclamation_guard<Backend>;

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
    if (bytes - 1 >= pool_.page_bytes() || !Backend::may_allocate()) return nullptr;
    const size_class size = size_class::of(static_cast<std::uint32_t>(bytes));
    const tile<Backend> lanes = tile<Backend>::active();
    const tile<Backend> team(lanes.match(reinterpret_cast<std::uintptr_t>(pool_.control) + size.id));

    block_run run;
    if (team.leads() && pool_.has_lists) run = warp_list(pool_, pool_.home(), size).take(team.size());
    std::uint32_t number = share(lanes, team, run);
    if (lanes.any(number == no_block)) number = refill(pool_, lanes, team, size, number);
    if (number == no_block) return nullptr;
    void* const block = pool_.address_of(number, size);
    Backend::note_allocated(block, size.bytes());
    return block;
  }

  /// Frees a block at once, from any thread of any kernel. As with `free`, its allocation and every use of it must
  /// happen before this call. Null is ignored.
  SLABKIT_INLINE void deallocate(void* block) const {
    if (block == nullptr) return;
    if (pool_.checked) return detail::checked_calls<Backend>::deallocate(pool_, block);
    const page holder(pool_, pool_.page_of(block));
    const size_class size = holder.held_size();
    Backend::note_freed(block, size.bytes());

    const tile<Backend> lanes = tile<Backend>::active();
    const block_run run = combine(lanes, pool_, block_run::of_block(pool_.number_of(block, size)));
    const warp_list list(pool_, pool_.home(), size);
    const bool to_list = lanes.leads() && pool_.has_lists && list.may_accept(run);
    lanes.sync();
    Backend::fence(release{});  // Pairs with the acquire of whoever takes these blocks from the list or the page.
    if (run.empty() || (to_list && list.offer(run))) return;
    holder.release_group(run.group(), run.mask(), size);
  }

  /// For any lanes, which may later destroy their guards apart.
  [[nodiscard]] SLABKIT_INLINE guard pin() const { return guard(pool_); }

  /// Collective and cheaper: all of `lanes` pin one pool together, and must destroy their guards together.
  [[nodiscard]] SLABKIT_INLINE guard pin(tile<Backend> lanes) const { return guard(pool_, lanes); }

  /// Frees retired blocks, pausing a bounded time for other threads' guards. Call it with no guard held, after a null,
  /// and then allocate again. False means that calling it again is unlikely to help.
  SLABKIT_INLINE bool collect() const { return collect(pool_); }

 private:
  static constexpr std::uint32_t no_block = 0;

  /// Collective over `lanes`: each member of a team gets one of the blocks that its leader has acquired.
  SLABKIT_INLINE static std::uint32_t share(tile<Backend> lanes, tile<Backend> team, block_run& run) {
    lanes.sync();
    run = lanes.shuffle(run, team.leader());
    const std::uint32_t rank = team.rank();
    return rank < run.size() ? run.at(rank) : no_block;
  }

  /// Collective over `lanes`: searches for those whose `number` is still `no_block`. A team whose leader finds only
  /// a few blocks breaks up, since many searches at once then finish sooner than one after another.
  SLABKIT_NOINLINE static std::uint32_t refill(layout pool, tile<Backend> lanes, tile<Backend> peers, size_class size,
                                               std::uint32_t number) {
    detail::search<Backend> search(pool);
    bool seeking = number == no_block;
    bool alone = false;
    for (lane_mask seekers = lanes.ballot(seeking); seekers != 0; seekers = lanes.ballot(seeking)) {
      const tile<Backend> team = seeking && !alone ? tile<Backend>(peers.mask() & seekers) : tile<Backend>::alone();
      const std::uint32_t wanted = team.size();
      block_run run;
      if (seeking && team.leads()) run = search.find({size, wanted, alone});
      const std::uint32_t shared = share(lanes, team, run);
      if (!seeking) continue;
      number = shared;
      seeking = number == no_block && !run.empty();
      alone |= 2 * run.size() < wanted;
    }
    return number;
  }

  SLABKIT_NOINLINE static bool collect(layout pool) {
    const tile<Backend> lanes(tile<Backend>::active().match(reinterpret_cast<std::uintptr_t>(pool.control)));
    const bool progress = lanes.leads() && detail::retired_blocks<Backend>(pool).collect();
    lanes.sync();
    return lanes.broadcast(progress);
  }

  layout pool_{};
};

}  // namespace slabkit
