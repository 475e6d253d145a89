// Inputs of the kinds that have broken other GPU containers.
#include <algorithm>
#include <cstdint>
#include <vector>

#include <slabkit/tests/conformance/suite.hpp>

namespace slabkit::conformance {
namespace {

constexpr id hot_keys = 64;

/// Runs the scripts at once, each on a stream of its own.
std::vector<job> run_together(structure& target, const std::vector<std::vector<call>>& scripts, std::size_t threads) {
  std::vector<job> jobs;
  jobs.reserve(scripts.size());
  for (const std::vector<call>& calls : scripts) jobs.emplace_back(target, calls, manner{way::ref, threads});
  device::concurrently(static_cast<int>(jobs.size()), [&](int which, void* stream) { jobs[which].start(stream); });
  return jobs;
}

TEST_CASE("keys 5, 1 and 3 from three streams end up in order") {
  structure target;
  std::vector<job> jobs;
  for (const id key : {5, 1, 3}) jobs.emplace_back(target, on_keys(op::insert, {key}), manner{});
  if (tested().is_concurrent()) {
    device::concurrently(3, [&](int which, void* stream) { jobs[which].start(stream); });
  } else {
    for (job& each : jobs) device::concurrently(1, [&](int /*which*/, void* stream) { each.start(stream); });
  }
  CHECK(target.contents() == std::vector{stored(1), stored(3), stored(5)});
}

TEST_CASE("on 10, 20 and 30, upper bounds are strict and ranges are half open") {
  if (lacks(op::upper_bound) || lacks(op::range)) return;
  structure target;
  target.change(on_keys(op::insert, {10, 20, 30}));
  for (const way how : ways_of(op::upper_bound)) {
    CHECK(target.ask(on_keys(op::upper_bound, {20, 30}), {.how = how}) ==
          std::vector<answer>{{{}, 1, {stored(30)}}, {}});
    CHECK(target.ask({{op::range, 10, 0, 30}}, {.how = how, .limit = 3})[0].given ==
          std::vector{stored(10), stored(20)});
  }
}

TEST_CASE("a multimap gives exactly the 1,000 values under a key") {
  if (lacks(op::equal_range)) return;
  std::vector<call> calls = on_keys(op::insert, {12, 14});
  for (id value = 0; value < 1000; ++value) calls.push_back({op::insert, 13, value});
  structure target;
  oracle model;
  model.compare(target, calls);
  for (const way how : ways_of(op::equal_range)) {
    model.compare(target, on_keys(op::equal_range, {11, 12, 13, 14}), {.how = how, .limit = 2000});
  }
  CHECK(target.change(on_keys(op::erase, {13})) == 1000);
  CHECK(target.contents() == std::vector{stored(12), stored(14)});
}

TEST_CASE("on 64 hot keys, from one kernel and from eight, inserts less erases is what remains") {
  if (lacks_a_ref()) return;
  for (const std::size_t kernels : {1, 8}) {
    call_source source(kernels, hot_keys);
    const std::size_t count = device::scaled(tested().is_multi ? 1 << 14 : 1 << 18, 1 << 13, 1 << 9) / kernels;
    std::vector<std::vector<call>> scripts(kernels, std::vector<call>(count));
    for (std::vector<call>& calls : scripts) {
      for (call& each : calls) each = source.next(source.pick<op>({op::insert, op::erase, op::find}));
    }
    structure target;
    std::map<id, std::int64_t> balance;
    for (const job& done : run_together(target, scripts, count / 4)) {
      for (std::size_t i = 0; const answer& result : done.answers()) {
        const call& made = done.calls()[i++];
        if (made.what == op::insert && result.status == status::inserted) ++balance[made.key];
        if (made.what == op::erase) balance[made.key] -= static_cast<std::int64_t>(result.count);
      }
    }
    for (const element& item : target.contents()) --balance[item.key];
    CHECK(std::erase_if(balance, [](const auto& entry) { return entry.second != 0; }) == 0);
  }
}

TEST_CASE("of 1,024 threads that find_or_insert one key, one wins and all see its value") {
  if (lacks(op::find_or_insert, way::ref)) return;
  std::vector<call> calls = run_of(op::find_or_insert, 0, 1024);
  for (call& each : calls) each.key = 7;
  structure target;
  const std::vector<answer> results = target.ask(calls, {.how = way::ref});
  REQUIRE(std::ranges::count(results, status::inserted, &answer::status) == 1);
  const auto winner = static_cast<id>(std::ranges::find(results, status::inserted, &answer::status) - results.begin());
  CHECK(std::ranges::count(results, std::vector<element>{{7, winner}}, &answer::given) == 1024);
}

TEST_CASE("a key that is being overwritten is never absent, half written or paired with another's value") {
  if (lacks(op::insert_or_assign, way::ref)) return;
  // The even keys stay, and the odd ones come and go so as to move them. Each value ends in its key.
  const std::size_t count = device::scaled(1 << 17, 1 << 13, 1 << 8);
  call_source source(4, 1);
  std::vector<std::vector<call>> scripts(4);
  for (id i = 0; i < count; ++i) {
    const auto even = static_cast<id>(2 * source.chance.below(hot_keys / 2));
    scripts[0].push_back({op::find, even});
    scripts[1].push_back({tested().is_ordered ? op::floor : op::find, even});
    scripts[2].push_back({op::insert_or_assign, even, (i * hot_keys) + even});
    scripts[3].push_back({source.pick<op>({op::insert, op::erase}), even + 1, even + 1});
  }
  structure target;
  target.change(run_of(op::insert, 0, hot_keys / 2, 2));
  const std::vector<job> jobs = run_together(target, scripts, count / 8);
  for (const int reader : {0, 1}) {
    std::size_t right = 0;
    for (std::size_t i = 0; const answer& result : jobs[reader].answers()) {
      const id key = scripts[reader][i++].key;
      if (result.count != 1 || result.given[0].value == corrupt_id) continue;
      right += result.given[0].key == key && result.given[0].value % hot_keys == key ? 1 : 0;
    }
    CHECK(right == count);
  }
  CHECK(std::ranges::count(jobs[2].answers(), status::assigned, &answer::status) == count);
  CHECK(target.contents().size() >= hot_keys / 2);
}

TEST_CASE("ref calls and bulk calls on many streams leave a legal history") {
  if (lacks_a_ref()) return;
  const race_shape shape{.keys = elements(1024, 96, 96),
                         .kernels = 4,
                         .warps = device::scaled(8, 8, 1),
                         .most_lanes = device::scaled(32, 8, 32),
                         .rounds = device::scaled(8, 16, 3),
                         .bulk_calls = 4,
                         .bulk_items = device::scaled(1024, 64, 64)};
  const device::pool pool(8 << 20, 1 << 30);
  for (std::uint64_t seed = 1; seed <= device::scaled(12, 8, 4); ++seed) {
    CAPTURE(seed);
    without_leaks(pool, [&](structure& target) {
      race calls(target, seed, shape);
      calls.run([&](void* stream) { pool.collect(stream); });
      CHECK(calls.check() == 0);
    });
  }
}

TEST_CASE("ascending, descending and all equal keys finish and validate" * doctest::test_suite("huge")) {
  const std::size_t count = elements(1 << 25, 1 << 13, 1 << 8);
  for (const way how : {way::plain, way::ref}) {
    if (how == way::ref && lacks_a_ref()) continue;
    for (const int stride : {1, -1, 0}) {
      const id first = ids / 4 + (stride < 0 ? count - 1 : 0);
      structure target;
      if (how == way::plain) {
        const auto keys = device::allocate(count * tested().key.bytes);
        const auto values = device::allocate(count * tested().value.bytes);
        tested().key.generate(first, stride, keys.get(), count);
        tested().value.generate(0, 1, values.get(), count);
        target.invoke(op::insert,
                      {.keys = keys.get(), .count = static_cast<std::ptrdiff_t>(count), .values = values.get()});
      } else {
        target.invoke(op::reserve, {.limit = count});
        const device::array pattern(run_of(op::insert, first, 1));
        target.run({.calls = pattern.data(), .count = count, .threads = count, .stride = stride});
        target.invoke(op::wait);
      }
      CAPTURE(stride);
      CHECK(target.size() == (stride != 0 || tested().is_multi ? count : 1));
      target.maybe(op::validate);
      const std::vector<answer> samples =
          target.ask(run_of(op::find, first, 64, stride * static_cast<int>(count / 64)));
      CHECK(std::ranges::count(samples, 1, &answer::count) == 64);
    }
  }
}

}  // namespace
}  // namespace slabkit::conformance
