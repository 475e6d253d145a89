// The named lists of map benchmarks.
#pragma once

#include <slabkit/experiments/harness/experiment.hpp>

namespace slabkit::experiments {

/// Adds `headline`, `targets` and `wide`. The host gets smaller sizes, but for the targets.
void add_presets(catalog& all, bool on_host);

}  // namespace slabkit::experiments
