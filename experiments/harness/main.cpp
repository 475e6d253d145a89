// The harness's command line. Flags that start with --benchmark_ are Google Benchmark's.
#include <algorithm>
#include <cstdio>
#include <exception>
#include <format>
#include <memory>
#include <print>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>
#include <benchmark/benchmark.h>

#include <slabkit/experiments/harness/machine.hpp>
#include <slabkit/experiments/harness/runner.hpp>
#include <slabkit/experiments/harness/text.hpp>
#include <slabkit/experiments/keys/key_file.hpp>

namespace slabkit::experiments {
namespace {

constexpr int failed = 1;
constexpr int misused = 2;

struct command {
  selection wanted{.requests = {"headline"}, .structures = {}, .axes = {}};
  settings options;
  key_source keys;
  bool list = false;

  void declare(CLI::App& app) {
    app.add_option("experiment", wanted.requests, "Presets, or EXPERIMENT[/STRUCTURE][/AXIS:VALUES]...");
    app.add_option("--structures", wanted.structures, "A,B: only these")->delimiter(',')->allow_extra_args(false);
    app.add_option("--axis", wanted.axes, "NAME=V1,V2 or NAME=FIRST..LAST[:STEP]")->allow_extra_args(false);
    CLI::Option* file = app.add_option("--keys", keys.path, "A file of keys: SOSD binary, one number a line, or CSV");
    app.add_option("--column", keys.column, "The CSV column, by its name or its number from 1")->needs(file);
    app.add_option("--seed", options.seed, "Seeds every random choice")->check(CLI::NonNegativeNumber);
    app.add_option("--repetitions,--benchmark_repetitions", options.repetitions, "Samples for each benchmark")
        ->check(CLI::Range(1, 100'000));
    app.add_flag("--list", list, "Show the experiments, structures, axes and presets");
    app.footer("Google Benchmark's flags work too, such as --benchmark_out=FILE and --benchmark_filter=REGEX.");
  }
};

catalog gather(const settings& options) {
  catalog all{.options = options, .experiments = {}, .presets = {}};
  for (const registration::function add : registration::all()) add(all);
  const std::vector<axis> common = machine::axes();
  for (experiment& each : all.experiments) each.axes.append_range(common);
  return all;
}

/// Prints what the run is on and what it leaves out, and records that with the results.
void announce(const plan& planned, const command& asked) {
  std::map<std::string, std::string> context = machine::describe();
  context["seed"] = std::to_string(asked.options.seed);
  context["keys"] = "generated";
  if (const auto& file = asked.options.keys) {
    context["keys"] = asked.keys.path + (asked.keys.column.empty() ? "" : ", column " + asked.keys.column);
    context["distinct_keys"] = std::format("{} ({})", file->size(), file->type_name());
    context["dropped_repeats"] = std::to_string(file->repeats);
    if (file->blanks != 0) context["empty_cells"] = std::to_string(file->blanks);
    if (file->titles != 0) context["title_rows"] = std::to_string(file->titles);
  }
  for (const auto& [name, reasons] : planned.skipped) {
    context["skipped/" + name] = join({std::from_range, reasons}, "; ");
  }
  for (const auto& [name, value] : context) std::println(stderr, "{}: {}", name, value);
  for (const planned_benchmark& each : planned.benchmarks) context["about/" + each.source->name] = each.source->about;
  for (const auto& [name, value] : context) benchmark::AddCustomContext(name, value);
}

int run_command(int count, char** words) {
  std::vector<char*> ours{words[0]};
  std::vector<char*> theirs{words[0]};
  bool show_progress = true;
  for (int i = 1; i < count; ++i) {
    const std::string_view word = words[i];
    const bool is_theirs = word.starts_with("--benchmark_") && !word.starts_with("--benchmark_repetitions");
    (is_theirs ? theirs : ours).push_back(words[i]);
    show_progress = show_progress && !word.starts_with("--benchmark_format");
  }

  command asked;
  CLI::App app("Runs slabkit's experiments; with none named, the headline.");
  asked.declare(app);
  try {
    app.parse(static_cast<int>(ours.size()), ours.data());
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : misused;
  }

  if (asked.list) {
    std::print("{}", describe(gather(asked.options)));
    return 0;
  }
  if (app.count("--keys") != 0) asked.options.keys = std::make_shared<key_file>(read_keys(asked.keys));
  const catalog all = gather(asked.options);
  const plan planned = make_plan(all, asked.wanted);
  if (!machine::available()) throw std::runtime_error("there is no usable GPU; use --backend cpu, or experiments-cpu");
  announce(planned, asked);
  if (planned.benchmarks.empty()) throw std::invalid_argument("every benchmark was skipped");

  auto left = static_cast<int>(theirs.size());
  benchmark::Initialize(&left, theirs.data());
  if (benchmark::ReportUnrecognizedArguments(left, theirs.data())) return misused;
  return run(planned, asked.options, show_progress) ? 0 : failed;
}

}  // namespace
}  // namespace slabkit::experiments

int main(int count, char** words) {
  try {
    return slabkit::experiments::run_command(count, words);
  } catch (const std::exception& error) {
    static_cast<void>(std::fprintf(stderr, "error: %s\n", error.what()));
    return slabkit::experiments::misused;
  }
}
