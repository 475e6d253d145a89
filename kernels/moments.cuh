// The count, sum, sum of squares and variance of many rows, in one pass and one launch. Sums are kept in doubles.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include <slabkit/kernels/buffer.cuh>
#include <slabkit/kernels/moments/reduce_rows.cuh>
#include <slabkit/kernels/moments/sums.cuh>

namespace slabkit {

/// A `std::span`, or what converts to one, such as a `std::vector`.
template <class Range>
concept host_span = requires(const Range& range) { std::span(range); };

namespace detail {

template <backend Backend, host_span Range>
auto upload(const Range& range, stream_ref<Backend> stream) {
  const std::span host(range);
  scratch<typename decltype(host)::value_type, Backend> copy(host.size(), stream);
  Backend::copy(copy.data(), host.data(), host.size_bytes(), stream);
  return copy;
}

template <class Iterator>
std::size_t length_of(Iterator first, Iterator last) {
  if (last - first < 0) throw std::invalid_argument("slabkit: a range ends before it begins");
  return static_cast<std::size_t>(last - first);
}

template <class Values>
struct equal_rows {
  Values values;
  std::size_t count, positions, longest;

  [[nodiscard]] SLABKIT_INLINE extent row(std::size_t i) const { return {i * longest, (i + 1) * longest}; }
  [[nodiscard]] SLABKIT_INLINE std::size_t row_at(std::size_t at) const {
    return (at < positions ? at : positions - 1) / longest;
  }
  [[nodiscard]] SLABKIT_INLINE double value(std::size_t at) const { return static_cast<double>(values[at]); }
};

template <class Values, class Offsets>
struct ragged_rows {
  Values values;
  Offsets offsets;
  std::size_t count, positions, longest;

  [[nodiscard]] SLABKIT_INLINE extent stated(std::size_t i) const {
    return {static_cast<std::size_t>(offsets[i]), static_cast<std::size_t>(offsets[i + 1])};
  }
  [[nodiscard]] SLABKIT_INLINE bool holds(extent row) const { return row.begin <= row.end && row.end <= positions; }

  /// Bad offsets never lead outside the values.
  [[nodiscard]] SLABKIT_INLINE extent row(std::size_t i) const { return holds(stated(i)) ? stated(i) : extent{}; }
  [[nodiscard]] SLABKIT_INLINE std::size_t row_at(std::size_t at) const { return segment_at(offsets, count, at); }
  [[nodiscard]] SLABKIT_INLINE double value(std::size_t at) const { return static_cast<double>(values[at]); }
};

template <backend Backend, class Values, class Offsets>
ragged_rows<Values, Offsets> ragged(Values first, Values last, Offsets offsets_first, Offsets offsets_last) {
  const std::size_t positions = length_of(first, last);
  const std::size_t offsets = length_of(offsets_first, offsets_last);
  if (offsets == 0) throw std::invalid_argument("slabkit: moments: n rows take n + 1 offsets, and there are none");
  if (positions != 0) require_accessible<Backend>(first);
  require_accessible<Backend>(offsets_first);
  return {first, offsets_first, offsets - 1, positions, positions};
}

/// Waits for `stream`.
template <backend Backend, class Rows>
SLABKIT_HOLDS_LAMBDA void require_sound_offsets(Rows rows, stream_ref<Backend> stream) {
  scratch<std::uint64_t, Backend> rows_from_first_bad(1, stream);
  rows_from_first_bad.zero(stream);
  const auto found = rows_from_first_bad.data();
  Backend::launch(
      rows.count,
      [rows, found] SLABKIT_HD(std::size_t i) {
        if (!rows.holds(rows.stated(i))) Backend::fetch_max(found, rows.count - i, relaxed{});
      },
      stream);
  if (const std::uint64_t found = fetch<Backend>(rows_from_first_bad.data(), stream); found != 0) {
    throw std::invalid_argument("slabkit: moments: row " + std::to_string(rows.count - found) +
                                " ends before it begins, or outside the values");
  }
}

}  // namespace detail

/// Writes a `row_moments` to `out` for each of `rows` rows of `columns` numbers, which follow one another.
template <backend Backend = gpu, class Values, class Out>
void moments_async(Values values, std::size_t rows, std::size_t columns, Out out, stream_ref<Backend> stream = {}) {
  if (rows == 0) return;
  if (columns > SIZE_MAX / rows) throw std::length_error("slabkit: moments: rows times columns overflows");
  if (columns != 0) require_accessible<Backend>(values);
  require_accessible<Backend>(out);
  const detail::equal_rows<Values> layout{values, rows, rows * columns, columns};
  detail::reduce_rows<detail::moment_sums, Backend>(layout, out, stream);
}

template <backend Backend = gpu, class Values, class Out>
void moments(Values values, std::size_t rows, std::size_t columns, Out out, stream_ref<Backend> stream = {}) {
  moments_async<Backend>(values, rows, columns, out, stream);
  Backend::wait(stream);
}

/// The same for ragged rows: row `i` is the values from `offsets[i]` up to `offsets[i + 1]`. The offsets must not fall
/// or pass the end. If they do, the results are unspecified, but nothing is read out of range.
template <backend Backend = gpu, class Values, class Offsets, class Out>
  requires(!std::integral<Offsets>)
void moments_async(Values first, Values last, Offsets offsets_first, Offsets offsets_last, Out out,
                   stream_ref<Backend> stream = {}) {
  const auto layout = detail::ragged<Backend>(first, last, offsets_first, offsets_last);
  if (layout.count != 0) require_accessible<Backend>(out);
  detail::reduce_rows<detail::moment_sums, Backend>(layout, out, stream);
}

/// Throws `std::invalid_argument`, naming the row, if the offsets are bad.
template <backend Backend = gpu, class Values, class Offsets, class Out>
  requires(!std::integral<Offsets>)
void moments(Values first, Values last, Offsets offsets_first, Offsets offsets_last, Out out,
             stream_ref<Backend> stream = {}) {
  moments_async<Backend>(first, last, offsets_first, offsets_last, out, stream);
  detail::require_sound_offsets<Backend>(detail::ragged<Backend>(first, last, offsets_first, offsets_last), stream);
}

/// For rows of `columns` numbers in host memory.
template <backend Backend = gpu, host_span Values>
[[nodiscard]] std::vector<row_moments> moments(const Values& values, std::size_t columns,
                                               stream_ref<Backend> stream = {}) {
  const std::size_t size = std::size(values);
  if (columns == 0 || size % columns != 0) {
    throw std::invalid_argument("slabkit: moments: " + std::to_string(size) + " values are not whole rows of " +
                                std::to_string(columns));
  }
  const scratch<row_moments, Backend> out(size / columns, stream);
  const auto uploaded = detail::upload<Backend>(values, stream);
  moments_async<Backend>(uploaded.data(), out.size(), columns, out.data(), stream);
  return out.to_vector(stream);
}

/// For ragged rows in host memory.
template <backend Backend = gpu, host_span Values, host_span Offsets>
[[nodiscard]] std::vector<row_moments> moments(const Values& values, const Offsets& offsets,
                                               stream_ref<Backend> stream = {}) {
  const auto uploaded = detail::upload<Backend>(values, stream);
  const auto starts = detail::upload<Backend>(offsets, stream);
  const scratch<row_moments, Backend> out(starts.size() == 0 ? 0 : starts.size() - 1, stream);
  moments<Backend>(uploaded.begin(), uploaded.end(), starts.begin(), starts.end(), out.data(), stream);
  return out.to_vector(stream);
}

}  // namespace slabkit
