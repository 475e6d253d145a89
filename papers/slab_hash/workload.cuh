// The slab hash's workloads: the harness's own, on a table with a chosen number of buckets.
#pragma once

#include <cstddef>

#include <slabkit/papers/slab_hash/slab_hash.cuh>
#include <slabkit/papers/workload.cuh>

namespace slabkit::experiments {

inline workload bucket_build(std::size_t n) {
  workload work{.fresh = n, .batch = n};
  work.counts[static_cast<int>(operation::insert)] = n;
  return work;
}

inline workload bucket_search(std::size_t n) {
  workload work{.resident = n, .batch = n};
  work.counts[static_cast<int>(operation::find)] = n;
  work.hit_shares[static_cast<int>(operation::find)] = 1;
  return work;
}

inline workload bucket_memory(std::size_t n) { return {.measures = workload::measurement::memory, .resident = n}; }

/// Of four batches the first three are inserts, and the last is timed.
inline workload bucket_mixed(std::size_t n) {
  const std::size_t batch = n / 4;
  workload work{.resident = n - batch, .fresh = n, .batch = batch, .calls = call_style::ref};
  apply_mix("80-10-10", 1, work);
  work.hit_shares[static_cast<int>(operation::find)] = 0.5;
  return work;
}

template <backend Backend>
void add_bucket_workloads(catalog& all) {
  const auto add = [&](std::string name, std::string about, workload (*of_size)(std::size_t)) {
    const map_workload<Backend> on_buckets{
        .name = std::move(name),
        .about = std::move(about),
        .axes = {count_axis("log2_n", by_backend<Backend>("22", "14"), 4),
                 count_axis("buckets", by_backend<Backend>("466034", "1821"),
                            papers::slab_hash_tuning::built_in_buckets + 1)},
        .run =
            [of_size](trial& running, paper_map<Backend>& map) {
              map.reset(running.count("buckets") *
                        papers::slab_hash_tuning::pairs_a_bucket);  // The first reserve fixes them.
              run_workload<u32, Backend>(running, of_size(running.count("n")), map);
            },
        .suits = [](const auto& maker) { return maker.structure == "slab_hash"; },
        .obstacle = [of_size](const map_traits& traits,
                              const point& at) { return obstacle(traits, of_size(at.count("n"))); }};
    on_buckets.add_to(all);
  };
  add("bucket_build", "n random keys into an empty hash table.", bucket_build);
  add("bucket_search", "A find of each of a hash table's n keys.", bucket_search);
  add("bucket_memory", "The bytes that a hash table holds for n keys.", bucket_memory);
  add("bucket_mixed", "After 3n/4 inserts, n/4 ref calls: 10% inserts, 10% erases, 40% hits and 40% misses.",
      bucket_mixed);
}

}  // namespace slabkit::experiments
