// The cpu backend keeps its threads between launches, which must not show.
#include <algorithm>
#include <atomic>
#include <cstddef>
#include <latch>
#include <random>
#include <system_error>
#include <utility>
#include <vector>

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <slabkit/kernels/cpu/sort.cuh>
#include <slabkit/tests/support/test.cuh>

namespace slabkit::testing {
namespace {

/// Gives the number of jobs, each of which has waited for all the others.
int meet(int outer, int inner) {
  std::latch all(std::ptrdiff_t{outer} * inner);
  std::atomic<int> met = 0;
  cpu::concurrently(outer, [&](int /*i*/, cpu::stream_ref /*on*/) {
    cpu::concurrently(inner, [&](int /*j*/, cpu::stream_ref /*on*/) {
      all.arrive_and_wait();
      ++met;
    });
  });
  return met;
}

TEST_CASE("jobs that start jobs all run at once, however many threads are idle") {
  for (const int outer : {2, 5, 1, 3}) CHECK(meet(outer, 4) == 4 * outer);
}

#ifndef __SANITIZE_THREAD__  // It refuses new threads in the child of a process that had some.
bool holds_in_a_child(bool (*test)()) {
  const pid_t child = fork();
  if (child == 0) _exit(test() ? 0 : 1);
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

TEST_CASE("a forked child can launch") {
  REQUIRE(meet(2, 2) == 4);
  CHECK(holds_in_a_child([] { return meet(2, 2) == 4; }));
}

/// For a process with no idle threads. One is made, and then no more can be.
bool starts_none_of_three() {
  meet(2, 1);
  pthread_attr_t impossible;
  pthread_attr_init(&impossible);
  pthread_attr_setstacksize(&impossible, std::size_t{1} << 60);
  pthread_setattr_default_np(&impossible);
  std::atomic<int> started = 0;
  try {
    cpu::concurrently(3, [&](int /*i*/, cpu::stream_ref /*on*/) { ++started; });
  } catch (const std::system_error&) {
    return started == 0 && meet(2, 1) == 2;
  }
  return false;
}

TEST_CASE("if one job cannot have a thread none starts, since they may wait for each other") {
  CHECK(holds_in_a_child(starts_none_of_three));
}
#endif

TEST_CASE("a sort on any number of threads is stable") {
  std::mt19937 random(1);
  std::vector<std::pair<unsigned, int>> items;
  for (int i = 0; i < 30'001; ++i) items.emplace_back(random() % 100, i);
  for (const std::size_t threads : {1, 2, 3, 7}) {
    auto sorted = items;
    const auto by_key = [](const auto& a, const auto& b) { return a.first < b.first; };
    detail::sort_on_threads(sorted.data(), sorted.data() + sorted.size(), by_key, threads);
    CHECK(std::ranges::adjacent_find(sorted, std::ranges::greater_equal{}) == sorted.end());
  }
}

}  // namespace
}  // namespace slabkit::testing
