// Where a pool keeps what it knows. Nothing is ever stored in a block.
//
// A pool is an array of *pages*, each cut into blocks of one class; page 0 is never used. 64 pages are a *region*. The
// metadata has an address range of its own, grows with the pool, and starts as all zeros:
//
//   per-warp lists | the set of listed lists | pool_control | region_record | region_record | ...
#pragma once

#include <cstddef>
#include <cstdint>

#include <slabkit/allocators/epochs.cuh>
#include <slabkit/allocators/slab_allocator/block_run.cuh>
#include <slabkit/allocators/slab_allocator/size_class.cuh>
#include <slabkit/allocators/slab_allocator/sparse_set.cuh>
#include <slabkit/kernels/backend.cuh>

namespace slabkit::detail {

struct pool_tuning {
  /// A refill takes this many times what its lanes asked for, and at least one group,
  static constexpr std::uint32_t refill_multiple = 16;
  /// but so little that all the lists of one class together hold about this fraction of the pool at most.
  static constexpr std::uint32_t listed_fraction = 8;
  /// Fewer homes than this to a region would scatter a few blocks over the whole of a large pool.
  static constexpr std::uint32_t homes_per_region = 32;
  /// How often a search goes round the lists of a pool that seems full, while other threads keep using them.
  static constexpr int rounds_when_full = 8;
  /// One retirement in about this many tries to advance the epoch.
  static constexpr std::uint32_t retirements_per_advance = 8;
  /// How often `collect` pauses for other threads' pins before it gives up.
  static constexpr int collect_pauses = 48;
};

inline constexpr std::uint32_t region_pages = 64;

/// A pool's sets of pages: `vacant`, one of partly used pages for each class, and one for each of the last few epochs.
inline constexpr std::uint32_t waiting_sets = epoch::grace + 1;
inline constexpr std::uint32_t page_sets = 32;
static_assert(size_class::ids + waiting_sets <= page_sets);

struct page_record {
  chunk<std::uint32_t> used[page_groups / 4];  // A bit for each block that is allocated, retired or in a list.
  std::uint64_t retired[page_groups];
};

struct alignas(128) region_record {
  std::uint64_t set_words[2][page_sets];  // The second level is used in every 64th region.
  std::uint32_t headers[region_pages];
  page_record pages[region_pages];
};

/// What checked mode has seen.
struct misuse_record {
  std::uint64_t double_frees;
  std::uint64_t foreign_pointers;
  std::uint64_t last_address;
};

template <class Backend>
struct pool_control {
  epoch_clock<Backend> clock;
  std::uint64_t set_roots[page_sets][detail::set_roots];
  std::uint32_t end_page;
  misuse_record misuse;
};

template <backend Backend>
struct pool_layout {
  std::byte* base;
  pool_control<Backend>* control;
  std::uint16_t home_mask;  // There is a list of each class for each of `home_mask + 1` homes.
  std::uint8_t page_shift;
  bool has_lists;
  bool checked;

  [[nodiscard]] SLABKIT_INLINE std::uint32_t page_bytes() const { return 1U << page_shift; }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t homes() const { return home_mask + 1U; }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t home() const { return Backend::home() & home_mask; }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t end_page() const { return Backend::load(&control->end_page, relaxed{}); }

  // Blocks

  [[nodiscard]] SLABKIT_INLINE std::uint64_t offset_of(const void* block) const {
    return reinterpret_cast<std::uintptr_t>(block) - reinterpret_cast<std::uintptr_t>(base);
  }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t page_of(const void* block) const {
    return static_cast<std::uint32_t>(offset_of(block) >> page_shift);
  }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t number_of(const void* block, size_class size) const {
    const auto within = static_cast<std::uint32_t>(offset_of(block)) & (page_bytes() - 1);
    return (page_of(block) * page_numbers) + size.blocks_in(within);
  }
  [[nodiscard]] SLABKIT_INLINE void* address_of(std::uint32_t number, size_class size) const {
    const std::uint32_t within = (number % page_numbers) * size.bytes();
    return base + (std::uint64_t{number / page_numbers} << page_shift) + within;
  }

  // Pages

  [[nodiscard]] SLABKIT_INLINE region_record* regions() const { return reinterpret_cast<region_record*>(control + 1); }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t* header(std::uint32_t page) const {
    return &regions()[page / region_pages].headers[page % region_pages];
  }
  [[nodiscard]] SLABKIT_INLINE page_record& record(std::uint32_t page) const {
    return regions()[page / region_pages].pages[page % region_pages];
  }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t* used(std::uint32_t group) const {
    return &record(group / page_groups).used[group % page_groups / 4].words[group % 4];
  }
  [[nodiscard]] SLABKIT_INLINE std::uint64_t* retired(std::uint32_t group) const {
    return &record(group / page_groups).retired[group % page_groups];
  }

  struct page_set_words {
    pool_control<Backend>* control;
    std::uint32_t set;

    [[nodiscard]] SLABKIT_INLINE std::uint64_t* at(int level, std::uint32_t index) const {
      if (level == 2) return &control->set_roots[set][index];
      return &reinterpret_cast<region_record*>(control + 1)[index << (6 * level)].set_words[level][set];
    }
  };
  using page_set = sparse_set<Backend, page_set_words>;

  /// The pages of `size` that have room or, for no class, the vacant pages.
  [[nodiscard]] SLABKIT_INLINE page_set partial(size_class size) const { return page_set({control, size.id}); }
  [[nodiscard]] SLABKIT_INLINE page_set vacant() const { return partial({}); }
  [[nodiscard]] SLABKIT_INLINE page_set waiting(epoch since) const {
    return page_set({control, size_class::ids + (since.number % waiting_sets)});
  }

  // Lists. They and their set are indexed downwards from `control`.

  [[nodiscard]] SLABKIT_INLINE std::uint32_t lists() const { return homes() * size_class::ids; }
  [[nodiscard]] SLABKIT_INLINE std::uint64_t* list(std::uint32_t home, size_class size) const {
    return reinterpret_cast<std::uint64_t*>(control) - 1 - (listed_words() + (home * size_class::ids) + size.id);
  }

  struct listed_set_words {
    std::uint64_t* last;
    std::uint32_t summaries;

    [[nodiscard]] SLABKIT_INLINE std::uint64_t* at(int level, std::uint32_t index) const {
      return last - (index + (level < 2 ? set_roots : 0) + (level == 0 ? summaries : 0));
    }
  };

  /// The lists that may hold blocks, numbered by class and then by home.
  [[nodiscard]] SLABKIT_INLINE sparse_set<Backend, listed_set_words> listed() const {
    return sparse_set<Backend, listed_set_words>({reinterpret_cast<std::uint64_t*>(control) - 1, listed_summaries()});
  }

  [[nodiscard]] std::size_t bytes_before_control() const {
    return round_up(std::size_t{listed_words() + lists()} * sizeof(std::uint64_t), alignof(pool_control<Backend>));
  }

  /// The size of the metadata of the pages below `end`.
  [[nodiscard]] std::size_t metadata_bytes(std::size_t end) const {
    const std::size_t rest = end % region_pages;
    return bytes_before_control() + sizeof(pool_control<Backend>) + (end / region_pages * sizeof(region_record)) +
           (rest == 0 ? 0 : offsetof(region_record, pages) + (rest * sizeof(page_record)));
  }

 private:
  static constexpr std::uint32_t page_numbers = page_groups * group_blocks;

  [[nodiscard]] SLABKIT_INLINE std::uint32_t listed_summaries() const { return (homes() / 128) + 1; }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t listed_words() const { return set_roots + (65 * listed_summaries()); }
};

}  // namespace slabkit::detail
