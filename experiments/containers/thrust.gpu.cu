// The same jobs as people write them with Thrust and the CUDA runtime.
#include <cstddef>
#include <cstdint>
#include <vector>

#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/fill.h>
#include <thrust/transform_reduce.h>

#include <slabkit/experiments/containers/workloads.cuh>

namespace slabkit::experiments::containers {
namespace {

void push_back_from_host(trial& t) {
  const auto count = static_cast<std::uint32_t>(t.count("vectors"));
  while (t.next_sample()) {
    std::vector<thrust::device_vector<std::uint32_t>> vectors(count);
    timed_on_host(t, [&] {
      for (std::uint32_t i = 0; i < t.count("batch"); ++i) vectors[pick(i, count)].push_back(i);
    });
    t.items(t.count("batch"));
    std::vector<std::size_t> sizes(count);
    for (std::uint32_t i = 0; i < t.count("batch"); ++i) {
      t.require(vectors[pick(i, count)][sizes[pick(i, count)]++] == i, "each item is in its vector, in order");
    }
  }
}

void shift_each_window(trial& t) {
  const std::size_t windows = t.count("windows");
  const std::size_t width = t.count("width");
  thrust::device_vector<float> from(windows * width);
  thrust::device_vector<float> to(windows * width);
  run_steps<shifted_windows>(t, {}, [&](const float* samples) {
    for (std::size_t i = 0; i < windows; ++i) {
      thrust::copy_n(from.begin() + (i * width) + 1, width - 1, to.begin() + (i * width));
      gpu::copy(to.data().get() + ((i + 1) * width) - 1, samples + i, sizeof(float));
    }
    from.swap(to);
    return shifted_windows{from.data().get() + width - 1, static_cast<std::ptrdiff_t>(width), -1};
  });
}

struct square {
  __device__ double operator()(double value) const { return value * value; }
};

row_moments reduce_twice(thrust::device_ptr<double> row, std::size_t columns) {
  const double squares = thrust::transform_reduce(row, row + columns, square{}, 0.0, cuda::std::plus<>{});
  return {columns, thrust::reduce(row, row + columns), squares, 0};
}

template <bool FromHost>
void moments_row_by_row(trial& t) {
  const table_of_rows table(t);
  thrust::device_vector<double> values(table.host);
  while (t.next_sample()) {
    std::vector<row_moments> found(table.rows);
    timed_on_host(t, [&] {
      for (std::size_t row = 0; row < table.rows; ++row) {
        const std::size_t start = row * table.columns;
        if (FromHost) thrust::copy_n(table.host.data() + start, table.columns, values.data() + start);
        found[row] = reduce_twice(values.data() + start, table.columns);
      }
    });
    table.finish_sample(t, found);
  }
}

struct thrust_fill {
  template <class T>
  void operator()(T* first, T* last, const T& value, stream_type stream) const {
    thrust::fill(thrust::cuda::par_nosync.on(stream.get()), first, last, value);
  }
};

/// It can only repeat one byte, whatever the element's size, and stands as the ceiling.
void fill_by_memset(trial& t) {
  run_fill_of<std::uint8_t>(t, 0x5A, [](std::uint8_t* first, std::uint8_t* last, int value, stream_type stream) {
    check(cudaMemsetAsync(first, value, last - first, stream.get()), "cudaMemsetAsync");
  });
}

const registration added([](catalog& all) {
  all.add(push_back_contest().entry("thrust_push_back", push_back_from_host, "batch", 1 << 12));
  all.add(step_contest().entry("shift_each_window", shift_each_window));
  all.add(moments_contest().entry("thrust_rows", moments_row_by_row<false>));
  all.add(moments_from_host_contest().entry("thrust_rows", moments_row_by_row<true>));
  all.add(fill_contest().entry("thrust_fill", run_fill<thrust_fill>));
  all.add(fill_contest().entry("cuda_memset", fill_by_memset));
});

}  // namespace
}  // namespace slabkit::experiments::containers
