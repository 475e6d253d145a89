// What only a real GPU has: blocks, graphs, streams that can wait for each other, and memory out of its reach.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <vector>

#include <cuda/std/chrono>

#include <slabkit/kernels/buffer.cuh>
#include <slabkit/tests/conformance/suite.hpp>

namespace slabkit::conformance {
namespace {

template <class Handle>
using owned = std::unique_ptr<std::remove_pointer_t<Handle>, cudaError_t (*)(Handle)>;

owned<cudaGraphExec_t> capture(cudaStream_t stream, const std::function<void()>& enqueue) {
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), "cudaStreamBeginCapture");
  enqueue();
  cudaGraph_t graph = nullptr;
  check(cudaStreamEndCapture(stream, &graph), "cudaStreamEndCapture");
  const owned<cudaGraph_t> captured(graph, cudaGraphDestroy);
  cudaGraphExec_t runnable = nullptr;
  check(cudaGraphInstantiate(&runnable, graph), "cudaGraphInstantiate");
  return {runnable, cudaGraphExecDestroy};
}

/// Runs until it is released, or gives up so that a failing test ends.
__global__ void stay_busy(const volatile int* released) {
  const auto deadline = cuda::std::chrono::system_clock::now() + cuda::std::chrono::seconds(3);
  while (*released == 0 && cuda::std::chrono::system_clock::now() < deadline) __nanosleep(1000);
}

TEST_CASE("ref calls work from blocks of any shape, at full occupancy") {
  if (lacks_a_ref()) return;
  using shape = std::array<unsigned, 3>;
  for (const shape& block : {shape{1, 1, 1}, {31, 1, 1}, {33, 1, 1}, {256, 1, 1}, {24, 10, 1}, {5, 7, 6}}) {
    const std::size_t count = elements(block[0] == 1 ? 10'000 : device::resident_threads(), 1000, 0);
    const manner from_blocks{.how = way::ref, .block = block};
    std::vector<call> calls = run_of(op::insert, 0, count, 40'503);
    for (call& each : calls) each.key = each.value = each.key % ids;
    structure target;
    target.maybe(op::reserve, count);
    CHECK(target.change(calls, from_blocks) == count);
    calls.resize(count / 2);
    for (call& each : calls) each.what = op::erase;
    CHECK(target.change(calls, from_blocks) == count / 2);
    CHECK(target.contents().size() == count - (count / 2));
  }
}

TEST_CASE("Thrust's iterators give and take data, and 2^32 + 5 queries have the exact hits" *
          doctest::test_suite("huge")) {
  if (lacks(op::count_generated)) return;
  constexpr std::size_t keys = 100;
  const std::size_t cycles =
      (tested().largest == 0 ? device::scaled(1ULL << 32, 1 << 16, 0) : 1 << 24) / generated_cycle;
  structure target;
  target.remember_keys(run_of(op::insert, 0, keys));
  CHECK(target.invoke(op::insert_generated, {.limit = keys}) == keys);
  CHECK(target.contents().back() == stored(keys - 1));

  const device::array hits{std::vector<std::uint64_t>(generated_cycle)};
  target.invoke(op::count_generated, {.limit = (cycles * generated_cycle) + 5, .counts = hits.data()});
  std::vector<std::uint64_t> expected(generated_cycle);
  std::fill_n(expected.begin(), keys, cycles);
  std::fill_n(expected.begin(), 5, cycles + 1);
  CHECK(hits.to_vector() == expected);
}

TEST_CASE("a pointer to ordinary host memory is refused, and harms nothing") {
  std::vector<std::uint64_t> on_host(8);
  const device::array on_device(on_host);
  structure target;
  target.change(run_of(op::insert, 0, 3));
  const auto refuses = [&](op what, void* keys, void* values) {
    const arguments with{
        .keys = keys, .count = 1, .values = values, .values_out = values, .found = static_cast<bool*>(values)};
    CHECK_THROWS_WITH_AS(target.invoke(what, with), doctest::Contains("host memory"), std::invalid_argument);
  };
  for (const op what : {op::insert, op::erase, op::find}) refuses(what, on_host.data(), on_device.data());
  refuses(op::find, on_device.data(), on_host.data());
  if (!tested().is_set) refuses(op::insert, on_device.data(), on_host.data());
  CHECK(target.contents().size() == 3);
}

TEST_CASE("a graph of insert, find and erase gives the same results at each replay") {
  if (lacks(op::insert, way::async) || lacks(op::find, way::async) || lacks(op::erase, way::async)) return;
  if (skipped_unless(tested().is_capturable, "cannot be captured in a graph")) return;
  for (const std::size_t count : {std::size_t{100}, elements(1 << 19, 1000, 0) / 2}) {
    structure target;
    target.maybe(op::reserve, 2 * count);
    target.change(run_of(op::insert, 1, count, 2));
    job insert(target, run_of(op::insert, 0, count, 2), {.how = way::async});
    job find(target, run_of(op::find, 0, 2 * count), {.how = way::async});
    job erase(target, run_of(op::erase, 0, count, 2), {.how = way::async});
    const gpu::stream stream;
    const auto graph = capture(stream.get(), [&] {
      for (job* each : {&insert, &find, &erase}) each->start(stream.get());
    });
    for (int replay = 0; replay < 3; ++replay) {
      check(cudaGraphLaunch(graph.get(), stream.get()), "cudaGraphLaunch");
      gpu::wait(stream);
      CHECK(insert.changed() == count);
      CHECK(std::ranges::count(find.answers(), 1, &answer::count) == 2 * count);
      CHECK(erase.changed() == count);
      CHECK(target.contents().size() == count);
    }
  }
}

TEST_CASE("after reserve, no call waits for another stream or touches the default one") {
  if (lacks(op::reserve)) return;
  for (const char* setting : {"CUDA_LAUNCH_BLOCKING", "CUDA_DEVICE_MAX_CONNECTIONS", "SLABKIT_SMALL"}) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe)
    if (skipped_unless(std::getenv(setting) == nullptr, std::string("may run one kernel at a time, under ") + setting))
      return;
  }
  const std::size_t count = elements(1 << 18, 0, 0);
  structure target;
  target.invoke(op::reserve, {.limit = count});
  job insert(target, run_of(op::insert, 0, count), {});
  job find(target, run_of(op::find, 0, count), {});
  job erase(target, run_of(op::erase, 0, count), {});
  const gpu::stream building;
  const gpu::stream querying;
  const auto build_and_query = [&] {
    insert.start(building.get());
    find.start(querying.get());
    erase.start(building.get());
  };
  build_and_query();  // Loading a kernel for the first time may wait for the device.

  // The default stream waits for this one, so a call that used the default stream would too.
  cudaStream_t busy = nullptr;
  check(cudaStreamCreate(&busy), "cudaStreamCreate");
  const owned<cudaStream_t> busy_owner(busy, cudaStreamDestroy);
  int* released = nullptr;
  check(cudaMallocHost(&released, sizeof(int)), "cudaMallocHost");
  const owned<void*> flag_owner(released, cudaFreeHost);
  *released = 0;
  stay_busy<<<1, 1, 0, busy>>>(released);
  check(cudaGetLastError(), "kernel launch");
  build_and_query();
  CHECK(cudaStreamQuery(busy) == cudaErrorNotReady);
  *released = 1;
  gpu::wait(busy);
  CHECK(std::ranges::count(find.answers(), 1, &answer::count) == count);
}

}  // namespace
}  // namespace slabkit::conformance
