// The kernels that a pool's owner runs. All are safe beside kernels that use the pool.
#pragma once

#include <cstddef>
#include <cstdint>

#include <cuda/std/bit>

#include <slabkit/allocators/slab_allocator/quiet_frees.cuh>
#include <slabkit/allocators/slab_allocator/retired_blocks.cuh>
#include <slabkit/allocators/slab_allocator/warp_list.cuh>
#include <slabkit/kernels/buffer.cuh>
#include <slabkit/kernels/tile.cuh>

namespace slabkit::detail {

/// Publishes the pages from `first` to `end`, whose metadata is zero, a region to a thread.
template <class Backend>
struct add_pages {
  pool_map<Backend> pool;
  std::uint32_t first;
  std::uint32_t end;

  [[nodiscard]] std::size_t threads() const { return ceil_div(end, region_pages) - (first / region_pages); }

  SLABKIT_HD void operator()(std::size_t index) const {
    const std::uint32_t region = (first / region_pages) + static_cast<std::uint32_t>(index);
    std::uint64_t pages = ~std::uint64_t{0};
    if (index == 0) pages <<= first % region_pages;
    if (region == end / region_pages) pages &= (std::uint64_t{1} << (end % region_pages)) - 1;
    Backend::fetch_max(&pool.control->end_page, end, release{});
    pool.vacant().insert_leaf(region, pages);
  }
};

/// Gives each page and each list to a visitor.
template <class Backend, class Visitor>
struct pool_walk {
  pool_map<Backend> pool;
  std::uint32_t end_page;
  std::uint32_t threads;
  Visitor visitor;

  SLABKIT_HD void operator()(std::size_t thread) const {
    Visitor own = visitor;
    for (auto i = static_cast<std::uint32_t>(thread); i < end_page + pool.lists(); i += threads) {
      if (i >= end_page) {
        own.visit(warp_list<Backend>(pool, (i - end_page) / size_class::ids, {(i - end_page) % size_class::ids}));
      } else if (i != 0) {
        own.visit(pool, i);
      }
    }
    own.finish();
  }
};

template <class Backend, class Visitor>
void walk_pool(pool_map<Backend> pool, std::uint32_t end_page, Visitor visitor, stream_ref<Backend> stream) {
  const std::uint32_t threads = ceil_div(end_page + pool.lists(), Backend::on_host ? 1024 : 1);
  Backend::launch(threads, pool_walk<Backend, Visitor>{pool, end_page, threads, visitor}, stream);
}

/// Counts bytes in units of the smallest block, of which a whole pool has fewer than 2^32.
template <class Backend>
struct census {
  struct counts {
    std::uint32_t marked;
    std::uint32_t listed;
    std::uint32_t waiting;
    std::uint32_t in_empty_pages;
  };

  counts* totals;
  counts own{};

  SLABKIT_HD void visit(warp_list<Backend> list) {
    const std::int32_t count = list.peek().count();
    if (count > 0) own.listed += count * list.size().units();
  }

  SLABKIT_HD void visit(pool_map<Backend> pool, std::uint32_t number) {
    const page<Backend> counted(pool, number);
    const size_class size = page_header{Backend::load(pool.header(number), relaxed{})}.size();
    std::uint32_t marked = 0;
    std::uint32_t waiting = 0;
    for (std::uint32_t group = 0; size && group < counted.groups(size); ++group) {
      const std::uint32_t freed = Backend::load(counted.freed(group), relaxed{});
      marked += cuda::std::popcount(Backend::load(counted.used(group), relaxed{}) & ~freed);
      waiting += cuda::std::popcount(retired_word{Backend::load(counted.retired(group), relaxed{})}.mask());
    }
    own.marked += marked * size.units();
    own.waiting += waiting * size.units();
    if (marked == 0) own.in_empty_pages += pool.page_units();
  }

  SLABKIT_HD void finish() const {
    add(&totals->marked, own.marked);
    add(&totals->listed, own.listed);
    add(&totals->waiting, own.waiting);
    add(&totals->in_empty_pages, own.in_empty_pages);
  }

 private:
  SLABKIT_HD static void add(std::uint32_t* total, std::uint32_t part) {
    const tile<Backend> lanes = tile<Backend>::active();
    part = lanes.sum(part);
    if (lanes.leads() && part != 0) Backend::fetch_add(total, part, relaxed{});
  }
};

/// Lets everything that is retired expire, unless a guard lives, and has searches start as in a new pool.
template <class Backend>
struct start_afresh {
  pool_map<Backend> pool;

  SLABKIT_HD void operator()(std::size_t /*thread*/) const {
    for (std::uint32_t step = 0; step < epoch::grace && pool.control->clock.try_advance(); ++step) {
    }
    for (auto& of_class : pool.control->cursors) {
      for (auto& cursor : of_class) Backend::store(&cursor.word, 0, relaxed{});
    }
    quiet_frees<Backend>(pool).bar(false);
  }
};

/// Returns the lists, the quiet frees and all expired blocks to the pages.
template <class Backend>
struct tidy {
  SLABKIT_HD static void visit(warp_list<Backend> list) {
    if (list.peek().word != 0) list.spill();
  }

  SLABKIT_HD static void visit(pool_map<Backend> pool, std::uint32_t number) {
    quiet_frees<Backend>::absorb(pool, number);
    for (std::uint32_t set = 0; set < waiting_sets; ++set) {
      if (pool.waiting({set}).contains(number)) {
        retired_blocks<Backend>::sweep(pool, number, {set}, 0);
      }
    }
  }

  SLABKIT_HD static void finish() {}
};

}  // namespace slabkit::detail
