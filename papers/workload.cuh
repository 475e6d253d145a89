// What the papers' workloads share. All of them use 32-bit keys and values.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <slabkit/experiments/maps/population.cuh>

namespace slabkit::experiments {

template <backend Backend>
using paper_map = any_map<u32, Backend>;

/// An experiment for each registered map that `suits` it.
template <backend Backend>
struct map_workload {
  std::string name;
  std::string about;
  std::vector<axis> axes;
  std::function<void(trial&, paper_map<Backend>&)> run;
  std::function<bool(const map_maker<u32, Backend>&)> suits;
  /// Why a map cannot run a point, or nothing.
  std::function<std::string(const map_traits&, const point&)> obstacle;

  void add_to(catalog& all) const {
    for (const map_maker<u32, Backend>& maker : map_maker<u32, Backend>::all()) {
      if (maker.traits.is_multi || !suits(maker)) continue;
      all.add({.name = name,
               .structure = maker.structure,
               .about = about,
               .axes = axes,
               .run = [run = run, make = maker.make](trial& running) { run(running, *make()); },
               .adjust = [obstacle = obstacle, traits = maker.traits](point& at) { return obstacle(traits, at); }});
    }
  }
};

/// Why a map cannot hold `keys` keys, when a workload can make at most `most`; or nothing.
inline std::string too_many(const map_traits& traits, std::size_t keys, std::size_t most = std::size_t{1} << 31) {
  if (keys > most) return "the workload has at most " + std::to_string(most) + " keys";
  if (traits.largest != 0 && keys > traits.largest) {
    return "it is useful only up to " + std::to_string(traits.largest) + " keys";
  }
  return "";
}

/// The papers' bulk insert replaces a present key's value.
inline operation_set replacing_insert(const map_traits& traits, call_style calls) {
  const operation_set assign = set_of(operation::assign);
  return calls != call_style::ref && (traits.bulk_operations & assign) != 0 ? assign : set_of(operation::insert);
}

/// Whether each find of `done` gave the value that stands beside its key, or else whether none found anything.
template <backend Backend>
SLABKIT_HOLDS_LAMBDA void require_answers(const operations<u32>& done, bool all_present, stream_ref<Backend> stream) {
  const auto is_wrong = [done, all_present] SLABKIT_HD(std::size_t i) {
    return done.found[i] != all_present || (all_present && done.results[i] != done.values[i]);
  };
  trial::require(count_where<Backend>(done.count, is_wrong, stream) == 0,
                 all_present ? "each resident key is found, with its value" : "no other key is found");
}

/// The arrays of a batch of finds.
template <backend Backend>
struct find_arrays {
  pair_arrays<u32, Backend> expected;
  scratch<u32, Backend> results;
  scratch<bool, Backend> found;

  find_arrays(std::size_t count, stream_ref<Backend> stream)
      : expected(count, stream), results(count, stream), found(count, stream) {}

  /// Times a find of each of the keys in `expected`, checks the answers, and gives the seconds.
  double time(trial& running, paper_map<Backend>& map, call_style calls, bool all_present, stream_ref<Backend> stream) {
    operations<u32> finds = expected.all();
    finds.results = results.data();
    finds.found = found.data();
    const double seconds =
        timed<Backend>(running, stream, [&] { map.apply(set_of(operation::find), finds, calls, stream); });
    require_answers<Backend>(finds, all_present, stream);
    return seconds;
  }
};

}  // namespace slabkit::experiments
