#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <random>
#include <vector>

#include <slabkit/kernels/primitives.cuh>
#include <slabkit/tests/support/test.cuh>

namespace {

using namespace slabkit;
using namespace slabkit::testing;

TEST_CASE_TEMPLATE("a sort is stable, takes both zeros as one key, and is not disturbed by NaN", Compare,
                   cuda::std::less<float>, cuda::std::greater<float>) {
  constexpr float nan = std::numeric_limits<float>::quiet_NaN();
  const std::vector<float> choices{-2.5F, -0.0F, 0.0F, 1, std::numeric_limits<float>::infinity(), nan, -nan};
  std::mt19937 random(3);  // NOLINT(bugprone-random-generator-seed)
  std::vector<float> keys(20'000);
  std::ranges::generate(keys, [&] { return choices[random() % choices.size()]; });
  std::vector<int> places(keys.size());
  std::iota(places.begin(), places.end(), 0);

  const buffer<float, Backend> keys_in(keys);
  const buffer<int, Backend> places_in(places);
  const buffer<float, Backend> keys_out(keys.size());
  const buffer<int, Backend> places_out(keys.size());
  sort_pairs<Backend>(keys_in.data(), keys_out.data(), places_in.data(), places_out.data(), keys.size(), Compare{});

  const auto is_nan = [&](int place) { return std::isnan(keys[place]); };
  std::erase_if(places, is_nan);
  std::ranges::stable_sort(places, [&](int a, int b) { return Compare{}(keys[a], keys[b]); });
  const std::vector<int> sorted = places_out.to_vector();
  CHECK_FALSE(std::ranges::search(sorted, places).empty());
}

TEST_CASE("unique keeps the first of each run") {
  const buffer<int, Backend> keys(std::vector{1, 1, 2, 1, 3, 3, 3});
  const buffer<int, Backend> values(std::vector{10, 11, 12, 13, 14, 15, 16});
  const buffer<int, Backend> keys_out(4);
  const buffer<int, Backend> values_out(4);
  const buffer<std::uint64_t, Backend> count(1);
  unique_pairs<Backend>(keys.data(), values.data(), keys_out.data(), values_out.data(), count.data(), keys.size(),
                        cuda::std::equal_to<int>{});
  CHECK(count.to_vector()[0] == 4);
  CHECK((keys_out.to_vector() == std::vector{1, 2, 1, 3}));
  CHECK((values_out.to_vector() == std::vector{10, 12, 13, 14}));

  unique_keys<Backend>(keys.data(), keys_out.data(), count.data(), 0, cuda::std::equal_to<int>{});
  CHECK(count.to_vector()[0] == 0);
}

TEST_CASE("a prefix sum adds in the type of its output") {
  const buffer<std::uint32_t, Backend> terms(std::vector<std::uint32_t>(3, 0x8000'0000));
  const buffer<std::uint64_t, Backend> sums(3);
  exclusive_sum<Backend>(terms.data(), sums.data(), terms.size());
  CHECK((sums.to_vector() == std::vector<std::uint64_t>{0, 0x8000'0000, 0x1'0000'0000}));
}

TEST_CASE("as_array copies only what is not already an array of the type") {
  const buffer<int, Backend> numbers(std::vector{1, 2, 3});
  scratch<int, Backend> unused;
  CHECK(as_array<int, Backend>(numbers.data(), 3, unused) == numbers.data());
  scratch<double, Backend> copy;
  const auto* converted = as_array<double, Backend>(numbers.data(), 3, copy);
  CHECK(converted == copy.data());
  CHECK((copy.to_vector() == std::vector{1.0, 2.0, 3.0}));
}

}  // namespace
