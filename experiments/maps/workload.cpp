#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <map>
#include <numeric>
#include <stdexcept>
#include <utility>

#include <slabkit/experiments/harness/text.hpp>
#include <slabkit/experiments/maps/workload.hpp>

namespace slabkit::experiments {
namespace {

/// In the order of `operation`.
using percentages = std::array<double, operation_kinds>;

const std::map<std::string, percentages>& ycsb_mixes() {
  static const std::map<std::string, percentages> mixes{
      {"ycsb_a", {50, 0, 0, 50, 0, 0}}, {"ycsb_b", {95, 0, 0, 5, 0, 0}}, {"ycsb_c", {100, 0, 0, 0, 0, 0}},
      {"ycsb_d", {95, 5, 0, 0, 0, 0}},  {"ycsb_e", {0, 5, 0, 0, 0, 95}}, {"ycsb_f", {50, 0, 0, 0, 50, 0}},
  };
  return mixes;
}

percentages read_percentages(const std::string& mix) {
  if (is_ycsb(mix)) return ycsb_mixes().at(mix);
  std::vector<double> parts;
  for (const std::string& part : split(mix, "-")) parts.push_back(parse<double>(part).value_or(NAN));
  const bool adds_up = std::abs(std::reduce(parts.begin(), parts.end()) - 100) < 1e-6;
  if (!adds_up || parts.size() < 2 || parts.size() > 3) {
    throw std::invalid_argument(
        "FIND/UPDATE or FIND/INSERT/ERASE in percent, adding up to 100, or one of ycsb_a to ycsb_f");
  }
  if (parts.size() == 2) return {parts[0], parts[1] / 2, parts[1] / 2};
  return {parts[0], parts[1], parts[2]};
}

/// A benchmark's name has no room for a slash.
std::string read_mix(const std::string& text) {
  const std::string mix = join(split(lowercase(text), "/:-"), "-");
  for (const auto& [name, shares] : ycsb_mixes()) {
    const std::string letter = name.substr(name.size() - 1);
    if (mix == name || mix == letter || mix == "ycsb-" + letter || mix == "ycsb" + letter) return name;
  }
  read_percentages(mix);
  return mix;
}

const std::map<std::string, key_order>& key_orders() {
  static const std::map<std::string, key_order> orders{{"uniform", key_order::uniform},
                                                       {"ascending", key_order::ascending},
                                                       {"descending", key_order::descending},
                                                       {"clustered", key_order::clustered}};
  return orders;
}

constexpr std::string_view zipf_prefix = "zipf:";

std::string read_distribution(const std::string& text) {
  std::string name = lowercase(text);
  if (key_orders().contains(name)) return name;
  if (name == "zipf") return "zipf:0.99";
  const double skew = name.starts_with(zipf_prefix) ? parse<double>(name.substr(zipf_prefix.size())).value_or(0) : 0;
  if (skew > 0 && skew <= 10) return std::string(zipf_prefix) + plain_text(skew);
  throw std::invalid_argument("uniform, ascending, descending, clustered or zipf:EXPONENT, above 0 and at most 10");
}

std::string missing_call(const map_traits& traits, const workload& work) {
  const bool by_ref = work.calls == call_style::ref;
  if (by_ref && !traits.has_ref) return "it has no ref calls";
  if (work.streams > 1 && !traits.has_ref) return "it takes one writer at a time";
  if (work.count_of(operation::scan) != 0 && !traits.is_ordered) return "it has no order";
  if (work.measures == workload::measurement::equal_keys) {
    if (!traits.is_multi) return "it keeps one value for each key";
    const bool is_query = work.step == workload::equal_step::count || work.step == workload::equal_step::equal_range;
    return by_ref && is_query ? "count and equal_range are timed as plain calls" : "";
  }
  if (work.measures != workload::measurement::batch) return "";
  if ((work.operations() & ~(by_ref ? traits.ref_operations : traits.bulk_operations)) == 0) return "";
  return std::format("its {} calls do not cover this mix", by_ref ? "ref" : "bulk");
}

}  // namespace

operation_set workload::operations() const {
  operation_set used = 0;
  for (int kind = 0; kind < operation_kinds; ++kind) used |= counts[kind] != 0 ? set_of(kind) : 0;
  return used;
}

std::vector<registered_map>& registered_map::all() {
  static std::vector<registered_map> maps;
  return maps;
}

axis mix_axis() { return {.name = "mix", .defaults = "50/25/25", .read = read_mix}; }
axis distribution_axis() { return {.name = "distribution", .defaults = "uniform", .read = read_distribution}; }
bool is_ycsb(const std::string& mix) { return ycsb_mixes().contains(mix); }

void apply_mix(const std::string& mix, double hit_share, workload& work) {
  const percentages shares = read_percentages(mix);
  const double whole = std::accumulate(shares.begin(), shares.end(), 0.0);
  double percent = 0;
  std::size_t dealt = 0;
  for (int kind = 0; kind < operation_kinds; ++kind) {
    percent += shares.at(kind);
    work.counts[kind] = std::llround(static_cast<double>(work.batch) * (percent / whole)) - dealt;
    dealt += work.counts[kind];
    work.hit_shares[kind] = (set_of(kind) & set_of(operation::find, operation::erase)) != 0 ? hit_share : 1;
  }
  // Under skew, inserts bring back the hot keys that erases remove; otherwise those would soon all be gone.
  work.inserts_are_skewed = work.skew != 0 && work.count_of(operation::erase) != 0;
  work.hit_shares[std::to_underlying(operation::insert)] = work.inserts_are_skewed ? 1 : 0;
}

void apply_distribution(const std::string& distribution, workload& work) {
  if (distribution.starts_with(zipf_prefix)) {
    work.skew = std::stod(distribution.substr(zipf_prefix.size()));
  } else {
    work.order = key_orders().at(distribution);
  }
}

std::string obstacle(const map_traits& traits, const workload& work) {
  constexpr int id_bits = 31;  // A 32-bit value holds its key's id and one bit more.
  const int usable_bits = std::min(traits.key_bits, id_bits);
  const std::size_t inserts = work.count_of(operation::insert);
  const std::size_t erases = work.count_of(operation::erase);

  if (traits.is_set) return "a set has no values to check";
  if (std::string reason = missing_call(traits, work); !reason.empty()) return reason;
  if (traits.largest != 0 && std::max(work.resident, work.batch) > traits.largest) {
    return std::format("it is useful only up to {} keys", traits.largest);
  }
  if (work.ids() > std::size_t{1} << usable_bits) return std::format("it needs more than 2^{} keys", usable_bits);
  if (erases == work.batch && erases > work.resident) return "the batch would erase more keys than there are";
  if (work.count_of(operation::scan) != 0 && work.longest_scan >= work.resident) {
    return "a range would be longer than the map";
  }
  if (traits.is_multi && work.calls != call_style::ref && inserts != 0 && erases != 0) {
    return "a multimap's bulk inserts and erases of the same keys cannot be checked";
  }
  return "";
}

}  // namespace slabkit::experiments
