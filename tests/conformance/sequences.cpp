// One call after another, against the standard library.
#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <vector>

#include <slabkit/structures/core/keys.cuh>
#include <slabkit/tests/conformance/suite.hpp>

namespace slabkit::conformance {
namespace {

constexpr std::size_t range_limit = 5;

/// Asks every query, by every way, about each of the keys.
void compare_queries(oracle& model, structure& target, const std::vector<id>& keys) {
  for (const way how : {way::plain, way::async, way::ref}) {
    for (const op what : ops_of(how)) {
      if (is_update(what)) continue;
      std::vector<call> calls;
      for (std::size_t i = 0; i < keys.size(); ++i) calls.push_back({what, keys[i], 0, keys[(i + 3) % keys.size()]});
      if (what == op::front || what == op::back) calls.resize(1);
      model.compare(target, calls, {.how = how, .limit = range_limit});
    }
  }
}

/// Counting to the end of the structure takes time in proportion to its size.
std::size_t affordable(op what, std::size_t count) {
  return what == op::count_from ? std::min<std::size_t>(count, 9) : count;
}

TEST_CASE("seeded bulk calls agree with the standard library") {
  for (const std::size_t keys : {std::size_t{40}, elements(3000, 600, 150), elements(100'000, 5000, 0)}) {
    if (keys == 0) continue;
    CAPTURE(keys);
    call_source source(keys, keys);
    structure target;
    oracle model;
    for (int round = 0; round < (keys < 5000 ? 3 : 1); ++round) {
      for (const way how : {way::plain, way::async}) {
        for (const op what : ops_of(how)) {
          // Sizes cover every power of two, and inserts outweigh erases.
          const std::size_t size = 1 + source.chance.below(keys >> source.chance.below(is_insertion(what) ? 2 : 8));
          if (how == way::async && is_insertion(what)) target.maybe(op::reserve, target.size() + size);
          model.compare(target, source.batch(what, affordable(what, size)), {.how = how, .limit = range_limit});
          if (!is_update(what)) continue;
          model.compare_contents(target);
          if (what == op::erase_from) model.compare(target, source.batch(op::insert, keys / 2));
        }
      }
    }
    CHECK_NOTHROW(target.maybe(op::wait));
  }
}

TEST_CASE("one thread's seeded ref calls agree with the standard library") {
  if (lacks_a_ref()) return;
  const std::vector<op> all = ops_of(way::ref);
  call_source source(1, 150);
  structure target;
  oracle model;
  for (const op mostly : {op::insert, op::find, op::erase, op::insert, op::erase}) {
    std::vector<call> calls(device::scaled(1000, 2000, 1000));
    for (call& each : calls) each = source.next(source.chance.one_in(2) ? mostly : source.pick(all));
    model.compare(target, calls, {.how = way::ref, .threads = 1, .limit = range_limit});
    model.compare_contents(target);
  }
  CHECK_NOTHROW(target.maybe(op::wait));
}

TEST_CASE("many threads' ref calls on different keys agree with the standard library, from any branch") {
  if (lacks_a_ref()) return;
  std::vector<op> on_one_key = ops_of(way::ref);
  std::erase_if(on_one_key, [](op what) { return what > op::equal_range || (what > op::erase && what < op::find); });
  on_one_key.push_back(op::nothing);
  call_source source(2, elements(20'000, 2000, 100));
  structure target;
  oracle model;
  for (const bool diverge : {false, true, true}) {
    for (const op shared : on_one_key) {
      std::vector<call> calls;
      for (const id key : source.keys()) {
        calls.push_back(source.next(diverge ? source.pick(on_one_key) : shared, key));
        calls.back().key = key;
        if (source.chance.one_in(4)) calls.back().what = op::nothing;
      }
      model.compare(target, calls, {.how = way::ref, .limit = range_limit});
    }
    model.compare_contents(target);
  }
  CHECK_NOTHROW(compare_queries(model, target, {source.keys().begin(), source.keys().begin() + 100}));
}

TEST_CASE("the lowest, the highest, 0, -1, 1 and 2^32 + 1 are keys and values like any other") {
  const std::vector<id> extremes{0, 1, 3, middle_id - 1, middle_id, middle_id + 1, middle_id + 3, ids - 2, ids - 1};
  for (const way how : ways_of(op::insert)) {
    structure target;
    oracle model;
    target.maybe(op::reserve, extremes.size());
    compare_queries(model, target, extremes);
    std::vector<call> calls;
    for (const id key : extremes) calls.push_back({op::insert, key, extremes[extremes.size() - 1 - calls.size()]});
    model.compare(target, calls, {.how = how});
    compare_queries(model, target, extremes);
    model.compare(target, on_keys(op::erase, {0, middle_id, ids - 1}), {.how = how});
    compare_queries(model, target, extremes);
    CHECK_NOTHROW(model.compare_contents(target));
  }
}

TEST_CASE("the two zeros are one key, and NaN is refused and never found") {
  if (skipped_unless(tested().has_nan, "does not have floating-point keys here")) return;
  for (const way how : ways_of(op::insert)) {
    structure target;
    oracle model;
    target.maybe(op::reserve, 8);
    const auto insert_and_wait = [&] {
      target.change(on_keys(op::insert, {7, nan_id, 9, nan_id}), {.how = how});
      if (how != way::plain) target.invoke(op::wait);
    };
    CHECK_THROWS_WITH_AS(insert_and_wait(), doctest::Contains("2 keys"), invalid_key);
    CHECK_NOTHROW(target.maybe(op::wait));
    for (const call& each : on_keys(op::insert, {7, 9})) model.apply(each, 0);

    model.compare(target, {{op::insert, negative_zero_id, 1}}, {.how = how});
    model.compare(target, {{op::insert, middle_id, 2}}, {.how = how});
    compare_queries(model, target, {7, negative_zero_id, nan_id, middle_id, 9, ids - 1, 0});
    model.compare(target, on_keys(op::erase, {nan_id, middle_id}), {.how = how});
    model.compare_contents(target);
  }
}

TEST_CASE("of a batch's equal keys, insert keeps one, insert_or_assign the last, and a multimap all in order") {
  for (const op what : {op::insert, op::insert_or_assign}) {
    if (!tested().has(what)) continue;
    call_source source(3, 7);
    structure target;
    oracle model;
    model.compare(target, source.batch(what, elements(50'000, 2000, 100)));
    CHECK_NOTHROW(model.compare_contents(target));
  }
}

TEST_CASE("an empty batch does nothing, and a backward one is refused") {
  structure target;
  target.change(run_of(op::insert, 0, 3));
  const device::array<std::uint64_t> total({99});
  std::vector<std::vector<id>> groups;
  for (const way how : {way::plain, way::async}) {
    for (const op what : ops_of(how)) {
      if (what == op::erase_from || what == op::front || what == op::back) continue;
      CHECK(target.invoke(what, {.counts = total.data(), .groups = &groups}, how) == 0);
    }
  }
  CHECK(total.to_vector()[0] == (tested().has(op::insert, way::async) ? 0 : 99));

  const device::array keys(std::vector<std::byte>(64));
  const arguments backward{.keys = keys.data() + 32, .count = -1, .values = keys.data()};
  CHECK_THROWS_AS(target.invoke(op::insert, backward), std::invalid_argument);
  CHECK(target.contents() == std::vector{stored(0), stored(1), stored(2)});
}

TEST_CASE("a range with a limit of zero only says whether there is anything") {
  if (lacks(op::range)) return;
  structure target;
  target.change(run_of(op::insert, 10, 3));
  CHECK(target.ask({{op::range, 0, 0, 10}, {op::range, 0, 0, 13}}, {.limit = 0}) ==
        std::vector<answer>{{}, {.count = 1}});
}

TEST_CASE("a structure and its refs survive a move of the owner, and clear") {
  structure target;
  oracle model;
  const way how = ways_of(op::insert).back() == way::ref ? way::ref : way::plain;
  model.compare(target, run_of(op::insert, 0, 100));
  target.invoke(op::move);
  model.compare(target, run_of(op::insert, 50, 100), {.how = how});
  model.compare_contents(target);
  if (lacks(op::clear)) return;
  target.invoke(op::clear);
  CHECK(target.contents().empty());
  model = {};
  model.compare(target, run_of(op::insert, 75, 100), {.how = how});
  compare_queries(model, target, {0, 74, 75, 149, 175});
  model.compare_contents(target);
}

}  // namespace
}  // namespace slabkit::conformance
