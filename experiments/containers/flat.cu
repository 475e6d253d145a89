// Sliding windows, moments and fill, beside the rivals that need no Thrust.
#include <chrono>
#include <cstddef>
#include <thread>
#include <utility>
#include <vector>

#include <slabkit/experiments/containers/workloads.cuh>
#include <slabkit/kernels/fill.cuh>
#include <slabkit/kernels/moments.cuh>
#include <slabkit/structures/ring_bank.cuh>

namespace slabkit::experiments::containers {
namespace {

void step_rings(trial& t) {
  const stream_type stream = shared_stream<Backend>();
  ring_bank<float, Backend> bank(t.count("windows"), t.count("width"));
  run_steps<ring_bank_ref<float, Backend>>(t, stream, [&](const float* samples) {
    bank.push_async(samples, stream);
    return bank.ref();
  });
}

/// The best way to shift: with the windows interleaved, one copy moves them all, and a second brings the samples.
void shift_all_at_once(trial& t) {
  const stream_type stream = shared_stream<Backend>();
  const std::size_t windows = t.count("windows");
  const std::size_t size = windows * t.count("width");
  buffer<float, Backend> both(2 * size);
  both.zero(stream);
  float* from = both.data();
  float* to = from + size;
  run_steps<shifted_windows>(t, stream, [&](const float* samples) {
    Backend::copy(to + windows, from, (size - windows) * sizeof(float), stream);
    Backend::copy(to, samples, windows * sizeof(float), stream);
    std::swap(from, to);
    return shifted_windows{from, 1, static_cast<std::ptrdiff_t>(windows)};
  });
}

void moments_in_place(trial& t) {
  const stream_type stream = shared_stream<Backend>();
  const table_of_rows table(t);
  const buffer<double, Backend> values(table.host);
  buffer<row_moments, Backend> out(table.rows);
  while (t.next_sample()) {
    out.zero(stream);
    timed<Backend>(t, stream,
                   [&] { moments_async<Backend>(values.data(), table.rows, table.columns, out.data(), stream); });
    table.finish_sample(t, out.to_vector(stream));
  }
}

void moments_from_host(trial& t) {
  const table_of_rows table(t);
  // For a while after an earlier benchmark has freed gigabytes, each copy from the host takes a millisecond longer.
  if (!Backend::on_host) std::this_thread::sleep_for(std::chrono::milliseconds(500));
  while (t.next_sample()) {
    std::vector<row_moments> found;
    timed_on_host(t, [&] { found = moments<Backend>(table.host, table.columns, shared_stream<Backend>()); });
    table.finish_sample(t, found);
  }
}

void moments_by_cpu_loop(trial& t) {
  const table_of_rows table(t);
  while (t.next_sample()) {
    std::vector<row_moments> found(table.rows);
    timed_on_host(t, [&] {
      for (std::size_t row = 0; row < table.rows; ++row) {
        double sum = 0;
        double squares = 0;
        for (const double value : std::span(table.host).subspan(row * table.columns, table.columns)) {
          sum += value;
          squares += value * value;
        }
        found[row] = {table.columns, sum, squares, 0};
      }
    });
    table.finish_sample(t, found);
  }
}

struct our_fill {
  template <class T>
  void operator()(T* first, T* last, const T& value, stream_type stream) const {
    fill_async<Backend>(first, last, value, stream);
  }
};

/// Copies an array that is already full. Only the bytes written count, as for the others.
void fill_by_copy(trial& t) {
  const std::uint8_t value = 0x5A;
  const buffer<std::uint8_t, Backend> source(t.count("bytes"));
  fill<Backend>(source.begin(), source.end(), value);
  run_fill_of<std::uint8_t>(t, value, [&](std::uint8_t* first, std::uint8_t*, std::uint8_t, stream_type stream) {
    Backend::copy(first, source.data(), source.size(), stream);
  });
}

const registration added([](catalog& all) {
  all.add(step_contest().entry("ring_bank", step_rings));
  all.add(step_contest().entry("shift_all_at_once", shift_all_at_once));
  all.add(moments_contest().entry("kernels", moments_in_place));
  all.add(moments_contest().entry("cpu_loop", moments_by_cpu_loop));
  all.add(moments_from_host_contest().entry("kernels", moments_from_host));
  all.add(moments_from_host_contest().entry("cpu_loop", moments_by_cpu_loop));
  all.add(fill_contest().entry("kernels", run_fill<our_fill>));
  all.add(fill_contest().entry("copy", fill_by_copy));

  all.preset("targets", {"step/ring_bank/windows:500/width:4096", "moments/kernels/rows:6/columns:5760",
                         "moments_from_host/kernels/rows:6/columns:5760", "moments/kernels/rows:4096/columns:32768",
                         "fill/kernels/element_bytes:1,12"});
  all.preset("containers", {"step", "moments", "moments_from_host", "fill"});
});

}  // namespace
}  // namespace slabkit::experiments::containers
