// One kernel that keeps about 2^20 keys live in a pool capped at 256 MiB, so that it must reuse what it erases.
//
// In each round a thread inserts a key with the round in its high bits and a hash in its low ones, and erases its own
// key from four rounds before. Old slabs therefore keep emptying.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <slabkit/experiments/stress/books.cuh>

namespace slabkit::stress {

struct churn_kernel {
  static constexpr int thread_bits = Backend::on_host ? 12 : 18;
  static constexpr std::size_t threads = std::size_t{1} << thread_bits;
  static constexpr std::uint32_t lag = 4;

  map_type::ref_type map;
  totals* all;
  std::uint64_t seed;
  std::uint32_t first_round;
  std::uint32_t end_round;

  [[nodiscard]] SLABKIT_INLINE std::uint32_t key_of(std::size_t thread, std::uint32_t round) const {
    return (round << thread_bits) |
           static_cast<std::uint32_t>(experiments::scramble(thread, thread_bits, seed + round));
  }

  SLABKIT_HD void operator()(std::size_t thread) const {
    totals mine{};
    for (std::uint32_t round = first_round; round < end_round; ++round) {
      const std::uint32_t key = key_of(thread, round);
      const bool inserted = map.insert(key, round) == status::inserted;
      mine.note_update(inserted);
      mine.require(inserted, key);
      if (round < lag) continue;
      const std::uint32_t old_key = key_of(thread, round - lag);
      const bool erased = map.erase(old_key);
      mine.note_update(erased);
      mine.require(erased, old_key);
    }
    mine.add_to(all);
  }
};

inline report run_churn(const plan& chosen) {
  constexpr std::size_t pool_bytes = churn_kernel::threads << 10;
  constexpr std::size_t live_keys = churn_kernel::threads * churn_kernel::lag;
  // With more, one thread's keys could wrap round to those of a thread that has not started.
  constexpr std::uint64_t most_rounds = (std::uint64_t{1} << (32 - churn_kernel::thread_bits)) - churn_kernel::lag;
  const std::uint64_t rounds = ceil_div(chosen.operations, 2 * churn_kernel::threads);
  if (rounds > most_rounds) {
    throw std::invalid_argument("churn takes at most " + std::to_string(most_rounds * 2 * churn_kernel::threads) +
                                " operations");
  }

  map_type map(slab_allocator<Backend>({.initial_bytes = pool_bytes, .max_bytes = pool_bytes}));
  map.reserve(live_keys);
  const buffer<totals, Backend> all{std::vector<totals>(1)};
  const auto run_rounds = [&](std::uint32_t first, std::uint32_t end) {
    Backend::launch(churn_kernel::threads, churn_kernel{map.ref(), all.data(), chosen.seed, first, end});
    Backend::wait();
  };
  run_rounds(0, churn_kernel::lag);  // Not every thread is resident at once, but all keys are to be live throughout.
  Backend::zero(&all.data()->operations, offsetof(totals, wrong_answers));
  const stopwatch watch;
  run_rounds(churn_kernel::lag, static_cast<std::uint32_t>(churn_kernel::lag + rounds));

  const report done = close_books(map, all.data(), watch.seconds());
  if (done.keys_left != live_keys) throw discrepancy(std::to_string(done.keys_left) + " keys are left");
  return done;
}

}  // namespace slabkit::stress
