// The cpu backend keeps its threads between launches, which must not show.
#include <algorithm>
#include <atomic>
#include <cstddef>
#include <latch>
#include <random>
#include <utility>
#include <vector>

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
TEST_CASE("a forked child can launch") {
  REQUIRE(meet(2, 2) == 4);
  const pid_t child = fork();
  if (child == 0) _exit(meet(2, 2) == 4 ? 0 : 1);
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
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
