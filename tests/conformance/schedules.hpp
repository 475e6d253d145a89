// The small races that the simulator explores.
#pragma once

#include <cstdint>
#include <functional>

#include <slabkit/kernels/simulated/interface.hpp>
#include <slabkit/tests/conformance/race.hpp>

namespace slabkit::conformance {

/// At least three warps on a few shared keys. Most have few lanes, which is quick, and some have many.
inline race_shape small_shape(std::uint64_t seed, bool with_bulk_calls) {
  simulator::dice chance(~seed);
  const bool crowded = chance.one_in(32);
  const bool one_kernel = chance.one_in(2);
  return {.keys = crowded ? 48 : chance.one_of({3, 6, 10, 16, 24}),
          .kernels = one_kernel ? 1U : 3U,
          .warps = one_kernel ? chance.one_of({3, 4}) : 1,
          .most_lanes = crowded ? 48 : chance.one_of({1, 2, 4}),
          .rounds = crowded ? 1 : chance.one_of({2, 3, 5}),
          .bulk_calls = with_bulk_calls ? chance.one_of({0, 0, 0, 0, 0, 0, 1, 2}) : 0,
          .bulk_items = 16};
}

/// Runs one race in a fresh pool, checks it, and gives the number of calls that found the pool full. `disturb` is
/// called once the structure has been filled.
inline std::size_t small_race(std::uint64_t seed, bool with_bulk_calls, const std::function<void()>& disturb = [] {}) {
  constexpr std::size_t pool_bytes = 128 << 10;
  std::size_t refused = 0;
  without_leaks(device::pool(pool_bytes, pool_bytes), [&](structure& target) {
    race calls(target, seed, small_shape(seed, with_bulk_calls));
    disturb();
    calls.run();
    simulator::fail_allocation(0, 0);
    simulator::freeze(history::none / 2, false);
    refused = calls.check();
  });
  return refused;
}

inline void undisturbed_race(std::uint64_t seed) {
  expect(small_race(seed, true) == 0, "a call found the pool full, though it has room");
}

}  // namespace slabkit::conformance
