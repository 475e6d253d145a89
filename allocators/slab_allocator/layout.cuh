// Where a pool keeps what it knows. Nothing is ever stored in a block.
//
// A pool is an array of *pages*, each cut into blocks of one class; page 0 is never used. 64 pages are a *region*. The
// metadata has an address range of its own, grows with the pool, and starts as all zeros:
//
//   the set of listed lists | per-warp lists | pool_control | region_record | region_record | ...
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
  /// A search takes up to four groups of blocks for each lane that is asking, and up to this many units,
  static constexpr std::uint32_t units_per_lane = 1024;
  /// and up to this many for all of them,
  static constexpr std::uint32_t units_per_refill = 8192;
  /// but so little that all the lists of one class together hold about this fraction of the pool at most,
  static constexpr std::uint32_t listed_fraction = 8;
  /// or twice that for requests by this many lanes.
  static constexpr std::uint32_t wide_request = 16;
  /// An attempt that serves less than this fraction of its lanes is a failure. After two, vacant pages come first.
  static constexpr int fair_fraction = 4;
  /// How often the lane that ends a page looks again for the marks of the warps before it.
  static constexpr int patience_when_full = 8;
  /// The cursor leaps over stale entries by up to two to the power of this many pages.
  static constexpr std::uint32_t longest_leap_bits = 10;
  /// How many groups or blocks a lane tries for a single block before it moves on.
  static constexpr int tries_per_glean = 6;
  /// A warp frees quietly if at least this many of its lanes have a block in another group than their neighbour's.
  static constexpr int quiet_lanes = 24;
  /// A list whose count has gone this far below zero is reset, long before it can wrap round.
  static constexpr std::int32_t lowest_list_count = -(1 << 16);
  /// How often a search goes round the lists of a pool that seems full, while other threads keep using them.
  static constexpr int rounds_when_full = 8;
  /// A sweep that frees less than this fraction of a page is not worth waiting for, so its search opens a vacant one.
  static constexpr std::uint32_t plentiful_fraction = 32;
  /// One retirement in about this many tries to advance the epoch.
  static constexpr std::uint32_t retirements_per_advance = 8;
  /// How often `collect` pauses for other threads' pins before it gives up: about 4 ms on the GPU.
  template <class Backend>
  static constexpr int collect_pauses = Backend::on_host ? 48 : 1024;
};

inline constexpr std::uint32_t most_pages = 1 << 20;
inline constexpr std::uint32_t region_pages = 64;
inline constexpr std::uint32_t page_groups = size_class::largest_bytes / size_class::smallest_bytes / group_blocks;

/// A pool's sets of pages: `vacant`, one of partly used pages for each class, and one for each of the last few epochs.
inline constexpr std::uint32_t waiting_sets = epoch::grace + 1;
inline constexpr std::uint32_t page_sets = 32;
static_assert(size_class::ids + waiting_sets <= page_sets);

struct page_record {
  alignas(16) std::uint32_t used[page_groups];  // A bit for each block that is allocated, retired or in a list.
  std::uint32_t freed[page_groups];             // Used blocks that were freed quietly.
  std::uint64_t retired[page_groups];
  std::byte stagger[64];  // Or short bitmaps would all lie in the same half of their cache lines.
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

/// A word that many warps change. An odd number of sectors apart, such words spread over the cache.
template <class Word>
struct alignas(32) busy_word {
  Word word;
  std::byte spacing[128];
};

/// The state of `quiet_frees`.
template <class Backend>
struct quiet_books {
  static constexpr std::uint32_t shards = Backend::on_host ? 2 : 128;

  // Counts of blocks, of which a pool has fewer than 2^32. They wrap round.
  busy_word<std::uint32_t> posted[shards];
  busy_word<std::uint32_t> absorbed;
  std::uint32_t barred;
};

template <class Backend>
struct pool_control {
  epoch_clock<Backend> clock;
  quiet_books<Backend> quiet;
  busy_word<std::uint64_t> cursors[size_class::ids][2];
  alignas(128) std::uint64_t set_roots[page_sets][detail::set_roots];
  std::uint32_t end_page;
  std::byte* base;  // For the probes of a checking backend.
  misuse_record misuse;
};

/// Finds the metadata.
template <backend Backend>
struct pool_map {
  pool_control<Backend>* control;
  std::uint8_t page_bits;  // Of a handle.
  std::uint8_t home_bits;  // There is a list of each class for each home.

  [[nodiscard]] SLABKIT_INLINE std::uint32_t page_units() const { return 1U << page_bits; }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t page_bytes() const { return size_class::smallest_bytes << page_bits; }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t homes() const { return 1U << home_bits; }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t home() const { return Backend::home() % homes(); }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t end_page() const { return Backend::load(&control->end_page, relaxed{}); }
  /// May be too low.
  [[nodiscard]] SLABKIT_INLINE std::uint32_t end_page_hint() const { return Backend::load_hint(&control->end_page); }
  [[nodiscard]] SLABKIT_INLINE std::uint64_t* cursor(size_class size, bool vacant) const {
    return &control->cursors[size.id][vacant ? 1 : 0].word;
  }

  // Pages

  [[nodiscard]] SLABKIT_INLINE std::uint32_t page_of(std::uint32_t handle) const { return handle >> page_bits; }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t index_of(std::uint32_t handle, size_class size) const {
    return size.blocks_in(handle % page_units());
  }

  [[nodiscard]] SLABKIT_INLINE region_record& region(std::uint32_t number) const {
    return reinterpret_cast<region_record*>(control + 1)[number];
  }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t* header(std::uint32_t page) const {
    return &region(page / region_pages).headers[page % region_pages];
  }
  [[nodiscard]] SLABKIT_INLINE page_record& record(std::uint32_t page) const {
    return region(page / region_pages).pages[page % region_pages];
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
  [[nodiscard]] SLABKIT_INLINE page_set pages_for(size_class size, bool vacant) const {
    return partial(vacant ? size_class{} : size);
  }
  [[nodiscard]] SLABKIT_INLINE page_set waiting(epoch since) const {
    return page_set({control, size_class::ids + (since.number % waiting_sets)});
  }

  // Lists. They, and below them their set, are indexed downwards from `control`.

  [[nodiscard]] SLABKIT_INLINE std::uint32_t lists() const { return homes() * size_class::ids; }
  [[nodiscard]] SLABKIT_INLINE std::uint64_t* list(std::uint32_t home, size_class size) const {
    return word_below(0) + static_cast<std::int32_t>(size.id - (home * size_class::ids)) - (size_class::ids - 1);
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
    return sparse_set<Backend, listed_set_words>({word_below(lists()), listed_summaries()});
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
  [[nodiscard]] SLABKIT_INLINE std::uint64_t* word_below(std::uint32_t index) const {
    return reinterpret_cast<std::uint64_t*>(control) - 1 - index;
  }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t listed_summaries() const { return (homes() / 128) + 1; }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t listed_words() const { return set_roots + (65 * listed_summaries()); }
};

/// All that a ref knows.
template <backend Backend>
struct pool_layout {
  std::byte* base;
  pool_control<Backend>* control;
  std::uint8_t page_bits;
  std::uint8_t home_bits;
  bool has_lists;
  bool checked;

  [[nodiscard]] SLABKIT_INLINE pool_map<Backend> map() const { return {control, page_bits, home_bits}; }

  /// For any pointer, even one from elsewhere.
  [[nodiscard]] SLABKIT_INLINE std::uint64_t offset_of(const void* block) const {
    return reinterpret_cast<std::uintptr_t>(block) - reinterpret_cast<std::uintptr_t>(base);
  }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t handle_of(const void* block) const {
    return static_cast<std::uint32_t>(offset_of(block) / size_class::smallest_bytes);
  }
  [[nodiscard]] SLABKIT_INLINE void* address_of(std::uint32_t handle) const {
    return base + (std::size_t{handle} * size_class::smallest_bytes);
  }
};

}  // namespace slabkit::detail
