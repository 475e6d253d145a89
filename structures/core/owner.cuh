// The host's side of any container that lives in a pool.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <slabkit/allocators/slab_allocator.cuh>
#include <slabkit/kernels/buffer.cuh>
#include <slabkit/kernels/errors.cuh>
#include <slabkit/structures/core/keys.cuh>
#include <slabkit/structures/core/ledger.cuh>

namespace slabkit {

/// What one bulk update did.
struct receipt {
  std::uint64_t done;
  losses lost;
};

/// Runs `compute()` on one thread of the backend, waits for `stream`, and returns its result.
template <class Result, backend Backend, class Compute>
[[nodiscard]] SLABKIT_HOLDS_LAMBDA Result evaluate(Compute compute, stream_ref<Backend> stream) {
  const scratch<Result, Backend> result(1, stream);
  Result* const out = result.data();
  Backend::launch(1, [compute, out] SLABKIT_HD(std::size_t) { *out = compute(); }, stream);
  return fetch<Backend>(result.data(), stream);
}

inline void throw_if_any(const losses& lost) {
  if (lost.refused != 0) throw out_of_memory(lost.refused);
  if (lost.invalid != 0) throw invalid_key(lost.invalid);
}

/// Holds a share of a pool, and one block in it with a ledger and a `State`, both zeroed. The container frees its
/// other blocks before this is destroyed.
template <backend Backend, class State>
class owner {
 public:
  struct header {
    State state;
    ledger books;
  };

  /// In a pool of its own.
  owner() : owner(slab_allocator<Backend>()) {}

  explicit owner(const slab_allocator<Backend>& pool) : pool_(pool.share()) {
    while ((header_ = allocate_header(pool_.ref())) == nullptr) {
      if (!pool_.grow()) throw out_of_memory("the pool has no room for another structure");
    }
    Backend::zero(header_, sizeof(header));
    Backend::wait();
  }

  owner(owner&& other) noexcept : pool_(std::move(other.pool_)), header_(std::exchange(other.header_, nullptr)) {}

  /// Swaps, so that the moved-from container frees what this one held.
  owner& operator=(owner&& other) noexcept {
    std::swap(pool_, other.pool_);
    std::swap(header_, other.header_);
    return *this;
  }

  ~owner() {
    if (header_ != nullptr) unless_device_failed([this] { free_header(pool_.ref(), header_); });
  }

  /// For destructors. After a CUDA error the device's memory is gone anyway, and the next checked call reports it.
  static void unless_device_failed(auto clean_up) noexcept {
    try {
      clean_up();
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch)
    }
  }

  /// False once moved from.
  explicit operator bool() const { return header_ != nullptr; }

  [[nodiscard]] slab_allocator<Backend>& pool() { return pool_; }
  [[nodiscard]] const slab_allocator<Backend>& pool() const { return pool_; }
  [[nodiscard]] State* state() const { return &header_->state; }
  [[nodiscard]] ledger* books() const { return &header_->books; }

  /// The ledger's size and bytes. The bytes leave out `header_bytes`.
  [[nodiscard]] ledger::shard totals(stream_ref<Backend> stream) const { return read_totals(books(), stream); }

  static constexpr std::size_t header_bytes = slab_allocator_ref<Backend>::block_bytes(sizeof(header));

  [[nodiscard]] std::size_t size(stream_ref<Backend> stream = {}) const { return totals(stream).size; }
  [[nodiscard]] std::size_t memory_usage(stream_ref<Backend> stream = {}) const {
    return header_bytes + totals(stream).bytes;
  }

  /// Waits for `stream`, then throws if ref or `_async` calls have lost items that no earlier `wait` reported.
  void wait(stream_ref<Backend> stream = {}) const { throw_if_any(take_losses(books(), stream)); }

  /// Zeroes the state and the counts. Losses stay until they are reported.
  void reset(stream_ref<Backend> stream) {
    Backend::zero(state(), sizeof(State), stream);
    Backend::zero(&books()->shards, sizeof(ledger::shards), stream);
  }

  /// Makes room for `bytes` more, or throws.
  void make_room(std::size_t bytes, stream_ref<Backend> stream) {
    // A page serves one size, so a structure with several needs some to spare, however little it asks for.
    const std::size_t spare = bytes == 0 ? 0 : 16 * pool_.max_block_bytes();
    if (!pool_.make_room(bytes + spare, stream) && !pool_.make_room(bytes, stream))
      throw out_of_memory("the reservation exceeds the pool's max_bytes");
  }

  /// A plain bulk update. `attempt(receipt*)` enqueues it, and is repeated in a larger pool for as long as the pool
  /// refuses items and can grow; so it must skip what it has already done. Gives the sum of what was done, and the
  /// last attempt's losses.
  template <class Attempt>
  [[nodiscard]] receipt growing(Attempt attempt, stream_ref<Backend> stream) {
    scratch<receipt, Backend> latest(1, stream);
    receipt total{};
    for (bool last = false;; last = !pool_.grow()) {
      latest.zero(stream);
      attempt(latest.data());
      const receipt outcome = fetch<Backend>(latest.data(), stream);
      total = {.done = total.done + outcome.done, .lost = outcome.lost};
      // Even when this call cannot grow the pool, another thread may just have done so: hence one last attempt.
      if (outcome.lost.refused == 0 || last) return total;
    }
  }

  // These launch lambdas, which nvcc allows only in public functions.

  SLABKIT_HOLDS_LAMBDA static header* allocate_header(slab_allocator_ref<Backend> pool) {
    return evaluate<header*, Backend>(
        [pool] SLABKIT_HD() { return static_cast<header*>(pool.allocate_or_collect(sizeof(header))); }, {});
  }

  SLABKIT_HOLDS_LAMBDA static void free_header(slab_allocator_ref<Backend> pool, header* block) {
    Backend::launch(1, [pool, block] SLABKIT_HD(std::size_t) { pool.deallocate(block); });
    Backend::wait();
  }

  SLABKIT_HOLDS_LAMBDA static ledger::shard read_totals(const ledger* books, stream_ref<Backend> stream) {
    return evaluate<ledger::shard, Backend>([books] SLABKIT_HD() { return books->total<Backend>(); }, stream);
  }

  /// Takes only the kind of loss that `throw_if_any` will report.
  SLABKIT_HOLDS_LAMBDA static losses take_losses(ledger* books, stream_ref<Backend> stream) {
    return evaluate<losses, Backend>(
        [books] SLABKIT_HD() {
          const std::uint64_t refused = Backend::exchange(&books->lost.refused, 0, relaxed{});
          return losses{refused, refused != 0 ? 0 : Backend::exchange(&books->lost.invalid, 0, relaxed{})};
        },
        stream);
  }

 private:
  slab_allocator<Backend> pool_;
  header* header_ = nullptr;
};

}  // namespace slabkit
