// From what the user asked for to a list of benchmarks. Every mistake in the request is found before anything runs.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include <slabkit/experiments/harness/experiment.hpp>

namespace slabkit::experiments {

struct selection {
  std::vector<std::string> requests;    ///< Presets, or `experiment[/structure][/axis:values]...`.
  std::vector<std::string> structures;  ///< Empty for all.
  std::vector<std::string> axes;        ///< Each `name=values`.
};

struct planned_benchmark {
  std::string name;
  const experiment* source;
  point at;
};

struct plan {
  std::vector<planned_benchmark> benchmarks;
  /// For each `experiment/structure` that lost points, the reasons.
  std::map<std::string, std::set<std::string>> skipped;
};

/// Throws `std::invalid_argument` for an unknown name or a bad value. The plan points into `all`.
plan make_plan(const catalog& all, const selection& wanted);

/// The experiments, structures, axes and presets, for `--list`.
std::string describe(const catalog& all);

}  // namespace slabkit::experiments
