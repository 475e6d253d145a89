// The calls on one key of a map, or one pair of a multimap, which is at any time absent or holds a value.
#pragma once

#include <vector>

#include <slabkit/tests/history/history.hpp>

namespace slabkit::history {

struct slot_call : point_call {
  /// Set if the call is what a range call implies about this slot.
  const range_call* within = nullptr;
};

/// Whether some order of the calls, each placed within its span, takes the slot from absent through their results.
/// The erase of a range may act more than once.
bool is_linearizable(std::vector<slot_call> calls);

}  // namespace slabkit::history
