// A multimap's bulk calls share out the keys that have many values, and must still see each value once and in order.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <random>
#include <stdexcept>
#include <vector>

#include <slabkit/structures/skip_list.cuh>
#include <slabkit/tests/support/test.cuh>

namespace slabkit::testing {
namespace {

using u32 = std::uint32_t;
using u64 = std::uint64_t;
using multimap = skip_list_multimap<u32, u32, Backend>;
using runs = detail::long_runs<u32, Backend>;

void expect(bool holds, const char* otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

/// Key `2 * i` gets `lengths[i]` values, in three batches, so that its stamps have gaps. Each key but the first is then
/// asked for, with the absent key after it.
void count_gather_and_erase(const std::vector<std::size_t>& lengths) {
  std::vector<u32> keys;
  for (u32 i = 0; i < lengths.size(); ++i) keys.insert(keys.end(), lengths[i], 2 * i);
  std::ranges::shuffle(keys, std::mt19937(1));
  std::vector<u32> values;
  std::map<u32, std::vector<u32>> model;
  for (const u32 key : keys) model[key].push_back(values.emplace_back(values.size()));

  multimap map(slab_allocator<Backend>({.initial_bytes = 1 << 20}));
  const buffer<u32, Backend> batch(keys);
  const buffer<u32, Backend> batch_values(values);
  for (std::size_t part = 0; part < 3; ++part) {
    const std::size_t first = keys.size() * part / 3;
    map.insert(batch.begin() + first, batch.begin() + (keys.size() * (part + 1) / 3), batch_values.begin() + first);
  }

  std::vector<u32> asked;
  std::vector<u64> counts;
  std::vector<u64> offsets{0};
  std::vector<u32> groups;
  for (u32 key = (2 * lengths.size()) - 1; key >= 2; --key) {
    asked.push_back(key);
    counts.push_back(model[key].size());
    groups.insert(groups.end(), model[key].begin(), model[key].end());
    offsets.push_back(groups.size());
  }
  const buffer<u32, Backend> queries(asked);
  const buffer<u64, Backend> counted(asked.size());
  map.count(queries.begin(), queries.end(), counted.begin());
  expect(counted.to_vector() == counts, "a count is wrong");
  const auto gathered = map.equal_range(queries.begin(), queries.end());
  expect(gathered.offsets.to_vector() == offsets, "an offset is wrong");
  expect(gathered.values.to_vector() == groups, "the values are wrong, or out of order");
  expect(map.erase(queries.begin(), queries.end()) == groups.size(), "the erasure's count is wrong");
  expect(map.size() == lengths[0], "the erasure left the wrong pairs");
  map.validate();
}

void check([[maybe_unused]] const char* path, const std::vector<std::size_t>& lengths) {
#ifdef SLABKIT_SIMULATED
  const auto scenario = [&] {
    count_gather_and_erase(lengths);
    expect(simulated::times_reached(path) != 0, "the path was not taken");
  };
  CHECK_NOTHROW(simulated::explore({.schedules = 8}, scenario));
#else
  CHECK_NOTHROW(count_gather_and_erase(lengths));
#endif
}

TEST_CASE("runs on either side of the length that is shared out are counted, gathered and erased") {
  constexpr std::size_t alone = runs::values_alone;
  check("multimap.long_run", {2 * alone, 1, alone - 1, alone, alone + 1, scaled(1 << 20, 100'000, 150), 0, 3 * alone});
}

TEST_CASE("when more runs are long than can be shared out, their threads keep the rest") {
  if (on_cpu) return skip("it would take 2^24 pairs");
  check("multimap.long_run_kept", std::vector<std::size_t>(runs::pieces + 9, runs::values_alone + 2));
}

}  // namespace
}  // namespace slabkit::testing
