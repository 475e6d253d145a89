// What the conformance suite cannot reach: the sorted vector's own limits, and the shapes of its rebuilds.
#include <cstdint>
#include <map>
#include <numeric>
#include <random>
#include <vector>

#include <slabkit/structures/sorted_vector.cuh>
#include <slabkit/tests/support/test.cuh>

namespace {

using namespace slabkit;
using namespace slabkit::testing;
using numbers = std::vector<std::uint32_t>;
using array = buffer<std::uint32_t, Backend>;
using vector_map = sorted_vector<std::uint32_t, std::uint32_t, Backend>;
using model_map = std::map<std::uint32_t, std::uint32_t>;

model_map contents(const vector_map& map) {
  map.validate();
  const array keys(map.size());
  const array values(keys.size());
  map.copy_to(keys.data(), values.data());
  const numbers host_values = values.to_vector();
  model_map pairs;
  for (const std::uint32_t key : keys.to_vector()) pairs.emplace(key, host_values[pairs.size()]);
  return pairs;
}

array counting(std::uint32_t first, std::size_t count) {
  numbers all(count);
  std::iota(all.begin(), all.end(), first);
  return array(all);
}

template <class Call>
std::size_t refused_by(Call call) {
  try {
    call();
  } catch (const out_of_memory& full) {
    return full.count();
  }
  return 0;
}

TEST_CASE("sparse, dense and repeated changes give what std::map gives, while the arrays grow from nothing") {
  const std::size_t largest = scaled(1 << 17, 1 << 14, 1 << 9);
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed)
  vector_map map({.initial_bytes = 0});
  model_map model;
  for (int round = 0; round < 45; ++round) {
    const std::size_t span = (4 * largest) >> (random() % 8);
    const std::size_t start = random() % (4 * largest - span + 1);
    numbers keys(largest >> (random() % 10));
    numbers values(keys.size());
    for (std::uint32_t& key : keys) key = start + (random() % span);
    for (std::uint32_t& value : values) value = random();
    const array on_keys(keys);
    const array on_values(values);

    const std::size_t before = model.size();
    if (round % 5 == 4) {
      const std::uint32_t high = start + (span / 8);
      model.erase(model.lower_bound(start), model.lower_bound(high));
      CHECK(map.erase_range(start, high) == before - model.size());
    } else if (round % 5 == 2) {
      for (const std::uint32_t key : keys) model.erase(key);
      CHECK(map.erase(on_keys.begin(), on_keys.end()) == before - model.size());
    } else {
      for (std::size_t i = 0; i < keys.size(); ++i) model[keys[i]] = values[i];
      CHECK(map.insert_or_assign(on_keys.begin(), on_keys.end(), on_values.begin()) == model.size() - before);
    }
    REQUIRE((contents(map) == model));
  }
}

TEST_CASE("an async insert takes what fits, wait counts the rest, and a repeat after reserve completes it") {
  vector_map map({.initial_bytes = 0});
  map.reserve(100);
  const array keys = counting(0, 150);
  const buffer<std::uint64_t, Backend> added(1);
  map.insert_async(keys.begin(), keys.end(), keys.begin(), added.data());
  CHECK(refused_by([&] { map.wait(); }) == 50);
  CHECK(added.to_vector()[0] == 100);
  CHECK(contents(map).size() == 100);

  map.reserve(150);
  map.insert_async(keys.begin(), keys.end(), keys.begin(), added.data());
  CHECK(refused_by([&] { map.wait(); }) == 0);
  CHECK(added.to_vector()[0] == 50);
  CHECK(contents(map).at(149) == 149);
}

TEST_CASE("at max_bytes a plain insert throws with the count, and erase makes room again") {
  constexpr std::size_t limit = 4096;
  vector_map map({.initial_bytes = 0, .max_bytes = limit});
  const array keys = counting(0, 1000);
  const std::size_t refused = refused_by([&] { map.insert(keys.begin(), keys.end(), keys.begin()); });
  CHECK(refused > 0);
  CHECK(contents(map).size() == keys.size() - refused);
  CHECK(map.memory_usage() <= limit);
  CHECK_THROWS_AS(map.reserve(1000), out_of_memory);

  CHECK(map.erase(keys.begin(), keys.begin() + 10) == 10);
  CHECK(map.insert(keys.end() - 10, keys.end(), keys.begin()) == 10);
  CHECK(contents(map).at(999) == 9);
}

}  // namespace
