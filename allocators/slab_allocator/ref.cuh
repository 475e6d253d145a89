// The calls that a kernel makes. Lanes that arrive together share the work; none waits for any other thread.
#pragma once

#include <cstddef>
#include <cstdint>

#include <slabkit/allocators/reclamation.cuh>
#include <slabkit/allocators/slab_allocator/checked.cuh>
#include <slabkit/allocators/slab_allocator/combine.cuh>
#include <slabkit/allocators/slab_allocator/glean.cuh>
#include <slabkit/allocators/slab_allocator/search.cuh>
#include <slabkit/allocators/slab_allocator/warp_list.cuh>
#include <slabkit/kernels/tile.cuh>

namespace slabkit {

/// A trivially copyable handle to a `slab_allocator`. It stays valid when the pool grows or its owner is moved.
template <backend Backend = gpu>
class slab_allocator_ref {
  using layout = detail::pool_layout<Backend>;
  using map = detail::pool_map<Backend>;
  using pool_tuning = detail::pool_tuning;
  using size_class = detail::size_class;
  using block_run = detail::block_run;
  using warp_list = detail::warp_list<Backend>;
  using search = detail::search<Backend>;
  using page = detail::page<Backend>;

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
    const map pool = pool_.map();
    if (bytes - 1 >= pool.page_bytes() || !Backend::may_allocate()) return nullptr;
    const size_class size = size_class::of(static_cast<std::uint32_t>(bytes));
    const tile<Backend> lanes = tile<Backend>::active();
    const tile<Backend> team(lanes.match(reinterpret_cast<std::uintptr_t>(pool.control) + size.id));

    detail::list_word list{};
    if (team.leads()) list = warp_list(pool, pool.home(), size).take(team.size());
    lanes.sync();
    list = lanes.shuffle(list, team.leader());
    std::uint32_t handle = team.rank() < list.count() ? list.run(size).at(team.rank(), size) : no_block;
    if (lanes.any(handle == no_block)) {
      if (list.advises_gleaning()) handle = detail::glean(pool, size, list.count());
      if (lanes.any(handle == no_block))
        handle = refill(pool, pool_.has_lists, lanes, team, size, handle, list.count());
      if (handle == no_block) return nullptr;
    }
    Backend::note_allocated(pool_.address_of(handle), size.bytes());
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
  SLABKIT_INLINE void deallocate(void* block) const {
    if (block == nullptr) return;
    if (pool_.checked) return detail::checked_calls<Backend>::deallocate(pool_, block);
    const map pool = pool_.map();
    const std::uint32_t handle = pool_.handle_of(block);
    const page holder(pool, pool.page_of(handle));
    const size_class size = holder.held_size();
    Backend::note_freed(block, size.bytes());

    // Lanes that free what they allocated together hold one run, in order.
    const tile<Backend> lanes = tile<Backend>::active();
    const std::uint32_t rank = lanes.rank();
    const std::uint32_t before = rank * size.units();
    const auto first = reinterpret_cast<std::uintptr_t>(block) - (std::uintptr_t{before} * size_class::smallest_bytes);
    const bool in_run = lanes.broadcast(first) == first && before <= handle % pool.page_units();
    const bool one_run = lanes.all(in_run);
    const warp_list list(pool, pool.home(), size);
    const bool offers = one_run && rank == 0 && pool_.has_lists;
    const detail::list_word seen = offers ? list.peek() : detail::list_word{};
    lanes.sync();
    Backend::fence(release{});  // Pairs with the acquire of whoever takes these blocks from the list or the page.
    if (lanes.any(offers && list.offer({handle, static_cast<std::uint32_t>(lanes.size())}, seen))) return;

    const std::uint32_t index = pool.index_of(handle, size);
    detail::block_set freed = detail::block_set::only(index);
    if (one_run)
      freed.mask = rank == 0 || freed.mask == 1 ? detail::low_bits(lanes.size() - rank) * freed.mask : 0;
    else
      freed = combine(lanes, holder, freed);
    if (freed.mask != 0) holder.release_set(freed, size);
  }

  /// For any lanes, which may later destroy their guards apart.
  [[nodiscard]] SLABKIT_INLINE guard pin() const { return guard(pool_); }

  /// Collective and cheaper: all of `lanes` pin one pool together, and must destroy their guards together.
  [[nodiscard]] SLABKIT_INLINE guard pin(tile<Backend> lanes) const { return guard(pool_, lanes); }

  /// Frees retired blocks, pausing a bounded time for other threads' guards. Call it with no guard held, after a null,
  /// and then allocate again. False means that calling it again is unlikely to help.
  SLABKIT_INLINE bool collect() const { return collect(pool_.map()); }

 private:
  static constexpr std::uint32_t no_block = 0;

  /// Collective over `lanes`: searches for those whose `handle` is still `no_block`. Where free blocks lie apart the
  /// team breaks up, since many searches at once then finish sooner than one after another.
  SLABKIT_NOINLINE static std::uint32_t refill(map pool, bool has_lists, tile<Backend> lanes, tile<Backend> team,
                                               size_class size, std::uint32_t handle, std::int32_t listed) {
    if (listed < pool_tuning::lowest_list_count) warp_list::spill(pool, warp_list(pool, pool.home(), size).number());
    const int pool_bits = pool.pool_bits();
    bool seeking = handle == no_block;
    for (lane_mask seekers = lanes.ballot(seeking); seekers != 0; seekers = lanes.ballot(seeking)) {
      team = tile<Backend>(team.mask() & seekers);
      block_run run;
      const bool alone = !seeking || team.mask() == 0;
      if (seeking && (alone || team.leads())) {
        detail::request asked(size, alone ? 1 : team.size(), pool_bits);
        asked.set(detail::request::with_surplus, has_lists && !alone);
        asked.set(detail::request::scattered, alone);
        run = search::find(pool, asked, listed);
      }
      lanes.sync();
      run = lanes.shuffle(run, alone ? lanes.lane() : team.leader());
      const std::uint32_t rank = alone ? 0 : team.rank();
      if (rank < run.count) handle = run.at(rank, size);
      seeking = rank >= run.count && run.count != 0;
      if (run.count == 0 && run.first == search::too_sparse) {
        if (team.leads()) warp_list(pool, pool.home(), size).advise_gleaning();
        handle = detail::glean(pool, size, listed - 1);
        seeking = handle == no_block;
      }
      if (run.count < pool_tuning::shortest_team_run) team = tile<Backend>(0);
    }
    return handle;
  }

  SLABKIT_NOINLINE static bool collect(map pool) {
    const tile<Backend> lanes(tile<Backend>::active().match(reinterpret_cast<std::uintptr_t>(pool.control)));
    const bool progress = lanes.leads() && detail::retired_blocks<Backend>(pool).collect();
    lanes.sync();
    return lanes.broadcast(progress);
  }

  layout pool_{};
};

}  // namespace slabkit
