#include <algorithm>
#include <cmath>
#include <cstddef>
#include <set>
#include <vector>

#include <doctest/doctest.h>

#include <slabkit/experiments/keys/key_space.cuh>

namespace {

using namespace slabkit::experiments;

template <class Key>
std::vector<Key> keys_of(key_order order, u64 size, u64 seed) {
  const key_space<Key> space{.order = order, .size = size, .seed = seed};
  std::vector<Key> keys(size);
  for (u64 id = 0; id < size; ++id) keys[id] = space(id);
  return keys;
}

TEST_CASE("a permutation reaches every number once, whatever the size") {
  for (const u64 size : {1, 2, 3, 64, 65, 1000}) {
    std::set<u64> reached;
    for (u64 i = 0; i < size; ++i) reached.insert(permute(i, size, 5));
    CHECK(reached.size() == size);
    CHECK(*reached.rbegin() == size - 1);
  }
}

TEST_CASE_TEMPLATE("every id has a key of its own, in every order", Key, u32, i64, f32, f64, wide) {
  constexpr u64 size = 10'000;
  for (const key_order order :
       {key_order::uniform, key_order::ascending, key_order::descending, key_order::clustered}) {
    const std::vector<Key> keys = keys_of<Key>(order, size, 1);
    CHECK(std::set(keys.begin(), keys.end()).size() == size);
    CHECK(std::is_sorted(keys.begin(), keys.end()) == (order == key_order::ascending));
    CHECK(std::is_sorted(keys.rbegin(), keys.rend()) == (order == key_order::descending));
  }
}

TEST_CASE("uniform keys fill the type evenly, clustered ones do not, and the seed decides both") {
  const auto fullest_sixty_fourth = [](key_order order) {
    std::vector<int> counts(64);
    for (const u32 key : keys_of<u32>(order, 64'000, 1)) ++counts[key >> 26];
    return std::ranges::max(counts);
  };
  CHECK(fullest_sixty_fourth(key_order::uniform) < 1150);
  CHECK(fullest_sixty_fourth(key_order::clustered) >= 4096);
  CHECK((keys_of<u32>(key_order::uniform, 9, 1) != keys_of<u32>(key_order::uniform, 9, 2)));
}

TEST_CASE("Zipf draws follow the law") {
  constexpr u64 size = 20;
  constexpr u64 draws = 100'000;
  for (const double exponent : {0.5, 0.99, 1.0, 2.0}) {
    std::vector<double> seen(size);
    const zipf law(size, exponent);
    for (u64 i = 0; i < draws; ++i) ++seen.at(law(random_bits(1, i)));
    const auto weight = [&](u64 rank) { return std::pow(static_cast<double>(rank + 1), -exponent); };
    double total = 0;
    for (u64 rank = 0; rank < size; ++rank) total += weight(rank);
    for (u64 rank = 0; rank < size; ++rank) {
      const double expected = draws * weight(rank) / total;
      CHECK(std::abs(seen[rank] - expected) < 4 * std::sqrt(expected));
    }
  }
}

}  // namespace
