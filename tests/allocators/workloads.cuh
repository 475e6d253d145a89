// Kernels and checks that the allocator's tests share.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <vector>

#include <slabkit/allocators/slab_allocator.cuh>
#include <slabkit/tests/support/test.cuh>

namespace slabkit::testing {

using pool_type = slab_allocator<Backend>;
using pool_ref = slab_allocator_ref<Backend>;
using block_list = buffer<void*, Backend>;
using detail::scramble;

inline constexpr std::size_t kib = 1 << 10;
inline constexpr std::size_t mib = 1 << 20;

inline pool_type fixed_pool(std::size_t bytes) { return pool_type({.initial_bytes = bytes, .max_bytes = bytes}); }

/// What `threads` threads get when each asks for `each` blocks, nulls included.
inline block_list allocate_blocks(pool_ref pool, std::size_t bytes, std::size_t threads, std::size_t each = 1,
                                  stream_ref<Backend> stream = {}) {
  block_list blocks(threads * each);
  auto* const out = blocks.data();
  Backend::launch(
      threads,
      [=] SLABKIT_HD(std::size_t thread) {
        for (std::size_t i = 0; i < each; ++i) out[(i * threads) + thread] = pool.allocate(bytes);
      },
      stream);
  Backend::wait(stream);
  return blocks;
}

/// Frees about `eighths` in eight of the blocks, chosen at random, and nulls their entries.
inline void free_blocks(pool_ref pool, const block_list& blocks, std::uint32_t eighths = 8) {
  auto* const list = blocks.data();
  Backend::launch(blocks.size(), [=] SLABKIT_HD(std::size_t i) {
    if (scramble(static_cast<std::uint32_t>(i)) % 8 >= eighths) return;
    pool.deallocate(list[i]);
    list[i] = nullptr;
  });
  Backend::wait();
}

/// Frees every block, of a power of two. Neighbouring threads take entries from different halves of the list.
inline void free_scattered(pool_ref pool, const block_list& blocks, stream_ref<Backend> stream = {}) {
  auto* const list = blocks.data();
  const std::size_t count = blocks.size();
  Backend::launch(
      count, [=] SLABKIT_HD(std::size_t i) { pool.deallocate(list[i * ((count / 2) | 1) % count]); }, stream);
  Backend::wait(stream);
}

inline void retire_blocks(pool_ref pool, const block_list& blocks) {
  auto* const list = blocks.data();
  Backend::launch(blocks.size(), [=] SLABKIT_HD(std::size_t i) { pool.pin().retire(list[i]); });
  Backend::wait();
}

/// The addresses that are not null, in order.
inline std::vector<std::uintptr_t> addresses(const auto&... lists) {
  std::vector<std::uintptr_t> all;
  for (const block_list* list : {&lists...}) {
    for (void* block : list->to_vector()) {
      if (block != nullptr) all.push_back(reinterpret_cast<std::uintptr_t>(block));
    }
  }
  // The C library's sort is fast even when the tests are not optimized.
  const auto compare = [](const void* one, const void* other) {
    const std::uintptr_t left = *static_cast<const std::uintptr_t*>(one);
    const std::uintptr_t right = *static_cast<const std::uintptr_t*>(other);
    return (left > right ? 1 : 0) - (left < right ? 1 : 0);
  };
  if (!all.empty()) std::qsort(all.data(), all.size(), sizeof(std::uintptr_t), compare);
  return all;
}

inline bool are_apart(const std::vector<std::uintptr_t>& sorted, std::size_t bytes) {
  return std::ranges::adjacent_find(sorted, [=](auto low, auto high) { return high - low < bytes; }) == sorted.end();
}

/// What a workload saw.
struct outcome {
  std::uint64_t allocated;
  std::uint64_t refused;
  std::uint64_t damaged;
};

/// A block whose first word gives its size and its owner, and whose last word repeats the first.
class stamped_block {
 public:
  SLABKIT_INLINE explicit stamped_block(void* block) : words_(static_cast<std::uint64_t*>(block)) {}

  /// Allocates a block of a random size from 16 B to `16 << doublings`.
  SLABKIT_INLINE static stamped_block make(pool_ref pool, std::uint32_t owner, std::uint32_t doublings, outcome* seen) {
    const std::uint32_t random = scramble(owner);
    const std::uint32_t words =
        (2U << (random % (doublings + 1))) - (random % (doublings + 1) > 4 ? (random >> 8) % 32 : 0);
    const stamped_block made(pool.allocate(words * sizeof(std::uint64_t)));
    count(made.words_ != nullptr ? &seen->allocated : &seen->refused);
    if (made.words_ == nullptr) return made;
    made.write(0, (std::uint64_t{owner} << 32) | words);
    made.write(words - 1, (std::uint64_t{owner} << 32) | words);
    return made;
  }

  [[nodiscard]] SLABKIT_INLINE void* address() const { return words_; }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t owner() const {
    return words_ == nullptr ? 0 : static_cast<std::uint32_t>(read(0) >> 32);
  }

  SLABKIT_INLINE void verify(std::uint32_t owner, outcome* seen) const {
    if (words_ == nullptr) return;
    const std::uint64_t stamp = read(0);
    const std::uint32_t last = static_cast<std::uint32_t>(stamp) - 1;
    if (stamp >> 32 != owner || last >= most_words || read(last) != stamp) count(&seen->damaged);
  }

 private:
  static constexpr std::uint32_t most_words = 512;

  SLABKIT_INLINE static void count(std::uint64_t* counter) { Backend::fetch_add(counter, 1, relaxed{}); }

  // ThreadSanitizer judges only plain accesses, and the simulator only the backend's.
  [[nodiscard]] SLABKIT_INLINE std::uint64_t read(std::uint32_t i) const {
    if constexpr (on_cpu)
      return words_[i];
    else
      return Backend::load(&words_[i], relaxed{});
  }
  SLABKIT_INLINE void write(std::uint32_t i, std::uint64_t value) const {
    if constexpr (on_cpu)
      words_[i] = value;
    else
      Backend::store(&words_[i], value, relaxed{});
  }

  std::uint64_t* words_;
};

struct workload {
  std::size_t threads = 1;  ///< In each kernel.
  int kernels = 1;
  std::uint32_t rounds = 1;
  std::uint32_t doublings = 0;  ///< Of the largest size over 16 B.
  std::uint32_t seed = 0;
  bool insists = false;  ///< Whether `read_and_replace` repeats a round until it gets a block.
};

/// Where a workload's kernel starts numbering the blocks that it makes.
struct kernel_part {
  pool_ref pool;
  workload plan;
  outcome* seen;
  std::uint32_t first_owner;

  [[nodiscard]] SLABKIT_INLINE std::uint32_t owner(std::size_t thread, std::uint32_t round) const {
    return first_owner + (static_cast<std::uint32_t>(thread) * plan.rounds) + round;
  }
};

/// Each thread stamps a block, and checks and frees it a step later. Odd lanes allocate while even lanes free.
struct stamp_and_free {
  kernel_part part;

  SLABKIT_HD void operator()(std::size_t thread) const {
    stamped_block held(nullptr);
    for (auto step = static_cast<std::uint32_t>(thread % 2); step < (2 * part.plan.rounds) + 1; ++step) {
      if (step % 2 == 1) {
        held = stamped_block::make(part.pool, part.owner(thread, step / 2), part.plan.doublings, part.seen);
      } else {
        held.verify(part.owner(thread, (step / 2) - 1), part.seen);
        part.pool.deallocate(held.address());
      }
    }
  }
};

/// Threads read the block in one shared slot, and meanwhile replace and retire the block in another.
struct read_and_replace {
  kernel_part part;
  std::uintptr_t* slots;
  std::size_t slot_count;

  SLABKIT_HD void operator()(std::size_t thread) const {
    for (std::uint32_t round = 0; round < part.plan.rounds; ++round) {
      const std::uint32_t owner = part.owner(thread, round);
      const bool as_tile = (round + (thread / 32)) % 2 == 1;
      while (as_tile ? step(part.pool.pin(tile<Backend>::active()), owner) : step(part.pool.pin(), owner)) {
        part.pool.collect();
        if (!part.plan.insists) break;
      }
    }
  }

 private:
  [[nodiscard]] SLABKIT_INLINE static stamped_block at(std::uintptr_t address) {
    return stamped_block(reinterpret_cast<void*>(address));  // NOLINT(performance-no-int-to-ptr)
  }

  /// Says whether the pool refused.
  [[nodiscard]] SLABKIT_HD bool step(const pool_ref::guard& guard, std::uint32_t owner) const {
    const stamped_block read = at(Backend::load(&slots[scramble(~owner) % slot_count], acquire{}));
    const std::uint32_t read_owner = read.owner();
    const stamped_block made = stamped_block::make(part.pool, owner, part.plan.doublings, part.seen);
    const auto published = reinterpret_cast<std::uintptr_t>(made.address());
    guard.retire(at(Backend::exchange(&slots[scramble(owner + 1) % slot_count], published, acq_rel{})).address());
    read.verify(read_owner, part.seen);
    return made.address() == nullptr;
  }
};

/// Runs `plan.kernels` kernels of `Body{part, arguments...}` at once, and `beside(stream)` on one more stream.
template <class Body>
outcome run_beside(auto beside, pool_ref pool, const workload& plan, auto... arguments) {
  const buffer<outcome, Backend> seen(std::vector<outcome>(1));
  Backend::concurrently(plan.kernels + 1, [&](int kernel, stream_ref<Backend> stream) {
    if (kernel == plan.kernels) return beside(stream);
    const auto first_owner = static_cast<std::uint32_t>((plan.seed << 12) + (kernel * plan.threads * plan.rounds));
    Backend::launch(plan.threads, Body{{pool, plan, seen.data(), first_owner}, arguments...}, stream);
  });
  return fetch<Backend>(seen.data());
}

template <class Body>
outcome run(pool_ref pool, const workload& plan, auto... arguments) {
  return run_beside<Body>([](stream_ref<Backend> /*stream*/) {}, pool, plan, arguments...);
}

/// The slots of `read_and_replace`.
class shared_slots {
 public:
  explicit shared_slots(std::size_t count) : slots_(std::vector<void*>(count)) {}

  [[nodiscard]] std::uintptr_t* data() const { return reinterpret_cast<std::uintptr_t*>(slots_.data()); }
  [[nodiscard]] std::size_t size() const { return slots_.size(); }
  void free_all(pool_ref pool) const { free_blocks(pool, slots_); }

 private:
  block_list slots_;
};

/// Whether one thread can take every page of the pool whole, so that nothing is leaked or stranded.
inline bool is_all_free(const pool_type& pool) {
  const std::size_t pages = pool.bytes_reserved() / pool.max_block_bytes();
  const block_list blocks = allocate_blocks(pool.ref(), pool.max_block_bytes(), 1, pages);
  const std::size_t obtained = addresses(blocks).size();
  free_blocks(pool.ref(), blocks);
  return obtained == pages;
}

}  // namespace slabkit::testing
