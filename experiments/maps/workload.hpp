// What a map experiment does, whatever the structure, the key type and the backend.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <slabkit/experiments/harness/experiment.hpp>
#include <slabkit/experiments/keys/key_order.hpp>

namespace slabkit::experiments {

/// `assign` replaces a value, and `modify` computes the new one from the old.
enum class operation : std::uint8_t { find, insert, erase, assign, modify, scan };
inline constexpr int operation_kinds = 6;

/// A bit for each operation.
using operation_set = std::uint32_t;

template <class... Operations>
constexpr operation_set set_of(Operations... kinds) {
  return ((operation_set{1} << static_cast<int>(kinds)) | ...);
}

/// `bulk` is the `_async` twin, and `plain` the call that waits.
enum class call_style : std::uint8_t { bulk, plain, ref };

/// Ids number the keys: first the resident ones, then the fresh ones that a batch may add or miss, and last those that
/// pass through the map as it ages.
struct workload {
  enum class measurement : std::uint8_t { batch, range, memory, equal_keys };
  enum class equal_step : std::uint8_t { insert, count, equal_range, erase };

  measurement measures = measurement::batch;
  std::size_t resident = 0;
  std::size_t fresh = 0;
  std::size_t turnovers = 0;  ///< How often churn replaces every resident key before a sample.
  std::size_t batch = 0;
  std::size_t counts[operation_kinds] = {};  ///< The batch's operations of each kind.
  double hit_shares[operation_kinds] = {};   ///< The chance that one is for a resident key.
  key_order order = key_order::uniform;
  double skew = 0;  ///< Zipf's exponent; zero for none.
  bool inserts_are_skewed = true;
  std::size_t shortest_scan = 1;
  std::size_t longest_scan = 100;
  call_style calls = call_style::bulk;
  std::size_t streams = 1;
  bool reports_overlap = false;
  bool branches = false;  ///< Whether mixed ref calls go without `apply`.
  std::size_t values_per_key = 1;
  equal_step step = equal_step::insert;

  [[nodiscard]] constexpr std::size_t count_of(operation kind) const { return counts[static_cast<int>(kind)]; }
  [[nodiscard]] constexpr std::size_t ids() const { return resident + fresh + (turnovers != 0 ? resident : 0); }
  [[nodiscard]] operation_set operations() const;
};

struct map_traits {
  bool has_ref;
  bool is_ordered;
  bool is_multi;
  bool is_set;
  operation_set bulk_operations;
  operation_set ref_operations;
  int key_bits;
  std::size_t largest;  ///< The most pairs at which it is useful; zero for no limit.
};

/// A structure, built for one key type.
struct registered_map {
  std::string structure;
  std::string key;
  bool on_host;
  map_traits traits;
  std::function<void(trial&, const workload&)> run;

  static std::vector<registered_map>& all();
};

/// These give the axes `mix` and `distribution`, and put their values into a workload.
axis mix_axis();
axis distribution_axis();
void apply_mix(const std::string& mix, double hit_share, workload& work);
void apply_distribution(const std::string& distribution, workload& work);
[[nodiscard]] bool is_ycsb(const std::string& mix);

/// Why a structure cannot run a workload, or nothing.
[[nodiscard]] std::string obstacle(const map_traits& traits, const workload& work);

}  // namespace slabkit::experiments
