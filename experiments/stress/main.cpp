// The command line of the stress test.
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <limits>
#include <map>
#include <print>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>

#include <slabkit/experiments/stress/stress.hpp>

namespace {

using namespace slabkit::stress;

struct share {
  workload kind;
  /// Of --operations. Contended keys are slow, and get few.
  double weight;
};

void print(const std::string& name, const report& done) {
  std::print("{:<8} {:>13} {:>13} {:>13} {:>8.2f} {:>9.1f}", name, done.operations, done.updates, done.effective,
             done.seconds, static_cast<double>(done.operations) / done.seconds / 1e6);
  if (done.keys_left != 0) std::print(" {:>10} {:>11}", done.keys_left, done.bytes_left);
  std::println();
  static_cast<void>(std::fflush(stdout));
}

int run_all(int argc, char** argv) {
  const std::map<std::string, share> known{{"hot", {workload::hot, 2}},
                                           {"zipf", {workload::zipf, 3}},
                                           {"uniform", {workload::uniform, 995}},
                                           {"churn", {workload::churn, 100}}};
  std::vector<std::string> names{"hot", "zipf", "uniform"};
  double seconds = 6;
  double operations = 0;
  std::uint64_t keys = is_on_gpu() ? 1 << 24 : 1 << 16;
  std::uint64_t seed = 1;

  CLI::App app("Runs a slab_map hard, and accounts for every operation.", "experiments/run stress");
  app.add_option("workloads", names, "Keys to draw; or churn, one kernel that must reuse its memory")
      ->check(CLI::IsMember(known))
      ->capture_default_str();
  const CLI::Option* const timed = app.add_option("--seconds", seconds, "Shared evenly; churn runs by count alone")
                                       ->check(CLI::Range(1e-3, 1e9))
                                       ->capture_default_str();
  app.add_option("--operations", operations, "Such as 1e10; hot keys get 0.2% of a default run, and Zipf keys 0.3%")
      ->check(CLI::Range(1.0, 1e18));
  app.add_option("--keys", keys, "How many Zipf and uniform keys")
      ->check(CLI::Range(4, 1 << 30))
      ->capture_default_str();
  app.add_option("--seed", seed)->capture_default_str();
  CLI11_PARSE(app, argc, argv);

  if (operations != 0 && timed->empty()) seconds = std::numeric_limits<double>::infinity();
  double weights = 0;
  for (const std::string& name : names) weights += known.at(name).weight;

  std::println("{:<8} {:>13} {:>13} {:>13} {:>8} {:>9} {:>10} {:>11}", "workload", "operations", "updates", "effective",
               "seconds", "M/s", "keys left", "bytes left");
  report total;
  for (const std::string& name : names) {
    const auto [kind, weight] = known.at(name);
    const double unless_given = kind != workload::churn ? 1e18 : is_on_gpu() ? 1e9 : 1e7;
    const double count = operations != 0 ? std::ceil(operations * weight / weights) : unless_given;
    const report done =
        run({kind, static_cast<std::uint64_t>(count), seconds / static_cast<double>(names.size()), keys, seed});
    print(name, done);
    total.operations += done.operations;
    total.updates += done.updates;
    total.effective += done.effective;
    total.seconds += done.seconds;
  }
  if (names.size() > 1) print("all", total);
  std::println("Every operation is accounted for.");
  return EXIT_SUCCESS;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run_all(argc, argv);
  } catch (const std::exception& error) {
    static_cast<void>(std::fprintf(stderr, "stress failed: %s\n", error.what()));
    return EXIT_FAILURE;
  }
}
