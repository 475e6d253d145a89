// What an experiment is, and how it joins the harness. docs/experiments.md has an example.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <slabkit/experiments/harness/axis.hpp>

namespace slabkit::experiments {

struct key_file;

/// What the command line chose for the whole run.
struct settings {
  std::uint64_t seed = 1;
  int repetitions = 5;
  std::shared_ptr<const key_file> keys;  ///< Null when keys are generated.
};

struct sample {
  double seconds = 0;
  std::map<std::string, double> counters;
  std::map<std::string, double> amounts;  ///< Reported per second.
};

/// One benchmark as it runs: its point, and the samples that it takes.
class trial : public point {
 public:
  trial(point at, settings options) : point(std::move(at)), options_(std::move(options)) {}

  /// True once for the warm-up, which is checked but not reported, and then once for each repetition.
  bool next_sample() {
    if (std::cmp_greater(samples_.size(), options_.repetitions)) return false;
    samples_.emplace_back();
    return true;
  }

  [[nodiscard]] const settings& options() const { return options_; }
  /// Zero for the warm-up.
  [[nodiscard]] std::size_t sample_number() const { return samples_.size() - 1; }
  /// Follows from `--seed`, and differs from sample to sample.
  [[nodiscard]] std::uint64_t seed() const { return (options_.seed * 1'000'003) + samples_.size(); }

  /// These three add to the current sample. `timed` calls the first.
  void elapsed(double seconds) { current().seconds += seconds; }
  void items(std::size_t count) { amount("items_per_second", count); }
  void bytes(std::size_t count) { amount("bytes_per_second", count); }

  void amount(const std::string& rate_name, std::size_t count) {
    current().amounts[rate_name] += static_cast<double>(count);
  }
  void counter(const std::string& name, double value) { current().counters[name] = value; }

  /// Fails this benchmark, and so the run, unless `holds`. `expectation` says what should be true.
  static void require(bool holds, const std::string& expectation) {
    if (!holds) throw std::runtime_error("wrong result; expected: " + expectation);
  }

  /// Without the warm-up.
  [[nodiscard]] std::vector<sample> samples() const {
    require(samples_.size() > 1, "the experiment loops on next_sample()");
    return {samples_.begin() + 1, samples_.end()};
  }

 private:
  sample& current() { return samples_.at(sample_number()); }

  settings options_;
  std::vector<sample> samples_;
};

/// One experiment on one structure. Its benchmarks are named `name/structure/axis:value/...`.
struct experiment {
  std::string name;
  std::string structure;
  std::string about;  ///< One sentence.
  std::vector<axis> axes;
  std::function<void(trial&)> run;
  /// Optional. Sees each point before anything runs, and may change it. A result that is not empty is the reason why
  /// the point is skipped.
  std::function<std::string(point&)> adjust = {};
  /// Whether a preset that names no structure runs this one.
  bool in_presets = true;
  /// Whether it takes its keys from `--keys`.
  bool reads_keys = false;
};

struct catalog {
  settings options;
  std::vector<experiment> experiments;
  /// A preset is a list of requests, each `experiment[/structure][/axis:values]...`, as on the command line.
  std::map<std::string, std::vector<std::string>> presets;

  void add(experiment added) { experiments.push_back(std::move(added)); }

  /// Starts a preset, or adds to it.
  void preset(const std::string& name, const std::vector<std::string>& requests) {
    presets[name].insert(presets[name].end(), requests.begin(), requests.end());
  }
};

/// At namespace scope: `const registration mine([](catalog& all) { all.add({...}); });`. The function runs from `main`.
struct registration {
  using function = void (*)(catalog&);

  explicit registration(function add) { all().push_back(add); }

  static std::vector<function>& all() {
    static std::vector<function> functions;
    return functions;
  }
};

}  // namespace slabkit::experiments
