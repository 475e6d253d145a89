// What the workloads share: the map, and the totals that their threads add up.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include <slabkit/experiments/keys/random.cuh>
#include <slabkit/experiments/stress/stress.hpp>
#include <slabkit/structures/slab_map.cuh>

namespace slabkit::stress {

using Backend = SLABKIT_BACKEND;
using map_type = slab_map<std::uint32_t, std::uint32_t, Backend>;
using experiments::random_bits;

struct totals {
  std::uint64_t operations;
  std::uint64_t updates;
  std::uint64_t effective;
  std::uint64_t wrong_answers;
  std::uint64_t a_wrong_key;

  SLABKIT_INLINE void note_update(bool changed_the_map) {
    ++operations;
    ++updates;
    effective += changed_the_map ? 1 : 0;
  }

  SLABKIT_INLINE void require(bool is_right, std::uint32_t key) {
    if (is_right) return;
    ++wrong_answers;
    a_wrong_key = key;
  }

  SLABKIT_INLINE void add_to(totals* all) const {
    const auto add = [](std::uint64_t* total, std::uint64_t mine) {
      if (mine != 0) Backend::fetch_add(total, mine, relaxed{});
    };
    add(&all->operations, operations);
    add(&all->updates, updates);
    add(&all->effective, effective);
    add(&all->wrong_answers, wrong_answers);
    if (wrong_answers != 0) Backend::store(&all->a_wrong_key, a_wrong_key, relaxed{});
  }
};

class stopwatch {
 public:
  [[nodiscard]] double seconds() const { return std::chrono::duration<double>(clock::now() - start_).count(); }

 private:
  using clock = std::chrono::steady_clock;
  clock::time_point start_ = clock::now();
};

/// Throws unless the quiet map is valid, has lost nothing, and gave no wrong answer.
inline report close_books(const map_type& map, const totals* counted, double seconds) {
  map.wait();
  map.validate();
  const totals all = fetch<Backend>(counted);
  if (all.wrong_answers != 0) {
    throw discrepancy(std::to_string(all.wrong_answers) + " answers were wrong, one of them for key " +
                      std::to_string(all.a_wrong_key));
  }
  return {all.operations, all.updates, all.effective, seconds, map.size(), map.memory_usage()};
}

}  // namespace slabkit::stress
