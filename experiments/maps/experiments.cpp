// The map experiments: their axes, and the workload that each point of them means.
#include <algorithm>
#include <format>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <slabkit/experiments/keys/key_file.hpp>
#include <slabkit/experiments/maps/presets.hpp>
#include <slabkit/experiments/maps/workload.hpp>

namespace slabkit::experiments {
namespace {

/// Each sample draws its batch from this many times as many fresh keys as it needs.
constexpr std::size_t fresh_surplus = 4;

struct design {
  std::string name;
  std::string about;
  std::vector<axis> axes;
  /// Sets the operations, once the sizes and the distribution are set.
  void (*shape)(const point&, workload&);
  bool starts_empty = false;

  [[nodiscard]] bool has(std::string_view axis_name) const {
    return std::ranges::any_of(axes, [&](const axis& each) { return each.answers_to(axis_name); });
  }
};

template <operation Kind>
void only(const point& at, workload& work) {
  work.counts[static_cast<int>(Kind)] = work.batch;
  work.hit_shares[static_cast<int>(Kind)] = work.resident == 0 ? 0 : at.number("hit_rate") / 100;
}

template <call_style Calls>
void ascend(const point& at, workload& work) {
  only<operation::insert>(at, work);
  work.order = key_order::ascending;
  if (Calls == call_style::ref) work.calls = Calls;
}

void assign(const point& /*at*/, workload& work) {
  work.counts[std::to_underlying(operation::assign)] = work.batch;
  work.hit_shares[std::to_underlying(operation::assign)] = 1;
}

void mix(const point& at, workload& work) {
  apply_mix(at.text("mix"), at.number("hit_rate") / 100, work);
  work.streams = at.count("streams");
  work.branches = at.text("dispatch") == "branches";
  work.reports_overlap = work.calls == call_style::ref;
}

void scan(const point& at, workload& work) {
  const std::size_t length = at.count("length");
  work.measures = workload::measurement::range;
  work.counts[std::to_underlying(operation::scan)] = work.batch;
  work.hit_shares[std::to_underlying(operation::scan)] = 1;
  work.shortest_scan = length - (length / 4);
  work.longest_scan = length + (length / 4);
}

const std::vector<std::string>& equal_steps() {
  static const std::vector<std::string> names{"insert", "count", "equal_range", "erase"};
  return names;
}

void repeat(const point& at, workload& work) {
  only<operation::insert>(at, work);
  work.measures = workload::measurement::equal_keys;
  work.values_per_key = at.count("values");
  work.step =
      static_cast<workload::equal_step>(std::ranges::find(equal_steps(), at.text("step")) - equal_steps().begin());
}

void weigh(const point& /*at*/, workload& work) { work.measures = workload::measurement::memory; }

std::vector<design> designs(bool on_host) {
  const auto sized = [on_host](const char* name, const char* for_gpu, const char* for_cpu) {
    return count_axis(name, on_host ? for_cpu : for_gpu);
  };
  const axis sizes = sized("log2_n", "16,20,24,26", "12,16");
  const axis batches = sized("log2_batch", "6..24:2", "6..16:2");
  const axis size = sized("log2_n", "24", "16");
  const axis runs = sized("log2_batch", "16,22", "12,18");
  const axis key = choice_axis("key", "u32", {"u32", "u64", "i32", "i64", "f32", "f64", "wide"}).quiet();
  const axis distribution = distribution_axis().quiet();
  const axis aged = count_axis("aged", "0", 0).quiet();
  const axis hits = number_axis("hit_rate", "100", 0, 100).quiet();
  const axis misses = number_axis("hit_rate", "0", 0, 100).quiet();
  const axis calls = choice_axis("calls", "bulk", {"bulk", "plain", "ref"}).quiet();
  const axis ref_calls = choice_axis("calls", "ref", {"bulk", "plain", "ref"}).quiet();
  const axis bulk_calls = choice_axis("calls", "bulk", {"bulk", "plain"}).quiet();
  const axis dispatch = choice_axis("dispatch", "apply", {"apply", "branches"}).quiet();
  const axis streams = count_axis("streams", "1,2,4,8");
  const axis length = count_axis("length", "32").quiet();

  return {
      {"load",
       "One batch of unsorted keys into an empty map.",
       {sizes, calls, key, distribution},
       only<operation::insert>,
       true},
      {"insert",
       "Fresh keys into a map that was filled by random inserts.",
       {sizes, batches, calls, key, distribution, misses, aged},
       only<operation::insert>},
      {"erase",
       "Present keys out of a map that was filled by random inserts.",
       {sizes, batches, calls, key, distribution, hits, aged},
       only<operation::erase>},
      {"update",
       "New values for present keys: by `insert_or_assign` in bulk, and by `update` from a ref.",
       {size, sized("log2_batch", "10,16,20", "10,14"), calls, key, distribution, aged},
       assign},
      {"find",
       "Look-ups in a map that was filled by random inserts.",
       {sizes, batches, calls, key, distribution, hits, aged},
       only<operation::find>},
      {"range",
       "Range queries of about `length` pairs each, with the pairs written out.",
       {size, sized("log2_batch", "12,16,20", "10,14"), length, bulk_calls, key, distribution, aged},
       scan},
      {"mixed",
       "Finds, inserts and erases, shuffled and split over concurrent streams.",
       {size, sized("log2_batch", "22", "15"), streams, mix_axis().quiet(), ref_calls, dispatch, key, distribution,
        hits, aged},
       mix},
      {"ascending",
       "Ascending keys into an empty map, by one bulk call.",
       {runs, bulk_calls, key},
       ascend<call_style::bulk>,
       true},
      {"ascending_ref", "Ascending keys into an empty map, by ref calls.", {runs, key}, ascend<call_style::ref>, true},
      {"equal_keys",
       "A multimap's calls on `n` pairs, with `values` under each key. The rate counts pairs.",
       {sized("log2_n", "20", "14"), sized("log2_values", "0,5,10,20", "0,5,14"),
        choice_axis("step", "insert,count,equal_range,erase", equal_steps()), calls, key},
       repeat,
       true},
      {"memory", "The bytes that a map holds after random inserts.", {sizes, key, distribution, aged}, weigh},
  };
}

workload workload_of(const design& plan, const point& at, const key_file* file) {
  workload work;
  if (plan.has("batch")) work.batch = at.count("batch");
  if (plan.has("n")) (plan.starts_empty ? work.batch : work.resident) = at.count("n");
  if (plan.has("aged")) work.turnovers = at.count("aged");
  if (plan.has("distribution")) apply_distribution(at.text("distribution"), work);
  if (plan.has("calls") && at.text("calls") != "bulk") {
    work.calls = at.text("calls") == "ref" ? call_style::ref : call_style::plain;
  }
  plan.shape(at, work);

  const auto may_miss = [&](int kind) { return work.counts[kind] != 0 && work.hit_shares[kind] < 1; };
  for (int kind = 0; kind < operation_kinds; ++kind) work.fresh += may_miss(kind) ? work.counts[kind] : 0;
  if (work.fresh != 0 && !plan.starts_empty) {
    work.fresh = file != nullptr ? work.fresh + (file->size() - work.ids()) : work.fresh * fresh_surplus;
  }
  return work;
}

/// A file's keys are shared evenly among the resident set, the batch and the churn.
std::string fit_to_file(const design& plan, const key_file& file, point& at) {
  if (at.is_chosen("key") && at.text("key") != file.type_name()) {
    return std::format("the file's keys are {}", file.type_name());
  }
  if (plan.has("distribution") && at.text("distribution") == "clustered") return "a file's keys cannot be clustered";
  at.set("key", file.type_name());

  const bool ages = plan.has("aged") && at.count("aged") != 0;
  const std::size_t share = file.size() / std::ranges::count(std::vector{plan.has("n"), plan.has("batch"), ages}, true);
  if (share == 0) return "the file has too few keys";
  for (const char* name : {"n", "batch"}) {
    if (plan.has(name)) at.set(name, std::to_string(std::min(at.count(name), share)));
  }
  return "";
}

const registered_map* find_map(const std::string& structure, const std::string& key) {
  const auto match = std::ranges::find_if(registered_map::all(), [&](const registered_map& each) {
    return each.structure == structure && each.key == key;
  });
  return match == registered_map::all().end() ? nullptr : &*match;
}

experiment on_structure(const design& plan, const registered_map& map, const key_file* file) {
  const auto adjust = [plan, &map, file](point& at) {
    if (std::string reason = file != nullptr ? fit_to_file(plan, *file, at) : ""; !reason.empty()) return reason;
    if (plan.has("mix") && is_ycsb(at.text("mix")) && !at.is_chosen("distribution")) {
      at.set("distribution", "zipf:0.99");
    }
    const registered_map* built = find_map(map.structure, at.text("key"));
    if (built == nullptr) return std::format("it is not built for {} keys (SLABKIT_EXPERIMENT_KEYS)", at.text("key"));
    return obstacle(built->traits, workload_of(plan, at, file));
  };
  const auto run = [plan, &map, file](trial& running) {
    find_map(map.structure, running.text("key"))->run(running, workload_of(plan, running, file));
  };
  return {.name = plan.name,
          .structure = map.structure,
          .about = plan.about,
          .axes = plan.axes,
          .run = run,
          .adjust = adjust,
          .in_presets = !map.traits.is_multi && !map.traits.is_set && map.traits.largest == 0,
          .reads_keys = true};
}

const registration map_experiments([](catalog& all) {
  const std::vector<registered_map>& maps = registered_map::all();
  if (maps.empty()) return;
  for (const design& plan : designs(maps[0].on_host)) {
    std::set<std::string> added;
    for (const registered_map& map : maps) {
      if (added.insert(map.structure).second) all.add(on_structure(plan, map, all.options.keys.get()));
    }
  }
  add_presets(all, maps[0].on_host);
});

}  // namespace
}  // namespace slabkit::experiments
