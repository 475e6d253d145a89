// The checks can fail: the conformance suite's own schedules catch each bug that `plant.py` puts in the library.
#include <optional>
#include <string>

#include <doctest/doctest.h>

#include <slabkit/tests/conformance/schedules.hpp>
#include <slabkit/tests/planted/switches.hpp>

namespace slabkit::conformance {
namespace {

std::optional<simulation_failure> first_failure(const exploration& plan) {
  try {
    simulator::explore(plan, usual_race);
    return {};
  } catch (const simulation_failure& failure) {
    return failure;
  }
}

std::string cause_of(const simulation_failure& failure) {
  const std::string report = failure.what();
  return report.substr(0, report.find('\n'));
}

TEST_CASE("each planted bug is caught within the suite's schedules, and again by its seed alone") {
  REQUIRE_FALSE(first_failure({.schedules = 200}));
  REQUIRE(planted::reached.size() == 11);
  for (const std::string_view bug : planted::reached) {
    planted::chosen = bug;
    const std::optional<simulation_failure> failure = first_failure({.schedules = 10'000, .patience = small_patience});
    CHECK_MESSAGE(failure, bug, " was not caught");
    if (!failure) continue;
    MESSAGE(bug, ": seed ", failure->seed(), ": ", cause_of(*failure));

    const exploration replay{.schedules = 1, .first_seed = failure->seed(), .patience = small_patience};
    CHECK(cause_of(first_failure(replay).value()) == cause_of(*failure));
    planted::chosen = {};
    CHECK_FALSE(first_failure(replay));
  }
}

}  // namespace
}  // namespace slabkit::conformance
