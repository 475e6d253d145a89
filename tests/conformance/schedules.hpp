// The small races that the simulator explores.
#pragma once

#include <cstdint>
#include <functional>

#include <slabkit/kernels/simulated/interface.hpp>
#include <slabkit/tests/conformance/race.hpp>

namespace slabkit::conformance {

inline constexpr std::uint64_t small_patience = 1'000'000;
inline constexpr std::size_t pool_bytes = 256 << 10;

/// At least three warps on a few shared keys. Most have few lanes, which is quick, and some have many.
inline race_shape small_shape(simulator::dice& chance, bool with_bulk_calls) {
  const bool crowded = chance.one_in(32);
  const bool one_kernel = chance.one_in(2);
  return {.keys = crowded ? 64 : chance.one_of({3, 6, 10, 16, 24, 40}),
          .kernels = one_kernel ? 1U : 3U,
          .warps = one_kernel ? chance.one_of({3, 4}) : 1,
          .most_lanes = crowded ? 64 : chance.one_of({1, 2, 4, 6}),
          .rounds = crowded ? 2 : chance.one_of({2, 4, 8}),
          .bulk_calls = with_bulk_calls ? chance.one_of({0, 0, 0, 1, 2}) : 0,
          .bulk_items = 24};
}

/// Runs one race in a fresh pool, checks it, and gives the number of calls that found the pool full. `disturb` is
/// called once the structure has been filled.
inline std::size_t small_race(std::uint64_t seed, bool with_bulk_calls, const std::function<void()>& disturb) {
  const device::pool pool(pool_bytes, pool_bytes);
  simulator::dice chance(~seed);
  std::size_t refused = 0;
  without_leaks(pool, [&](structure& target) {
    race calls(target, seed, small_shape(chance, with_bulk_calls));
    disturb();
    // So few calls would never reclaim a block by themselves.
    calls.run([&](void* stream) {
      for (std::uint32_t left = chance.one_of({0, 0, 2, 6}); left > 0; --left) pool.collect(stream);
    });
    simulator::fail_allocation(0, 0);
    simulator::freeze(history::none / 2, false);
    refused = calls.check();
  });
  return refused;
}

/// Erases every key in turn, and each time frees what was retired and looks for all of them. No race is that long, so
/// this is what finds a hint that outlasts its node.
inline void drain(std::uint64_t seed) {
  constexpr std::size_t keys = 40;
  const device::pool pool(pool_bytes, pool_bytes);
  without_leaks(pool, [&](structure& target) {
    oracle model;
    target.maybe(op::reserve, keys);
    model.compare(target, run_of(op::insert, 0, keys, 8), {.how = way::ref, .threads = 1});
    for (std::size_t step = 0; step < keys; ++step) {
      model.compare(target, run_of(op::erase, 8 * ((seed + (7 * step)) % keys), 1), {.how = way::ref, .threads = 1});
      pool.collect();
      model.compare(target, run_of(op::find, 0, keys, 8), {.how = way::ref, .threads = 1});
    }
  });
}

/// One seed in eight also refuses a few allocations. A bulk call would not say which of its items they cost.
inline void usual_race(std::uint64_t seed) {
  if (seed % 1024 == 7) return drain(seed);
  const bool refuses = seed % 8 == 0;
  const std::size_t refused = small_race(seed, !refuses, [&] {
    if (!refuses) return;
    const std::uint64_t granted = simulator::random(6);
    simulator::fail_allocation(granted, 1 + simulator::random(6));
  });
  expect(refuses || refused == 0, "a call found the pool full, though it has room");
}

}  // namespace slabkit::conformance
