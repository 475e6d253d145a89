// A pool of blocks from 16 B to 64 KiB that any threads of any kernels allocate, free and retire.
//
// Every call of the ref is lock-free. The last owner's writes to a block happen before the next owner's. The parts, in
// `slab_allocator/`, each open with their protocol:
//   layout          pages, regions and the metadata; the tuning numbers
//   page            claiming and releasing blocks in a page's bitmap, and changing its class
//   warp_list       the per-warp free lists, which serve most calls with one uncontended word
//   search          what a warp does when its list is empty
//   placement       where it looks
//   claim           how its lanes take the blocks there
//   scavenger       what it does when the pages run out
//   release         freeing blocks
//   quiet_frees     scattered frees that are found later
//   retired_blocks  blocks that wait for `reclamation.cuh`
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>

#include <slabkit/allocators/slab_allocator/housekeeping.cuh>
#include <slabkit/allocators/slab_allocator/ref.cuh>
#include <slabkit/kernels/buffer.cuh>
#include <slabkit/kernels/errors.cuh>

namespace slabkit {

struct pool_options {
  /// The most that any pool holds, so that a block's offset in units of 16 bytes fits 32 bits.
  static constexpr std::size_t limit_bytes = std::size_t{64} << 30;

  /// Rounded up to whole pages, and to at least four. No more than `max_bytes` is taken.
  std::size_t initial_bytes = std::size_t{64} << 20;
  /// From 4 KiB to `limit_bytes`, rounded down to whole pages. Only addresses are reserved for it.
  std::size_t max_bytes = limit_bytes;
  /// Off, every call goes to the shared pages.
  bool per_warp_lists = true;
  /// Records and ignores double frees and foreign pointers, for `check` to report. It turns the lists off.
  bool checked = false;
};

/// Exact when no kernel is using the pool, and an estimate otherwise.
struct pool_statistics {
  std::size_t bytes_in_use;    ///< In blocks that are allocated, and neither freed nor retired.
  std::size_t bytes_waiting;   ///< In blocks that are retired, and not yet free.
  std::size_t bytes_reserved;  ///< In all pages.
  std::size_t bytes_vacant;    ///< In empty pages, which can serve any size.
};

/// Owns a pool. Its calls may come from several host threads at once, and while kernels use the pool.
template <backend Backend = gpu>
class slab_allocator {
 public:
  using backend_type = Backend;
  using ref_type = slab_allocator_ref<Backend>;
  using options = pool_options;

  explicit slab_allocator(pool_options chosen = {}) : state_(std::make_shared<state>(chosen)) {
    grow_to(std::clamp(pages_for(chosen.initial_bytes), std::min(fewest_pages, state_->max_pages), state_->max_pages));
    Backend::copy(&state_->pool.control->base, &state_->pool.base, sizeof(std::byte*), state_->growth_stream);
    Backend::wait(state_->growth_stream);
  }

  slab_allocator(slab_allocator&&) noexcept = default;
  slab_allocator& operator=(slab_allocator&&) noexcept = default;
  slab_allocator& operator=(const slab_allocator&) = delete;
  ~slab_allocator() = default;

  /// A second owner of the same pool, which lasts as long as either.
  [[nodiscard]] slab_allocator share() const { return slab_allocator(*this); }

  [[nodiscard]] ref_type ref() const { return ref_type(state_->pool); }

  /// The size of the block that a request gets, or 0 if there is none.
  SLABKIT_HD static constexpr std::size_t block_bytes(std::size_t bytes) { return ref_type::block_bytes(bytes); }

  /// The size of a page: 64 KiB, unless `max_bytes` is under 512 KiB. Then it is about an eighth, and at least 4 KiB.
  [[nodiscard]] std::size_t max_block_bytes() const { return state_->pool.map().page_bytes(); }
  [[nodiscard]] std::size_t max_bytes() const { return state_->max_pages * max_block_bytes(); }
  [[nodiscard]] std::size_t bytes_reserved() const { return state_->pages * max_block_bytes(); }

  /// Grows the pool to `total_bytes`, or throws `out_of_memory`. Growth may wait for running kernels.
  void reserve(std::size_t total_bytes) {
    if (total_bytes > state_->limit) {
      throw out_of_memory(std::to_string(total_bytes) + " bytes exceed the pool's max_bytes of " +
                          std::to_string(state_->limit));
    }
    grow_to(std::min(pages_for(total_bytes), state_->max_pages));
  }

  /// About doubles the pool. False if `max_bytes` or the machine's memory leaves no room to grow at all.
  bool grow() {
    const std::size_t before = state_->pages;
    grow_towards(2 * before);
    return state_->pages != before;
  }

  /// Makes sure that `free_bytes` are free once the work in `stream` is done, and waits for it. If the pool cannot grow
  /// enough, it grows as far as it may and the result is false.
  bool make_room(std::size_t free_bytes, stream_ref<Backend> stream = {}) {
    // Only empty pages are sure to serve any size, and each size in use leaves some of them part full.
    const std::size_t wanted = std::min(free_bytes, max_bytes()) / 8 * 9;
    if (statistics(stream).bytes_vacant >= std::max(wanted, free_bytes)) return true;
    collect(stream);
    const pool_statistics now = statistics(stream);
    if (now.bytes_vacant >= std::max(wanted, free_bytes)) return true;
    const std::size_t pages = now.bytes_reserved / max_block_bytes();
    grow_towards(pages + std::max(pages_for(wanted - std::min(wanted, now.bytes_vacant)) + 1, pages / 4));
    return bytes_reserved() - now.bytes_in_use - now.bytes_waiting >= free_bytes;
  }

  /// Returns the lists, and the retired blocks that no guard holds back, to the pages, in `stream`. Kernels never need
  /// this call: they do the same when they run short.
  void collect(stream_ref<Backend> stream = {}) {
    Backend::launch(1, detail::start_afresh<Backend>{state_->pool.map()}, stream);
    detail::walk_pool(state_->pool.map(), end_page(), detail::tidy<Backend>{}, stream);
  }

  /// Counts in `stream`, and waits for it.
  [[nodiscard]] pool_statistics statistics(stream_ref<Backend> stream = {}) const {
    using census = detail::census<Backend>;
    const std::uint32_t end = end_page();
    scratch<typename census::counts, Backend> totals(1, stream);
    totals.zero(stream);
    detail::walk_pool(state_->pool.map(), end, census{totals.data()}, stream);
    const typename census::counts units = fetch<Backend>(totals.data(), stream);

    constexpr std::size_t unit = detail::size_class::smallest_bytes;
    const std::size_t waiting = std::min(units.waiting, units.marked);
    const std::size_t given_up = std::min<std::size_t>(waiting + units.listed, units.marked);
    return {.bytes_in_use = (units.marked - given_up) * unit,
            .bytes_waiting = waiting * unit,
            .bytes_reserved = (end - 1) * max_block_bytes(),
            .bytes_vacant = units.in_empty_pages * unit};
  }

  [[nodiscard]] std::size_t bytes_in_use(stream_ref<Backend> stream = {}) const {
    return statistics(stream).bytes_in_use;
  }

  /// Waits for `stream`, and throws `invalid_free` if checked mode has seen a misuse since the last such call.
  void check(stream_ref<Backend> stream = {}) {
    detail::misuse_record* const record = &state_->pool.control->misuse;
    const detail::misuse_record seen = fetch<Backend>(record, stream);
    if (seen.double_frees == 0 && seen.foreign_pointers == 0) return;
    Backend::launch(1, detail::forget_misuse<Backend>{record, seen}, stream);
    Backend::wait(stream);
    throw invalid_free(seen);
  }

 private:
  static constexpr std::size_t smallest_page_bytes = 4 << 10;
  static constexpr std::size_t fewest_pages = 4;

  struct state {
    explicit state(const pool_options& chosen)
        : pool(shape(chosen)),
          limit(chosen.max_bytes),
          max_pages(std::min(limit, pool_options::limit_bytes - pool.map().page_bytes()) / pool.map().page_bytes()),
          blocks((max_pages + 1) * pool.map().page_bytes()),
          metadata(pool.map().metadata_bytes(max_pages + 1)) {
      pool.base = blocks.data();
      pool.control =
          reinterpret_cast<detail::pool_control<Backend>*>(metadata.data() + pool.map().bytes_before_control());
    }

    detail::pool_layout<Backend> pool;
    std::size_t limit;
    std::size_t max_pages;
    typename Backend::address_space blocks;
    typename Backend::address_space metadata;
    typename Backend::stream growth_stream;
    std::mutex committing;
    std::size_t zeroed_bytes = 0;  // Of the metadata.
    std::atomic<std::size_t> pages{0};
  };

  slab_allocator(const slab_allocator&) = default;

  /// The layout without its addresses.
  static detail::pool_layout<Backend> shape(const pool_options& chosen) {
    if (chosen.max_bytes < smallest_page_bytes || chosen.max_bytes > pool_options::limit_bytes) {
      throw std::invalid_argument("slabkit: a pool's max_bytes must be from 4 KiB to 64 GiB, not " +
                                  std::to_string(chosen.max_bytes));
    }
    constexpr std::size_t most_homes = 1 << 15;
    const std::size_t page_bytes =
        std::clamp(std::bit_floor(chosen.max_bytes / 8), smallest_page_bytes, ref_type::max_block_bytes);
    // Host threads come and go, and their numbers would often clash if there were only one home for each core.
    const std::size_t warps =
        ceil_div(Backend::resident_threads(), Backend::warp_size) * (Backend::warp_size == 1 ? 4 : 1);
    const std::size_t homes = std::min({warps, most_homes, ceil_div(chosen.max_bytes, 4 * smallest_page_bytes)});
    return {.base = nullptr,
            .control = nullptr,
            .page_bits = static_cast<std::uint8_t>(std::countr_zero(page_bytes / detail::size_class::smallest_bytes)),
            .home_bits = static_cast<std::uint8_t>(std::bit_width(homes - 1)),
            .has_lists = chosen.per_warp_lists && !chosen.checked,
            .checked = chosen.checked};
  }

  [[nodiscard]] std::size_t pages_for(std::size_t bytes) const { return ceil_div(bytes, max_block_bytes()); }
  [[nodiscard]] std::uint32_t end_page() const { return static_cast<std::uint32_t>(state_->pages + 1); }

  /// Settles for less if the machine's memory is short.
  void grow_towards(std::size_t pages) {
    const std::size_t before = state_->pages;
    for (pages = std::min(pages, state_->max_pages); pages > before; pages = before + ((pages - before) / 2)) {
      try {
        return grow_to(pages);
      } catch (const out_of_memory&) {
        continue;
      }
    }
  }

  /// Threads that grow at once may publish a page twice, which does no harm.
  void grow_to(std::size_t pages) {
    std::size_t before = state_->pages;
    if (pages <= before) return;
    commit(pages);
    const detail::add_pages<Backend> added{state_->pool.map(), static_cast<std::uint32_t>(before + 1),
                                           static_cast<std::uint32_t>(pages + 1)};
    Backend::launch(added.threads(), added, state_->growth_stream);
    Backend::wait(state_->growth_stream);
    while (before < pages && !state_->pages.compare_exchange_weak(before, pages)) {
    }
  }

  void commit(std::size_t pages) {
    state& own = *state_;
    const std::scoped_lock lock(own.committing);
    const std::size_t needed = own.pool.map().metadata_bytes(pages + 1);
    if (needed <= own.zeroed_bytes) return;
    own.metadata.commit(needed);
    own.blocks.commit((pages + 1) * max_block_bytes());
    Backend::zero(own.metadata.data() + own.zeroed_bytes, needed - own.zeroed_bytes, own.growth_stream);
    Backend::wait(own.growth_stream);
    own.zeroed_bytes = needed;
  }

  std::shared_ptr<state> state_;
};

}  // namespace slabkit
