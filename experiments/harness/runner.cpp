#include <algorithm>
#include <cstdio>
#include <exception>
#include <format>
#include <print>
#include <string>
#include <vector>

#include <benchmark/benchmark.h>

#include <slabkit/experiments/harness/machine.hpp>
#include <slabkit/experiments/harness/runner.hpp>

namespace slabkit::experiments {
namespace {

/// Google Benchmark asks for one repetition at a time, but a trial shares its set-up among them. So the first request
/// runs the whole trial, and each request takes one of its samples.
class sampler {
 public:
  sampler(const planned_benchmark& planned, const settings& options) : planned_(planned), options_(options) {}

  void report(benchmark::State& state) {
    if (samples_.empty() && error_.empty()) take_samples();
    if (!error_.empty()) return state.SkipWithError(error_.c_str());
    const sample& taken = samples_[reported_++ % samples_.size()];
    while (state.KeepRunning()) state.SetIterationTime(taken.seconds);
    for (const auto& [name, value] : taken.counters) state.counters[name] = value;
    for (const auto& [name, value] : taken.amounts) state.counters[name] = {value, benchmark::Counter::kIsRate};
    state.SetLabel(planned_.at.label());
  }

  [[nodiscard]] const std::string& name() const { return planned_.name; }
  [[nodiscard]] const std::string& error() const { return error_; }

  /// The median sample's figures, and half the range of the times as a share of the median.
  [[nodiscard]] std::string summary() const {
    if (!error_.empty()) return "FAILED: " + error_;
    std::vector<sample> sorted = samples_;
    std::ranges::sort(sorted, {}, &sample::seconds);
    const sample& median = sorted[sorted.size() / 2];
    std::string text = std::format("{:11.1f} us ±{:4.1f}%", median.seconds * 1e6,
                                   50 * (sorted.back().seconds - sorted.front().seconds) / median.seconds);
    for (const auto& [name, amount] : median.amounts) {
      if (name == "items_per_second") text += std::format(" {:11.2f} M/s", amount / median.seconds / 1e6);
      if (name == "bytes_per_second") text += std::format(" {:10.2f} GB/s", amount / median.seconds / 1e9);
    }
    for (const auto& [name, value] : median.counters) text += std::format("  {} {:.3g}", name, value);
    return text;
  }

 private:
  void take_samples() {
    try {
      machine::prepare(planned_.at);
      trial running(planned_.at, options_);
      planned_.source->run(running);
      samples_ = running.samples();
    } catch (const std::exception& failure) {
      error_ = failure.what();
    }
  }

  const planned_benchmark& planned_;
  const settings& options_;
  std::vector<sample> samples_;
  std::size_t reported_ = 0;
  std::string error_;
};

class progress_reporter : public benchmark::BenchmarkReporter {
 public:
  explicit progress_reporter(const std::vector<sampler>& samplers) : samplers_(samplers) {
    for (const sampler& each : samplers) width_ = std::max(width_, each.name().size());
  }

  bool ReportContext(const Context& /*context*/) override { return true; }

  void ReportRuns(const std::vector<Run>& runs) override {
    if (runs.empty() || runs[0].run_name.function_name == latest_) return;
    latest_ = runs[0].run_name.function_name;
    const auto done = std::ranges::find(samplers_, latest_, &sampler::name);
    if (done == samplers_.end()) return;
    const std::string total = std::to_string(samplers_.size());
    std::println("[{:>{}}/{}] {:<{}} {}", done - samplers_.begin() + 1, total.size(), total, latest_, width_,
                 done->summary());
    static_cast<void>(std::fflush(stdout));
  }

 private:
  const std::vector<sampler>& samplers_;
  std::size_t width_ = 0;
  std::string latest_;
};

}  // namespace

bool run(const plan& planned, const settings& options, bool show_progress) {
  std::vector<sampler> samplers;
  samplers.reserve(planned.benchmarks.size());
  for (const planned_benchmark& each : planned.benchmarks) {
    sampler& added = samplers.emplace_back(each, options);
    benchmark::RegisterBenchmark(each.name.c_str(), [&added](benchmark::State& state) { added.report(state); })
        ->UseManualTime()
        ->Iterations(1)
        ->Repetitions(options.repetitions)
        ->Unit(benchmark::kMicrosecond);
  }

  progress_reporter progress(samplers);
  bool passed = benchmark::RunSpecifiedBenchmarks(show_progress ? &progress : nullptr) != 0;
  for (const sampler& each : samplers) {
    if (each.error().empty()) continue;
    std::println(stderr, "FAILED {}: {}", each.name(), each.error());
    passed = false;
  }
  return passed;
}

}  // namespace slabkit::experiments
