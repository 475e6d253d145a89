// What a structure does with its pool: growing, filling, sharing, reusing and giving back.
#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <slabkit/kernels/errors.cuh>
#include <slabkit/tests/conformance/suite.hpp>

namespace slabkit::conformance {
namespace {

constexpr std::size_t small_pool = 64 << 10;
constexpr std::size_t few_kib = 8 << 10;

/// More elements than `bytes` can hold, or 0 if the structure is not meant for that many.
std::size_t too_many_for(std::size_t bytes) {
  const std::size_t count = bytes / (tested().key.bytes + (tested().is_set ? 0 : tested().value.bytes));
  return skipped_unless(tested().largest == 0 || count <= tested().largest, "is not meant for enough keys") ? 0 : count;
}

void drop_accepted(std::vector<call>& calls, const std::vector<element>& accepted) {
  std::erase_if(calls, [&](const call& each) { return std::ranges::binary_search(accepted, stored(each.key)); });
}

/// Inserts into a pool that is too small. Gives the keys that were refused, once they are shown to have been counted.
std::vector<call> overfill(structure& target, std::size_t count, way how) {
  std::size_t offered = 0;
  const auto offer = [&](std::size_t more) {
    return items_refused([&] {
      target.change(run_of(op::insert, std::exchange(offered, offered + more), more), {.how = how});
      if (how != way::plain) target.invoke(op::wait);
    });
  };
  std::size_t refused = 0;
  while (refused == 0 && offered <= count) refused = offer(64);  // In instalments, as a batch may be all or nothing.
  refused += offer(elements(1 << 11, 1 << 8, 40));

  std::vector<call> missing = run_of(op::insert, 0, offered);
  const std::vector<element> accepted = target.contents();
  drop_accepted(missing, accepted);
  CHECK(!accepted.empty());
  CHECK(refused > 0);
  CHECK(refused == missing.size());
  CHECK(accepted.size() + refused == offered);
  return missing;
}

TEST_CASE("a full pool is reported, what was accepted stays, erase works, and the room is used again") {
  if (lacks_a_pool() || too_many_for(small_pool) == 0) return;
  for (const way how : ways_of(op::insert)) {
    without_leaks(device::pool(small_pool, small_pool), [&](structure& target) {
      const std::size_t count = too_many_for(small_pool);
      overfill(target, count, how);
      std::vector<call> erases;
      for (const element& item : target.contents()) erases.push_back({op::erase, item.key});
      CHECK(target.change(erases, {.how = how}) == erases.size());

      // A call that cannot grow the pool waits only briefly for other threads to let erased nodes go.
      std::vector<call> wanted = run_of(op::insert, 0, erases.size() / 4);
      for (int attempt = 0; attempt < (how == way::plain ? 1 : 3); ++attempt) {
        target.change(wanted, {.how = how});
        drop_accepted(wanted, target.contents());
      }
      CHECK(wanted.size() == 0);
    });
  }
}

TEST_CASE("ref and _async calls never grow the pool, and succeed when repeated after it has grown") {
  if (lacks_a_pool()) return;
  for (const way how : ways_of(op::insert)) {
    if (how == way::plain) continue;
    const device::pool pool(0, 4 * small_pool);
    const std::size_t before = pool.bytes_reserved();
    const std::size_t count = too_many_for(before);
    if (count == 0) return;
    without_leaks(pool, [&](structure& target) {
      std::vector<call> missing = overfill(target, count, how);
      CHECK(pool.bytes_reserved() == before);
      pool.reserve(4 * small_pool);
      missing.resize(std::min<std::size_t>(missing.size(), 64));
      CHECK(target.change(missing, {.how = how}) == missing.size());
      CHECK_NOTHROW(target.invoke(op::wait));
    });
  }
}

TEST_CASE("plain calls grow the pool, from several host threads at once, and earlier refs stay valid") {
  if (lacks_a_pool()) return;
  const device::pool pool(0, 4ULL << 30);
  const std::size_t before = pool.bytes_reserved();
  const std::size_t share = device::which() == device::kind::simulated ? 0 : too_many_for(before / 2);
  if (skipped_unless(share != 0, "would be too slow here")) return;
  without_leaks(pool, [&](structure& target) {
    std::vector<job> jobs;
    for (id first = 0; first < 3; ++first) jobs.emplace_back(target, run_of(op::insert, first, share, 3), manner{});
    const int threads = tested().is_concurrent() ? 3 : 1;
    device::concurrently(threads, [&](int first, void* stream) {
      for (int which = first; which < 3; which += threads) jobs[which].start(stream);
    });
    CHECK(pool.bytes_reserved() > before);
    for (const job& each : jobs) CHECK(each.changed() == share);
    const std::vector<answer> found = target.ask(run_of(op::find, 0, 3 * share), {.how = ways_of(op::find).back()});
    CHECK(std::ranges::count(found, 1, &answer::count) == 3 * share);
    CHECK(target.contents().size() == 3 * share);
  });
}

TEST_CASE("after reserve, that many elements fit with no growth, in any order") {
  if (lacks_a_pool() || lacks(op::reserve)) return;
  const std::size_t count = elements(1 << 17, 1 << 13, 1 << 9);
  for (const int stride : {1, -1, 40'503}) {
    const device::pool pool(0, 4ULL << 30);
    without_leaks(pool, [&](structure& target) {
      target.invoke(op::reserve, {.limit = count});
      const std::size_t reserved = pool.bytes_reserved();
      std::vector<call> calls = run_of(op::insert, count - 1, count, stride);
      for (call& each : calls) each.key = each.value = each.key % ids;
      CHECK(target.change(calls, {.how = ways_of(op::insert).back()}) == count);
      CHECK(pool.bytes_reserved() == reserved);
    });
  }
}

TEST_CASE("a reservation past the pool's limit is refused, and harms nothing") {
  if (lacks_a_pool() || lacks(op::reserve)) return;
  without_leaks(device::pool(small_pool, 4 * small_pool), [](structure& target) {
    target.change(run_of(op::insert, 0, 10));
    CHECK_THROWS_AS(target.invoke(op::reserve, {.limit = 1 << 20}), out_of_memory);
    CHECK_THROWS_AS(target.invoke(op::reserve, {.limit = ~std::size_t{0}}), out_of_memory);
    CHECK(target.change(run_of(op::insert, 10, 10)) == 10);
    CHECK(target.contents().size() == 20);
  });
}

TEST_CASE("structures share a pool, account for their bytes, and give them all back") {
  if (lacks_a_pool() || lacks(op::clear) || lacks(op::memory_usage)) return;
  const std::size_t count = elements(1 << 16, 1 << 11, 1 << 7);
  const device::pool pool(1 << 20, 1 << 30);
  std::optional<structure> first(std::in_place, pool);
  const std::size_t when_empty = pool.bytes_in_use();
  CHECK(when_empty <= few_kib);
  std::optional<structure> second(std::in_place, pool);
  first->change(run_of(op::insert, 0, count));
  second->change(run_of(op::insert, 1, count, 2));
  first->change(run_of(op::erase, 0, count / 2));
  CHECK(first->invoke(op::memory_usage) + second->invoke(op::memory_usage) >= pool.bytes_in_use());

  first->invoke(op::clear);
  CHECK(second->contents().size() == count);
  second.reset();
  CHECK(pool.bytes_in_use() == when_empty);
  first.reset();
  CHECK(pool.bytes_in_use() == 0);
  pool.collect();
  CHECK(pool.bytes_waiting() == 0);
}

TEST_CASE("a structure keeps its pool alive") {
  if (lacks_a_pool()) return;
  structure target(device::pool(small_pool, 1 << 30));
  CHECK(target.change(run_of(op::insert, 0, 100)) == 100);
  CHECK(target.contents().size() == 100);
}

TEST_CASE("erased nodes are reused while one kernel runs") {
  if (lacks_a_pool() || lacks_a_ref()) return;
  // Each thread inserts ever higher keys, and erases each four rounds later. Together they would overfill the pool.
  constexpr std::size_t threads = 32;
  constexpr std::size_t lag = 4;
  // The pool must hold all that is retired while the simulator leaves one pinned lane waiting, so it grows with the
  // keys.
  const std::size_t pool_bytes = (tested().key.bytes > 8 ? 8 : 2) * small_pool;
  const std::size_t rounds = pool_bytes / tested().key.bytes / threads / (tested().is_set ? 1 : 2);
  std::vector<call> calls;
  for (std::size_t round = 0; round < rounds; ++round) {
    for (const call& each : run_of(op::insert, (round + lag) * threads, threads)) calls.push_back(each);
    for (const call& each : run_of(op::erase, round * threads, threads)) calls.push_back(each);
  }
  without_leaks(device::pool(pool_bytes, pool_bytes), [&](structure& target) {
    target.change(calls, {.how = way::ref, .threads = threads});
    CHECK_NOTHROW(target.invoke(op::wait));
    CHECK(target.contents().size() == lag * threads);
  });
}

}  // namespace
}  // namespace slabkit::conformance
