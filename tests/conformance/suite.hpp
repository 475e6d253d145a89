// What the suite's test files share.
#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <vector>

#define DOCTEST_CONFIG_SUPER_FAST_ASSERTS
#include <doctest/doctest.h>

#include <slabkit/tests/conformance/race.hpp>

namespace slabkit::conformance {

/// Reports a test as skipped, with the reason, unless `applies`: `if (skipped_unless(...)) return;`.
inline bool skipped_unless(bool applies, const std::string& otherwise) {
  if (!applies) MESSAGE("skipped: ", std::string(tested().name), " ", otherwise);
  return !applies;
}

inline bool lacks(op what, way how = way::plain) {
  const std::array prefixes{"has no ", "has no _async ", "has no ref with "};
  return skipped_unless(tested().has(what, how),
                        std::string(prefixes.at(static_cast<int>(how))) + op_names.at(static_cast<int>(what)));
}
inline bool lacks_a_ref() { return lacks(op::insert, way::ref); }
inline bool lacks_a_pool() { return skipped_unless(tested().is_pooled, "does not live in a pool"); }

inline std::vector<way> ways_of(op what) {
  std::vector<way> ways{way::plain, way::async, way::ref};
  std::erase_if(ways, [&](way how) { return !tested().has(what, how); });
  return ways;
}

/// A number of elements for the backend, within the largest that the structure was registered for.
inline std::size_t elements(std::size_t for_gpu, std::size_t for_cpu, std::size_t for_simulator) {
  const std::size_t wanted = device::scaled(for_gpu, for_cpu, for_simulator);
  return tested().largest == 0 ? wanted : std::min(wanted, tested().largest);
}

inline std::vector<call> on_keys(op what, std::initializer_list<id> keys) {
  std::vector<call> calls;
  for (const id key : keys) calls.push_back({what, key, key % ids});
  return calls;
}

/// The element that `run_of` and `on_keys` store under a key.
inline element stored(id key) { return {key, tested().is_set ? 0 : key}; }

}  // namespace slabkit::conformance
