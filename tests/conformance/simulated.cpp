// What only the simulator can do: choose schedules, freeze a warp, and refuse any one allocation.
#include <algorithm>
#include <cstdint>
#include <sstream>
#include <string>

#include <slabkit/tests/conformance/schedules.hpp>
#include <slabkit/tests/conformance/suite.hpp>

namespace slabkit::conformance {
namespace {

constexpr std::uint64_t for_ever = history::none;

/// Calls `attempt(granted, refused)` with each allocation in turn as the first to fail, until there are no more.
/// False if there was none.
bool at_every_allocation(std::uint64_t seed, const std::function<void(std::uint64_t, std::uint64_t)>& attempt) {
  bool allocates = false;
  for (const std::uint64_t refused : {std::uint64_t{1}, for_ever}) {
    coverage seen;
    std::uint64_t granted = 0;
    do {
      CAPTURE(granted);
      CAPTURE(refused);
      seen = simulator::explore({.schedules = 1, .first_seed = seed, .patience = small_patience},
                                [&](std::uint64_t /*seed*/) { attempt(granted, refused); });
      ++granted;
    } while (seen.reached("simulator.refused_allocation") != 0);
    allocates = allocates || granted > 1;
  }
  return allocates;
}

TEST_CASE("10,000 schedules leave legal histories, and reach the rare paths" * doctest::test_suite("schedules")) {
  if (lacks_a_ref()) return;
  const coverage seen = simulator::explore({.schedules = 10'000, .patience = small_patience}, usual_race);
  std::ostringstream tally;
  for (const auto& [path, times] : seen.paths) tally << "\n  " << path << ": " << times;
  MESSAGE(seen.schedules, " schedules, ", seen.steps, " steps", tally.str());
  if (seen.schedules < 10'000) return;
  std::istringstream paths{std::string(tested().paths)};
  for (std::string path; paths >> path;) CHECK_MESSAGE(seen.reached(path) > 0, path, " was never reached");
}

TEST_CASE("with any one warp or lane frozen at any point, the others finish" * doctest::test_suite("schedules")) {
  if (skipped_unless(tested().lock_free, "is not registered as LOCK_FREE")) return;
  const coverage seen = simulator::explore({.schedules = 2000, .patience = small_patience}, [](std::uint64_t seed) {
    small_race(seed, true, [&] { simulator::freeze(simulator::random(64 << (seed / 4 % 7)), seed % 4 != 0); });
  });
  CHECK(2 * seen.reached("simulator.frozen") >= seen.schedules);
}

TEST_CASE("racing ref calls change nothing when refused, whichever allocation fails") {
  if (lacks_a_pool() || lacks_a_ref()) return;
  std::size_t refusals = 0;
  bool allocates = false;
  for (std::uint64_t seed = 1; seed <= 100; ++seed) {
    allocates |= at_every_allocation(seed, [&](std::uint64_t granted, std::uint64_t refused) {
      refusals += small_race(seed, false, [&] { simulator::fail_allocation(granted, refused); });
    });
  }
  if (skipped_unless(allocates, "allocates nothing for so few keys")) return;
  CHECK(refusals > 0);
}

TEST_CASE("a bulk insert counts what it lost and can be repeated, whichever allocation fails") {
  if (lacks_a_pool()) return;
  constexpr std::size_t count = 50;
  std::size_t refusals = 0;
  bool allocates = false;
  for (const way how : {way::plain, way::async}) {
    for (const id resident : {0, 25}) {
      if (!tested().has(op::insert, how)) continue;
      allocates |= at_every_allocation(1, [&](std::uint64_t granted, std::uint64_t refused) {
        without_leaks(device::pool(0, 256 << 10), [&](structure& target) {
          oracle model;
          const std::vector<call> calls = run_of(op::insert, 0, count, 2);
          if (resident != 0) model.compare(target, run_of(op::insert, 1, resident, 4));
          simulator::fail_allocation(granted, refused);
          const std::size_t lost = items_refused([&] {
            target.change(calls, {.how = how});
            target.maybe(op::wait);
          });
          simulator::fail_allocation(0, 0);
          refusals += lost;
          expect(target.contents().size() + lost == resident + count, "the count of lost items is wrong");
          if (lost != 0) expect(target.change(calls) == lost, "repeating the call did not add just what was lost");
          for (const call& each : calls) model.apply(each, 0);
          model.compare_contents(target);
        });
      });
    }
  }
  if (skipped_unless(allocates, "allocates nothing for so few keys")) return;
  CHECK(refusals > 0);
}

TEST_CASE("erase needs no memory") {
  if (lacks_a_pool()) return;
  for (const way how : ways_of(op::erase)) {
    simulator::explore({.schedules = 5, .patience = small_patience}, [&](std::uint64_t /*seed*/) {
      without_leaks(device::pool(0, 256 << 10), [&](structure& target) {
        target.change(run_of(op::insert, 0, 70));
        simulator::fail_allocation(0, for_ever);
        CHECK(target.change(run_of(op::erase, 0, 69), {.how = how}) == 69);
        CHECK(target.contents() == std::vector{stored(69)});
      });
    });
  }
}

}  // namespace
}  // namespace slabkit::conformance
