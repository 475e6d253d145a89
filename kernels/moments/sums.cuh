// The moments of one row, and the running sums that give them in one pass.
#pragma once

#include <cstdint>

#include <cuda/std/cmath>
#include <cuda/std/limits>

#include <slabkit/kernels/config.cuh>

namespace slabkit {

/// The mean and the variances are NaN when there are too few values to define them.
struct row_moments {
  std::uint64_t count;
  double sum;
  double sum_of_squares;
  double squared_deviations;  ///< From the mean. It keeps the digits that `sum_of_squares` loses far from zero.

  [[nodiscard]] SLABKIT_HD double mean() const { return count < 1 ? undefined() : sum / static_cast<double>(count); }
  /// Of the row as a whole population.
  [[nodiscard]] SLABKIT_HD double variance() const {
    return count < 1 ? undefined() : squared_deviations / static_cast<double>(count);
  }
  [[nodiscard]] SLABKIT_HD double sample_variance() const {
    return count < 2 ? undefined() : squared_deviations / static_cast<double>(count - 1);
  }

 private:
  SLABKIT_HD static double undefined() { return cuda::std::numeric_limits<double>::quiet_NaN(); }
};

namespace detail {

/// Sums over part of a row. Deviations are taken from the row's first value, which is near the mean on the scale of
/// the spread however far both are from zero. All parts share it, so merging them is plain addition.
struct moment_sums {
  using result_type = row_moments;

  double values = 0;
  double squares = 0;
  double deviations = 0;
  double squared_deviations = 0;

  SLABKIT_INLINE void add(auto element, auto first) {
    const auto value = static_cast<double>(element);
    const double deviation = value - static_cast<double>(first);
    values += value;
    squares += value * value;
    deviations += deviation;
    squared_deviations += deviation * deviation;
  }

  SLABKIT_INLINE void merge(const moment_sums& other) {
    values += other.values;
    squares += other.squares;
    deviations += other.deviations;
    squared_deviations += other.squared_deviations;
  }

  [[nodiscard]] SLABKIT_INLINE row_moments finish(std::uint64_t count) const {
    const double from_mean =
        count == 0 ? 0 : squared_deviations - (deviations / static_cast<double>(count) * deviations);
    return {count, values, squares, from_mean < 0 ? 0 : from_mean};
  }
};

}  // namespace detail
}  // namespace slabkit
