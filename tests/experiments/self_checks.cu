// The experiments must fail a structure that gives wrong results, and pass one that does not.
#include <cstdint>
#include <stdexcept>

#include <slabkit/experiments/maps/adapter.cuh>
#include <slabkit/experiments/maps/std_map.cuh>
#include <slabkit/experiments/maps/trials.cuh>
#include <slabkit/structures/skip_list.cuh>
#include <slabkit/tests/support/test.cuh>

namespace {

using namespace slabkit;
using namespace slabkit::experiments;

enum class fault : std::uint8_t { none, drops_insert, drops_erase, erases_another, wrong_value, misses, short_range };

constexpr std::size_t batch_size = 100;

/// Goes wrong in one item of each timed batch.
struct faulty_map : std_map<u32, u32> {
  static inline fault planted = fault::none;
  using base = std_map<u32, u32>;

  static bool strikes(fault which, const u32* first, const u32* last) {
    return planted == which && last - first == batch_size;
  }

  std::size_t insert(const u32* first, const u32* last, const u32* values, cpu::stream_ref /*on*/ = {}) {
    return base::insert(first, last - (strikes(fault::drops_insert, first, last) ? 1 : 0), values);
  }

  std::size_t erase(const u32* first, const u32* last, cpu::stream_ref /*on*/ = {}) {
    const std::size_t erased = base::erase(first, last - (strikes(fault::drops_erase, first, last) ? 1 : 0));
    if (planted == fault::erases_another) {
      const u32 another = first_from(0);
      base::erase(&another, &another + 1);
    }
    return erased;
  }

  void find(const u32* first, const u32* last, u32* values, bool* found, cpu::stream_ref /*on*/ = {}) const {
    base::find(first, last, values, found);
    if (strikes(fault::wrong_value, first, last)) values[0] += 2;
    if (strikes(fault::misses, first, last)) found[0] = false;
  }

  void range(const u32* lows, const u32* last, const u32* highs, std::size_t limit, u32* keys, u32* values, u64* counts,
             cpu::stream_ref /*on*/ = {}) const {
    base::range(lows, last, highs, limit, keys, values, counts);
    if (planted == fault::short_range) --counts[0];
  }

 private:
  [[nodiscard]] u32 first_from(u32 low) const {
    const u32 high = ~u32{0};
    u32 key = 0;
    u32 value = 0;
    u64 count = 0;
    base::range(&low, &low + 1, &high, 1, &key, &value, &count);
    return key;
  }
};

workload only(operation kind) {
  workload work{.resident = 500, .fresh = batch_size, .batch = batch_size};
  work.counts[static_cast<int>(kind)] = batch_size;
  work.hit_shares[static_cast<int>(kind)] = kind == operation::insert ? 0 : 1;
  if (kind == operation::scan) work.measures = workload::measurement::range;
  return work;
}

sample run(const workload& work, fault planted) {
  faulty_map::planted = planted;
  adapter<faulty_map> map;
  trial running({}, {.seed = 1, .repetitions = 1, .keys = {}});
  run_workload<u32, cpu>(running, work, map);
  return running.samples().at(0);
}

TEST_CASE("one wrong item fails an experiment that otherwise passes") {
  for (const auto& [kind, planted] :
       {std::pair{operation::insert, fault::drops_insert}, std::pair{operation::erase, fault::drops_erase},
        std::pair{operation::erase, fault::erases_another}, std::pair{operation::find, fault::wrong_value},
        std::pair{operation::find, fault::misses}, std::pair{operation::scan, fault::short_range}}) {
    CHECK(run(only(kind), fault::none).amounts.at("items_per_second") == batch_size);
    CHECK_THROWS_AS(run(only(kind), planted), std::runtime_error);
  }
}

TEST_CASE("repeated keys count as attempted updates, but not as effective ones") {
  workload work = only(operation::erase);
  CHECK(run(work, fault::none).amounts.at("effective_updates_per_second") == batch_size);
  work.skew = 1.5;
  const sample skewed = run(work, fault::none);
  CHECK(skewed.amounts.at("attempted_updates_per_second") == batch_size);
  CHECK(skewed.amounts.at("effective_updates_per_second") < batch_size / 2);
}

/// Gives the last key's last value to the first key.
struct swapping_multimap : skip_list_multimap<u32, u32, cpu> {
  static inline bool swaps = false;

  [[nodiscard]] auto equal_range(const u32* first, const u32* last, cpu::stream_ref /*on*/ = {}) const {
    auto groups = basic_map::equal_range(first, last);
    if (swaps) std::swap(*groups.values.begin(), *(groups.values.end() - 1));
    return groups;
  }
};

TEST_CASE("every step on equal keys passes, unless a value is under the wrong key") {
  using enum workload::equal_step;
  const auto rate_of = [](workload::equal_step step) {
    workload work{.measures = workload::measurement::equal_keys, .fresh = batch_size, .batch = batch_size};
    work.values_per_key = 7;
    work.step = step;
    adapter<swapping_multimap> map;
    trial running({}, {.seed = 1, .repetitions = 1, .keys = {}});
    run_workload<u32, cpu>(running, work, map);
    return running.samples().at(0).amounts.at("items_per_second");
  };
  for (const auto step : {insert, count, equal_range, erase}) CHECK(rate_of(step) == batch_size);
  swapping_multimap::swaps = true;
  CHECK_THROWS_AS(rate_of(equal_range), std::runtime_error);
}

TEST_CASE("overlap is the mean number of kernels that are running") {
  CHECK(overlap_of({{10, 20}, {30, 40}}) == 1);
  CHECK(overlap_of({{10, 20}, {10, 20}, {0, 0}}) == 2);
  CHECK(overlap_of({{20, 30}, {10, 50}}) == 1.25);
}

}  // namespace
