// Runs a plan through Google Benchmark, which filters, summarizes and writes the results.
#pragma once

#include <cstddef>

#include <slabkit/experiments/harness/plan.hpp>

namespace slabkit::experiments {

/// Call `benchmark::Initialize` first. With `show_progress`, prints a line for each benchmark in place of Google
/// Benchmark's table. Gives whether something ran and nothing failed.
[[nodiscard]] bool run(const plan& planned, const settings& options, bool show_progress);

}  // namespace slabkit::experiments
