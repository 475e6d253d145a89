// The sampling loops of the map experiments: set up, time, check.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include <slabkit/experiments/maps/audit.cuh>
#include <slabkit/experiments/maps/batch.cuh>
#include <slabkit/experiments/maps/equal_keys.cuh>

namespace slabkit::experiments {

/// How many kernels ran at once, on average over the time that any did.
inline double overlap_of(std::vector<lifetime> kernels) {
  std::ranges::sort(kernels, {}, &lifetime::start);
  u64 summed = 0;
  u64 covered = 0;
  u64 reached = 0;
  for (const lifetime& each : kernels) {
    if (each.end <= each.start) continue;
    summed += each.end - each.start;
    covered += std::max(each.end, reached) - std::max(each.start, reached);
    reached = std::max(each.end, reached);
  }
  return covered == 0 ? 1 : static_cast<double>(summed) / static_cast<double>(covered);
}

template <class Key, backend Backend>
class map_trial {
 public:
  map_trial(trial& running, const workload& work, any_map<Key, Backend>& map)
      : trial_(running), work_(work), map_(map), keys_(work, running.options(), stream_) {}

  void time_batches() {
    const std::size_t updates = work_.batch - work_.count_of(operation::find) - work_.count_of(operation::scan);
    batch<Key, Backend> drawn(work_, stream_);
    audit<Key, Backend> auditor(work_, stream_);
    scratch<lifetime, Backend> clocks(work_.reports_overlap ? work_.streams : 0, stream_);
    std::vector<stream_ref<Backend>> streams;
    while (streams.size() < work_.streams) streams.push_back(shared_stream<Backend>(streams.size()));

    while (trial_.next_sample()) {
      if (updates != 0 || trial_.sample_number() == 0) fill();
      drawn.draw(keys_.space(), sorted_.keys.data(), trial_.seed());
      clocks.zero(stream_);
      timed_together<Backend>(trial_, streams, [&](int part, stream_ref<Backend> stream) {
        drawn.apply(map_, part, work_.reports_overlap ? clocks.data() + part : nullptr, stream);
      });
      map_.wait(stream_);
      const u64 effective = auditor.check(map_, drawn.all(), sorted_.keys.data());

      trial_.items(work_.batch);
      if (updates != 0) {
        trial_.amount("attempted_updates_per_second", updates);
        trial_.amount("effective_updates_per_second", effective);
      }
      if (work_.reports_overlap) trial_.counter("overlap", overlap_of(clocks.to_vector(stream_)));
    }
    keys_.verify(map_, auditor.erasures());
  }

  SLABKIT_HOLDS_LAMBDA void time_ranges() {
    const std::size_t limit = work_.longest_scan;
    batch<Key, Backend> drawn(work_, stream_);
    pair_arrays<Key, Backend> slots(work_.batch * limit, stream_);
    scratch<u64, Backend> counts(work_.batch, stream_);
    const range_slots<Key> out{limit, slots.keys.data(), slots.values.data(), counts.data()};
    fill();
    const operations<Key> queries = drawn.all();
    const operations<Key> sorted = sorted_.all();

    while (trial_.next_sample()) {
      counts.zero(stream_);
      drawn.draw(keys_.space(), sorted_.keys.data(), trial_.seed());
      timed<Backend>(trial_, stream_, [&] { map_.range(queries, out, work_.calls, stream_); });
      const auto is_wrong = [out, queries, sorted] SLABKIT_HD(std::size_t slot) {
        const std::size_t query = slot / out.limit;
        const u64 first = queries.values[query];
        const u64 count = out.counts[query];
        if (count >= sorted.count - first || !(sorted.keys[first + count] == queries.highs[query])) return true;
        const u64 rank = first + (slot % out.limit);
        return rank < first + count &&
               !(out.keys[slot] == sorted.keys[rank] && out.values[slot] == sorted.values[rank]);
      };
      trial::require(count_where<Backend>(slots.keys.size(), is_wrong, stream_) == 0, "each range gives its pairs");
      trial_.items(work_.batch);
    }
  }

  /// The time is that of filling the map.
  void weigh() {
    while (trial_.next_sample()) {
      timed_on_host(trial_, [&] { fill(); });
      trial_.counter("bytes_per_pair", static_cast<double>(map_.memory_usage()) / static_cast<double>(work_.resident));
    }
    keys_.verify(map_, typename audit<Key, Backend>::was_erased{nullptr});
  }

 private:
  void fill() {
    keys_.fill(map_);
    if (work_.count_of(operation::scan) != 0 && sorted_.keys.size() == 0) sorted_ = keys_.sorted(map_);
  }

  trial& trial_;
  const workload& work_;
  any_map<Key, Backend>& map_;
  stream_ref<Backend> stream_ = shared_stream<Backend>();
  population<Key, Backend> keys_;
  pair_arrays<Key, Backend> sorted_;
};

template <class Key, backend Backend>
void run_workload(trial& running, const workload& work, any_map<Key, Backend>& map) {
  if (work.measures == workload::measurement::equal_keys) {
    return equal_keys_trial<Key, Backend>(running, work, map).run();
  }
  map_trial<Key, Backend> steps(running, work, map);
  if (work.measures == workload::measurement::batch) steps.time_batches();
  if (work.measures == workload::measurement::range) steps.time_ranges();
  if (work.measures == workload::measurement::memory) steps.weigh();
}

}  // namespace slabkit::experiments
