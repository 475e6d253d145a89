// Reduces every row of an array in one launch, whatever the rows' number and lengths.
//
// On the GPU a row goes to the smallest team that suits its length: a group of lanes, a block, or, if it is longer
// than a *span*, one block for each span of the array that it meets. Those blocks leave their parts in scratch, and
// the last to finish merges them. No team waits for another, and the order of additions depends only on the shape.
#pragma once

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>

#include <slabkit/kernels/buffer.cuh>
#include <slabkit/kernels/tile.cuh>

namespace slabkit::detail {

/// The positions [begin, end).
struct extent {
  std::size_t begin;
  std::size_t end;
  [[nodiscard]] SLABKIT_INLINE std::size_t size() const { return end - begin; }
};

/// `count` rows that lie in order among `positions`, none longer than `longest`. `row_at` gives the last row that
/// begins at or before a position.
template <class Rows>
concept row_layout = requires(const Rows rows, std::size_t index) {
  { rows.count + rows.positions + rows.longest } -> std::same_as<std::size_t>;
  { rows.row(index) } -> std::same_as<extent>;
  { rows.row_at(index) } -> std::same_as<std::size_t>;
  rows.value(index);
};

/// The last `i` below `count` for which `offsets[i] <= position`, or 0.
template <class Offsets>
SLABKIT_INLINE std::size_t segment_at(const Offsets& offsets, std::size_t count, std::size_t position) {
  std::size_t low = 0;
  for (; count > 1; count -= count / 2) {
    if (static_cast<std::size_t>(offsets[low + (count / 2)]) <= position) low += count / 2;
  }
  return low;
}

/// What one of a team of `size` adds up of `part`, in a row whose first value is at `origin`.
template <class Sums, row_layout Rows>
SLABKIT_INLINE Sums sum_share(const Rows& rows, std::size_t origin, extent part, std::size_t rank, std::uint32_t size) {
  constexpr std::uint32_t loads_in_flight = 8;
  Sums sums;
  if (rank >= part.size()) return sums;
  const auto first = rows.value(origin);
  for (std::size_t at = part.begin + rank; at < part.end; at += loads_in_flight * size) {
    std::remove_const_t<decltype(first)> values[loads_in_flight];
    SLABKIT_UNROLL
    for (std::uint32_t i = 0; i < loads_in_flight; ++i) {
      if (at + (i * size) < part.end) values[i] = rows.value(at + (i * size));
    }
    SLABKIT_UNROLL
    for (std::uint32_t i = 0; i < loads_in_flight; ++i) {
      if (at + (i * size) < part.end) sums.add(values[i], first);
    }
  }
  return sums;
}

/// Writes `Sums::finish` of each row to `out`.
template <class Sums, backend Backend, row_layout Rows, class Out>
  requires(Backend::on_host)
void reduce_rows(Rows rows, Out out, stream_ref<Backend> stream) {
  const auto reduce = [rows, out](std::size_t index) {
    const extent row = rows.row(index);
    out[index] = sum_share<Sums>(rows, row.begin, row, 0, 1).finish(row.size());
  };
  Backend::launch(rows.count, reduce, stream);
}

#ifdef __CUDACC__
template <class Sums, row_layout Rows, class Out>
struct row_reduction {
  static constexpr std::uint32_t threads = 512;
  static constexpr std::uint32_t warps = threads / gpu::warp_size;
  static constexpr std::size_t most_spans = 1024;
  static constexpr std::size_t shortest_span = 16384;
  static constexpr std::size_t usual_lane_share = 8;
  static constexpr std::size_t largest_lane_share = 64;

  /// A span meets at most two long rows: one that began before it, and one that begins in it.
  struct span_parts {
    Sums continued;
    Sums begun;
    std::uint32_t finished;  ///< How many parts of the row that begins here are ready.
  };

  Rows rows;
  Out out;
  std::size_t span = 0;
  std::size_t spans = 0;  ///< The first blocks take a span each. There are none if no row can be that long.
  span_parts* parts = nullptr;
  std::uint32_t group = 0;  ///< The threads that a row has at first: a power of two up to a warp, or a whole block.

  __device__ void run() const {
    if (blockIdx.x < spans) return reduce_span(blockIdx.x);
    const std::size_t block = blockIdx.x - spans;
    if (group == threads) return reduce_by_block(block);
    reduce_by_groups(block * (threads / group));
  }

 private:
  /// The result is in the first of each `width` lanes.
  __device__ static Sums merge_lanes(Sums sums, std::uint32_t width) {
    const auto warp = tile<gpu>::warp();
    for (std::uint32_t distance = width / 2; distance != 0; distance /= 2) {
      sums.merge(warp.shuffle(sums, static_cast<int>(threadIdx.x % gpu::warp_size ^ distance)));
    }
    return sums;
  }

  /// The result is in thread 0.
  __device__ static Sums merge_block(Sums sums) {
    __shared__ cell<Sums> of_warp[warps];
    sums = merge_lanes(sums, gpu::warp_size);
    __syncthreads();
    if (threadIdx.x % gpu::warp_size == 0) of_warp[threadIdx.x / gpu::warp_size] = cell<Sums>::of(sums);
    __syncthreads();
    return threadIdx.x < gpu::warp_size ? merge_lanes(of_warp[threadIdx.x % warps].value(), warps) : sums;
  }

  __device__ void reduce_by_groups(std::size_t first_row) const {
    __shared__ bool left_to_block[threads];
    const std::size_t index = first_row + (threadIdx.x / group);
    const std::uint32_t rank = threadIdx.x % group;
    const extent row = index < rows.count ? rows.row(index) : extent{};
    const bool too_long = row.size() > group * largest_lane_share;
    const Sums sums = merge_lanes(sum_share<Sums>(rows, row.begin, too_long ? extent{} : row, rank, group), group);
    if (rank == 0 && index < rows.count && !too_long) out[index] = sums.finish(row.size());

    if (rank == 0) left_to_block[threadIdx.x / group] = too_long;
    if (__syncthreads_or(too_long) == 0) return;
    for (std::uint32_t i = 0; i < threads / group; ++i) {
      if (left_to_block[i]) reduce_by_block(first_row + i);
    }
  }

  __device__ void reduce_by_block(std::size_t index) const {
    const extent row = rows.row(index);
    if (row.size() > span) return;
    const Sums sums = merge_block(sum_share<Sums>(rows, row.begin, row, threadIdx.x, threads));
    if (threadIdx.x == 0) out[index] = sums.finish(row.size());
  }

  __device__ void reduce_span(std::size_t which) const {
    const std::size_t earlier = rows.row_at(which * span);
    const std::size_t later = rows.row_at(((which + 1) * span) - 1);
    for (std::size_t index = earlier;; index = later) {
      reduce_part(index, which);
      if (index == later) return;
    }
  }

  __device__ void reduce_part(std::size_t index, std::size_t which) const {
    const extent row = rows.row(index);
    const extent part{max(row.begin, which * span), min(row.end, (which + 1) * span)};
    if (row.size() <= span || part.begin >= part.end) return;
    const std::size_t first_span = row.begin / span;
    const std::size_t last_span = (row.end - 1) / span;
    const auto part_in = [&](std::size_t i) -> Sums& { return i == first_span ? parts[i].begun : parts[i].continued; };

    const Sums sums = merge_block(sum_share<Sums>(rows, row.begin, part, threadIdx.x, threads));
    bool last = false;
    if (threadIdx.x == 0) {
      part_in(which) = sums;
      // Acquires the parts that the other blocks released here.
      last = gpu::fetch_add(&parts[first_span].finished, 1, acq_rel{}) == last_span - first_span;
    }
    if (__syncthreads_or(last) == 0) return;

    Sums whole;
    for (std::size_t i = first_span + threadIdx.x; i <= last_span; i += threads) whole.merge(part_in(i));
    whole = merge_block(whole);
    if (threadIdx.x == 0) out[index] = whole.finish(row.size());
  }
};

template <class Reduction>
__global__ void __launch_bounds__(Reduction::threads, 2) reduce_rows_kernel(const Reduction reduction) {
  reduction.run();
}

template <class Sums, backend Backend, row_layout Rows, class Out>
  requires(!Backend::on_host)
void reduce_rows(Rows rows, Out out, stream_ref<Backend> stream) {
  if (rows.count == 0) return;
  using reduction = row_reduction<Sums, Rows, Out>;
  reduction plan{rows, out};

  plan.span = std::max(reduction::shortest_span, round_up(ceil_div(rows.positions, reduction::most_spans), 4096));
  plan.spans = rows.longest > plan.span ? ceil_div(rows.positions, plan.span) : 0;
  scratch<typename reduction::span_parts, Backend> parts(plan.spans, stream);
  parts.zero(stream);
  plan.parts = parts.data();

  const std::size_t average = rows.positions / rows.count;
  const std::size_t lanes = std::bit_ceil(ceil_div(average, reduction::usual_lane_share));
  const bool by_block = average > gpu::warp_size * reduction::largest_lane_share;
  plan.group = by_block ? reduction::threads : std::min<std::size_t>(lanes, gpu::warp_size);

  const std::size_t blocks = plan.spans + ceil_div(rows.count, reduction::threads / plan.group);
  reduce_rows_kernel<<<static_cast<unsigned>(blocks), reduction::threads, 0, stream.get()>>>(plan);
  check(cudaGetLastError(), "row reduction kernel launch");
}
#endif

}  // namespace slabkit::detail
