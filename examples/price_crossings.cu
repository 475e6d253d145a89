// For thousands of pairs of price series, record each day on which the two cross: one vector of days a pair.
// Nobody knows how many crossings there will be, so the pool may prove too small.
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <random>
#include <vector>

#include <slabkit/structures/vector_bank.cuh>

using Backend = SLABKIT_BACKEND;

constexpr std::size_t series = 100;
constexpr std::size_t pairs = series * series;
constexpr std::uint32_t days = 1000;

/// `prices` has a row a day.
SLABKIT_HD bool cross(const float* prices, std::size_t pair, std::uint32_t day) {
  const auto first_is_higher = [&](std::size_t on) {
    return prices[(on * series) + (pair / series)] > prices[(on * series) + (pair % series)];
  };
  return first_is_higher(day) != first_is_higher(day - 1);
}

int main() {
  std::mt19937 random(1);
  std::normal_distribution<float> change;
  std::vector<float> prices(days * series, 100);
  for (std::size_t i = series; i < prices.size(); ++i) prices[i] = prices[i - series] + change(random);
  const slabkit::buffer<float, Backend> uploaded(prices);

  const slabkit::slab_allocator<Backend> pool({.initial_bytes = 1 << 20});
  slabkit::vector_bank<std::uint32_t, Backend> crossings(pairs, pool);
  const auto ref = crossings.ref();
  const float* const table = uploaded.data();
  const auto record = [ref, table] SLABKIT_HD(std::size_t pair) {
    for (std::uint32_t day = 1; day < days; ++day) {
      if (cross(table, pair, day)) static_cast<void>(ref.push_back(pair, day));  // `wait` reports any that fail.
    }
  };

  try {
    Backend::launch(pairs, record);
    crossings.wait();
  } catch (const slabkit::out_of_memory& full) {
    // Every push was either stored or counted, so now we know the total, and one more run is enough.
    const std::size_t total = crossings.size() + full.count();
    std::cout << "The pool was " << full.count() << " crossings short; making room for " << total << ".\n";
    crossings.clear();
    crossings.reserve(total);
    Backend::launch(pairs, record);
    crossings.wait();
  }

  const slabkit::buffer<std::uint64_t, Backend> offsets(pairs + 1);
  const slabkit::buffer<std::uint32_t, Backend> found(crossings.size());
  crossings.flatten(offsets.data(), found.data());
  std::cout << found.size() << " crossings in " << pairs << " pairs.\n";

  std::vector<std::uint64_t> expected_offsets{0};
  std::vector<std::uint32_t> expected;
  for (std::size_t pair = 0; pair < pairs; ++pair) {
    for (std::uint32_t day = 1; day < days; ++day) {
      if (cross(prices.data(), pair, day)) expected.push_back(day);
    }
    expected_offsets.push_back(expected.size());
  }
  return offsets.to_vector() == expected_offsets && found.to_vector() == expected ? 0 : 1;
}
