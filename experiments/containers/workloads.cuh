// The workloads that our containers share with their rivals. Each takes the code under test as a function.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <slabkit/experiments/harness/timing.cuh>
#include <slabkit/kernels/moments/sums.cuh>

namespace slabkit::experiments::containers {

using Backend = SLABKIT_BACKEND;
using stream_type = stream_ref<Backend>;

inline const char* defaults(const char* on_gpu, const char* on_cpu) { return by_backend<Backend>(on_gpu, on_cpu); }

/// An experiment that several structures take part in.
struct contest {
  std::string name;
  std::string about;
  std::vector<axis> axes;

  [[nodiscard]] experiment entry(std::string structure, void (*run)(trial&)) const {
    return {.name = name, .structure = std::move(structure), .about = about, .axes = axes, .run = run};
  }

  /// For a rival that would take minutes beyond `most` on `limited_axis`.
  [[nodiscard]] experiment entry(std::string structure, void (*run)(trial&), const char* limited_axis,
                                 std::size_t most) const {
    experiment slow = entry(std::move(structure), run);
    slow.adjust = [=](const point& at) {
      return at.count(limited_axis) <= most ? ""
                                            : "too slow with " + (limited_axis + (" above " + std::to_string(most)));
    };
    return slow;
  }
};

/// A number below `bound` that looks random.
SLABKIT_INLINE std::uint32_t pick(std::size_t index, std::uint32_t bound) {
  std::uint64_t mixed = (index + 1) * 0x9E3779B97F4A7C15;
  mixed = (mixed ^ (mixed >> 32)) * 0xD6E8FEB86659FD93;
  return static_cast<std::uint32_t>(((mixed >> 32) * bound) >> 32);
}

/// Whether `items` holds each number below `count` once.
SLABKIT_HOLDS_LAMBDA inline bool is_permutation(const std::uint32_t* items, std::size_t count, stream_type stream) {
  scratch<std::uint32_t, Backend> seen(count, stream);
  seen.zero(stream);
  const auto marks = seen.data();
  const auto is_repeat = [items, count, marks]
      SLABKIT_HD(std::size_t i) { return items[i] >= count || Backend::exchange(&marks[items[i]], 1, relaxed{}) != 0; };
  return count_where<Backend>(count, is_repeat, stream) == 0;
}

inline contest push_back_contest() {
  return {"push_back",
          "Each thread appends a 4-byte item to a random vector whose length is not known in advance.",
          {count_axis("vectors", "1,65536"), count_axis("log2_batch", defaults("10,16,20,24", "10,16,20"))}};
}

inline contest step_contest() {
  return {"step",
          "Every sliding window of floats takes one new sample.",
          {count_axis("windows", "500"), count_axis("width", defaults("16,256,4096,65536", "16,256,4096"), 2)}};
}

/// Windows that are kept by shifting.
struct shifted_windows {
  const float* newest;
  std::ptrdiff_t to_next_window;
  std::ptrdiff_t to_older;

  [[nodiscard]] SLABKIT_INLINE float at(std::ptrdiff_t which, std::ptrdiff_t age) const {
    return newest[(which * to_next_window) + (age * to_older)];
  }
};

/// `step(samples)` advances the windows, and returns a view of them with `at(which, age)`.
template <class View>
SLABKIT_HOLDS_LAMBDA void run_steps(trial& t, stream_type stream, const std::function<View(const float*)>& step) {
  const std::size_t windows = t.count("windows");
  const buffer<float, Backend> samples(windows);
  float* const fresh = samples.data();
  while (t.next_sample()) {
    const std::size_t now = t.sample_number();
    Backend::launch(
        windows, [fresh, now] SLABKIT_HD(std::size_t i) { fresh[i] = static_cast<float>((i % 1000) + now); }, stream);
    std::optional<View> after;
    timed<Backend>(t, stream, [&] { after = step(samples.data()); });
    const auto view = *after;
    const auto is_wrong = [view, now] SLABKIT_HD(std::size_t i) {
      const auto newest = static_cast<float>((i % 1000) + now);
      return view.at(i, 0) != newest || (now != 0 && view.at(i, 1) != newest - 1);
    };
    t.require(count_where<Backend>(windows, is_wrong, stream) == 0, "each window ends with its latest samples");
  }
}

inline contest moments_contest() {
  return {"moments",
          "The sum and sum of squares of each row of doubles, which are already in the backend's memory.",
          {count_axis("rows", defaults("6,4096", "6,256")), count_axis("columns", "16,512,5760,32768")}};
}

inline contest moments_from_host_contest() {
  return {"moments_from_host",
          "The same for rows that start in host memory, by the host's clock and with the transfers.",
          {count_axis("rows", "6"), count_axis("columns", "360,5760,92160,1474560,5898240")}};
}

/// Rows of small whole numbers, so that every order of addition gives the same sums.
class table_of_rows {
 public:
  explicit table_of_rows(const trial& t) : rows(t.count("rows")), columns(t.count("columns")), host(rows * columns) {
    expected_.resize(rows);
    for (std::size_t i = 0; i < host.size(); ++i) {
      host[i] = pick(i, 100);
      expected_[i / columns].sum += host[i];
      expected_[i / columns].sum_of_squares += host[i] * host[i];
    }
  }

  void finish_sample(trial& t, const std::vector<row_moments>& found) const {
    t.bytes(host.size() * sizeof(double));
    const auto same = [](const row_moments& a, const row_moments& b) {
      return a.sum == b.sum && a.sum_of_squares == b.sum_of_squares;
    };
    t.require(std::equal(found.begin(), found.end(), expected_.begin(), expected_.end(), same), "each row's sums");
  }

  const std::size_t rows;
  const std::size_t columns;
  std::vector<double> host;

 private:
  std::vector<row_moments> expected_;
};

inline contest fill_contest() {
  return {"fill",
          "Sets every element of an array to one value.",
          {choice_axis("element_bytes", "1,4,12", {"1", "4", "12"}),
           count_axis("log2_bytes", defaults("30", "26"), 12).quiet()}};
}

struct three_words {
  std::uint32_t first, second, third;
};

template <class T>
SLABKIT_HOLDS_LAMBDA void run_fill_of(trial& t, const T& value,
                                      const std::function<void(T*, T*, T, stream_type)>& fill) {
  const stream_type stream = shared_stream<Backend>();
  buffer<T, Backend> array(t.count("bytes") / sizeof(T));
  const buffer<T, Backend> model(std::vector<T>{value});
  while (t.next_sample()) {
    array.zero(stream);
    timed<Backend>(t, stream, [&] { fill(array.begin(), array.end(), value, stream); });
    t.bytes(array.size() * sizeof(T));
    const auto found = reinterpret_cast<const char*>(array.data());
    const auto expected = reinterpret_cast<const char*>(model.data());
    const auto is_wrong = [found, expected] SLABKIT_HD(std::size_t i) { return found[i] != expected[i % sizeof(T)]; };
    t.require(count_where<Backend>(array.size() * sizeof(T), is_wrong, stream) == 0, "every element is the value");
  }
}

/// `Fill` is called as `fill_async` is.
template <class Fill>
void run_fill(trial& t) {
  const std::string& width = t.text("element_bytes");
  if (width == "1") return run_fill_of<std::uint8_t>(t, 0x5A, Fill{});
  if (width == "4") return run_fill_of<std::uint32_t>(t, 0x01020304, Fill{});
  run_fill_of<three_words>(t, {1, 2, 3}, Fill{});
}

}  // namespace slabkit::experiments::containers
