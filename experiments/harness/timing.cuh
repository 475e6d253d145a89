// Timing and checking on any backend. This is the one header that an experiment needs.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include <slabkit/experiments/harness/experiment.hpp>
#include <slabkit/kernels/backend.cuh>
#include <slabkit/kernels/buffer.cuh>
#include <slabkit/kernels/tile.cuh>

namespace slabkit::experiments {

/// Picks an axis's defaults for the backend.
template <backend Backend>
const char* by_backend(const char* on_gpu, const char* on_cpu) {
  return Backend::on_host ? on_cpu : on_gpu;
}

/// Streams that outlive every experiment, so that scratch memory freed in one is at hand for the next.
template <backend Backend>
stream_ref<Backend> shared_stream(std::size_t number = 0) {
  static std::deque<typename Backend::stream> streams;
  while (streams.size() <= number) streams.emplace_back();
  return streams[number];
}

/// Times `work` by the host's clock, and adds that to the sample. For work that ends in a wait.
template <class Work>
double timed_on_host(trial& sampled, Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  sampled.elapsed(seconds.count());
  return seconds.count();
}

/// Times `work(i, streams[i])` for every `i` at once, from the first start to the last end, and adds that to the
/// sample. Earlier work in these streams is left out, and they are idle on return.
template <backend Backend, class Work>
  requires(Backend::on_host)
double timed_together(trial& sampled, const std::vector<stream_ref<Backend>>& streams, Work work) {
  return timed_on_host(sampled, [&] { Backend::concurrently(static_cast<int>(streams.size()), work); });
}

#ifdef __CUDACC__
namespace detail {

class event {
 public:
  event() {
    cudaEvent_t created = nullptr;
    check(cudaEventCreate(&created), "cudaEventCreate");
    handle_.reset(created);
  }

  void record(stream_ref<gpu> stream) { check(cudaEventRecord(handle_.get(), stream.get()), "cudaEventRecord"); }

  /// Waits for this event.
  [[nodiscard]] double seconds_since(const event& start) const {
    check(cudaEventSynchronize(start.handle_.get()), "cudaEventSynchronize");
    check(cudaEventSynchronize(handle_.get()), "cudaEventSynchronize");
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start.handle_.get(), handle_.get()), "cudaEventElapsedTime");
    return milliseconds / 1e3;
  }

 private:
  std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)> handle_{nullptr, &cudaEventDestroy};
};

}  // namespace detail

template <backend Backend, class Work>
  requires(!Backend::on_host)
double timed_together(trial& sampled, const std::vector<stream_ref<Backend>>& streams, Work work) {
  detail::event start;
  std::vector<detail::event> ends(streams.size());
  for (const auto& stream : streams) Backend::wait(stream);
  start.record(streams.at(0));
  for (std::size_t i = 0; i < streams.size(); ++i) {
    work(static_cast<int>(i), streams[i]);
    ends[i].record(streams[i]);
  }
  double seconds = 0;
  for (const detail::event& end : ends) seconds = std::max(seconds, end.seconds_since(start));
  sampled.elapsed(seconds);
  return seconds;
}
#endif

/// Times what `work()` does in `stream`, by CUDA events on the GPU, and adds that to the sample.
template <backend Backend, class Work>
double timed(trial& sampled, stream_ref<Backend> stream, Work work) {
  return timed_together<Backend>(sampled, {stream}, [&](int /*i*/, stream_ref<Backend> /*on*/) { work(); });
}

namespace detail {

template <class Backend, class Term>
struct sum_body {
  Term term;
  std::uint64_t* sum;
  SLABKIT_INLINE void operator()(std::size_t i) const {
    const auto mine = static_cast<std::uint32_t>(term(i));
    const tile<Backend> lanes = tile<Backend>::active();
    const std::uint32_t ours = lanes.sum(mine);
    if (ours != 0 && lanes.leads()) Backend::fetch_add(sum, ours, relaxed{});
  }
};

}  // namespace detail

/// For checks: the sum of `term(i)`, which runs on the backend, over `i` below `count`. Any 32 terms must add up to
/// less than 2^32.
template <backend Backend, class Term>
[[nodiscard]] std::uint64_t sum_of(std::size_t count, Term term, stream_ref<Backend> stream = {}) {
  scratch<std::uint64_t, Backend> sum(1, stream);
  sum.zero(stream);
  Backend::launch(count, detail::sum_body<Backend, Term>{term, sum.data()}, stream);
  return fetch<Backend>(sum.data(), stream);
}

/// For checks: how many `i` below `count` pass `test(i)`, which gives a `bool`.
template <backend Backend, class Test>
[[nodiscard]] std::uint64_t count_where(std::size_t count, Test test, stream_ref<Backend> stream = {}) {
  return sum_of<Backend>(count, test, stream);
}

}  // namespace slabkit::experiments
