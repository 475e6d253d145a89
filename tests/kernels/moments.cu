#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <random>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include <slabkit/kernels/moments.cuh>
#include <slabkit/tests/support/test.cuh>

using namespace slabkit;
using namespace slabkit::testing;

namespace {

std::vector<double> noise(std::size_t count, double centre) {
  std::mt19937_64 random(count);
  std::uniform_real_distribution<double> offset(-1, 1);
  std::vector<double> values(count);
  for (double& value : values) value = centre + offset(random);
  return values;
}

/// Against two passes in long doubles.
bool agrees(const row_moments& found, std::span<const double> row) {
  long double sum = 0;
  long double squares = 0;
  long double deviations = 0;
  for (const long double value : row) {
    sum += value;
    squares += value * value;
  }
  for (const long double value : row) deviations += (value - (sum / row.size())) * (value - (sum / row.size()));
  const auto near = [](double a, double b) { return std::abs(a - b) <= 1e-10 * (1 + std::abs(b)); };
  return found.count == row.size() && near(found.sum, sum) && near(found.sum_of_squares, squares) &&
         near(found.squared_deviations, deviations);
}

void check_ragged(const std::vector<std::uint64_t>& lengths, std::uint64_t margin = 0) {
  std::vector<std::uint64_t> offsets{margin};
  for (const std::uint64_t length : lengths) offsets.push_back(offsets.back() + length);
  const std::vector<double> values = noise(offsets.back() + margin, 1e9);
  const std::vector<row_moments> found = moments<Backend>(values, offsets);
  REQUIRE(found.size() == lengths.size());
  std::size_t wrong = 0;
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    wrong += !agrees(found[i], std::span(values).subspan(offsets[i], lengths[i]));
  }
  CHECK(wrong == 0);
}

struct alternating_bits {
  SLABKIT_HD int operator[](std::size_t i) const { return static_cast<int>(i % 2); }
};

}  // namespace

TEST_CASE("equal rows of every shape agree with two passes, near zero and at 10^9") {
  const std::vector<std::pair<std::size_t, std::size_t>> shapes{
      {1, 1}, {3001, 1}, {1001, 7}, {300, 33}, {70, 257}, {9, 2049}, {6, 5760}, {3, 16385}, {2, 65536}, {1, 200'003}};
  for (const auto& [rows, columns] : shapes) {
    for (const double centre : {0.0, 1e9}) {
      const std::vector<double> values = noise(rows * columns, centre);
      const std::vector<row_moments> found = moments<Backend>(values, columns);
      REQUIRE(found.size() == rows);
      std::size_t wrong = 0;
      for (std::size_t i = 0; i < rows; ++i)
        wrong += !agrees(found[i], std::span(values).subspan(i * columns, columns));
      CHECK_MESSAGE(wrong == 0, rows, " rows of ", columns, " near ", centre);
    }
  }
}

TEST_CASE("ragged rows agree with two passes, however uneven") {
  check_ragged({});
  check_ragged({0, 0, 0});
  check_ragged({3, 0, 1, 40, 0}, 5);
  check_ragged({16384, 0, 0, 16385, 16383, 32768, 1, 50'000}, 20'000);
  std::mt19937_64 random(1);
  std::vector<std::uint64_t> skewed(scaled(50'000, 5000, 500));
  for (std::uint64_t& length : skewed) length = random() % (random() % 500 == 0 ? 40'000 : 6);
  check_ragged(skewed);
}

TEST_CASE("a row's mean and variances follow from its moments, or are NaN") {
  const std::vector<double> values{2, 4, 4, 4, 5, 5, 7, 9, 3, std::numeric_limits<double>::infinity(), 1};
  const auto found = moments<Backend>(values, std::vector<std::uint64_t>{0, 8, 8, 9, 11});
  CHECK(found[0].mean() == 5);
  CHECK(found[0].variance() == 4);
  CHECK(found[0].sample_variance() == 32.0 / 7);
  CHECK(std::isnan(found[1].mean()));
  CHECK(std::isnan(found[1].variance()));
  CHECK(found[2].variance() == 0);
  CHECK(std::isnan(found[2].sample_variance()));
  CHECK(std::isinf(found[3].sum));
  CHECK(std::isnan(found[3].variance()));
}

TEST_CASE("moments refuses shapes that do not fit the values") {
  using offsets = std::vector<std::uint64_t>;
  const std::vector<double> values(10);
  CHECK_THROWS_AS(static_cast<void>(moments<Backend>(values, 3)), std::invalid_argument);
  CHECK_THROWS_AS(static_cast<void>(moments<Backend>(values, 0)), std::invalid_argument);
  CHECK_THROWS_AS(static_cast<void>(moments<Backend>(values, offsets{})), std::invalid_argument);
  CHECK_THROWS_WITH(static_cast<void>(moments<Backend>(values, offsets{0, 5, 4, 10})), doctest::Contains("row 1 "));
  CHECK_THROWS_WITH(static_cast<void>(moments<Backend>(values, offsets{0, 11})), doctest::Contains("row 0 "));
}

TEST_CASE("a row may have more than 2^32 values") {
  if (!on_gpu) return skip("one thread would take too long");
  const std::size_t length = (std::size_t{1} << 32) + 6;
  const buffer<row_moments, Backend> out(1);
  moments<Backend>(alternating_bits{}, 1, length, out.data());
  const row_moments found = out.to_vector()[0];
  CHECK(found.count == length);
  CHECK(found.mean() == 0.5);
  CHECK(found.variance() == 0.25);
}
