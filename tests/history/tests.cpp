// The checkers against a search through every order, and on histories whose verdict is plain.
#include <algorithm>
#include <cstdint>
#include <deque>
#include <optional>
#include <random>
#include <vector>

#include <doctest/doctest.h>

#include <slabkit/tests/history/history.hpp>

namespace slabkit::history {
namespace {

using enum presence;

/// `step(state, call)` applies a call, and says whether it gives the recorded result.
template <class Call, class State>
bool some_order_explains(const std::vector<Call>& calls, const State& state, const auto& step) {
  for (std::size_t i = 0; i < calls.size(); ++i) {
    const auto must_precede = [&](const Call& other) { return other.during.end < calls[i].during.start; };
    State next = state;
    if (std::ranges::any_of(calls, must_precede) || !step(next, calls[i])) continue;
    std::vector<Call> rest = calls;
    rest.erase(rest.begin() + static_cast<std::ptrdiff_t>(i));
    if (some_order_explains(rest, next, step)) return true;
  }
  return calls.empty();
}

/// Overlapping spans, roughly in order. Starts are odd and ends even.
span random_span(std::mt19937& random, std::uint64_t index) {
  const std::uint64_t start = (2 * ((2 * index) + (random() % 4))) + 1;
  return {index, start, start + (2 * (random() % 5)) + 1};
}

bool accepts(const auto& check, const auto& calls) {
  try {
    check(calls);
    return true;
  } catch (const violation&) {
    return false;
  }
}

std::vector<transfer> random_transfers(std::mt19937& random) {
  std::vector<transfer> calls;
  std::vector<std::uint64_t> inside;
  for (std::uint64_t i = 0; i < 10; ++i) {
    transfer& call = calls.emplace_back(transfer{random_span(random, i), random() % 2 == 0});
    if (call.is_push) {
      call.value = inside.emplace_back(i);
    } else if (!inside.empty() && random() % 8 != 0) {
      std::ranges::shuffle(inside, random);
      call.value = inside.back();
      inside.pop_back();
    }
  }
  return calls;
}

TEST_CASE("the queue and stack checks agree with a search through every order") {
  for (const bool is_queue : {true, false}) {
    const auto step = [&](std::deque<std::uint64_t>& items, const transfer& call) {
      if (call.is_push) {
        is_queue ? items.push_front(call.value) : items.push_back(call.value);
        return true;
      }
      if (items.empty()) return call.value == none;
      const std::uint64_t popped = items.back();
      items.pop_back();
      return popped == call.value;
    };
    std::mt19937 random(1);
    int accepted = 0;
    for (int round = 0; round < 5000; ++round) {
      const std::vector<transfer> calls = random_transfers(random);
      const bool expected = some_order_explains(calls, std::deque<std::uint64_t>{}, step);
      REQUIRE(accepts(is_queue ? check_queue : check_stack, calls) == expected);
      accepted += expected ? 1 : 0;
    }
    CHECK(accepted > 500);
    CHECK(accepted < 4500);
  }
}

TEST_CASE("a value that is popped twice, too early or from nowhere is refused") {
  const transfer push{{0, 3, 4}, true, 7};
  for (const auto check : {check_queue, check_stack}) {
    CHECK_FALSE(accepts(check, std::vector<transfer>{push, {{1, 5, 8}, false, 7}, {{2, 6, 7}, false, 7}}));
    CHECK_FALSE(accepts(check, std::vector<transfer>{push, {{1, 1, 2}, false, 7}}));
    CHECK_FALSE(accepts(check, std::vector<transfer>{push, {{1, 5, 6}, false, 8}}));
  }
}

bool step_key(std::optional<std::uint64_t>& stored, const point_call& call) {
  const bool fits = (call.found == unknown || (call.found == present) == stored.has_value()) &&
                    (call.seen == none || call.seen == stored);
  if (call.kind == point_kind::assign || (call.kind == point_kind::insert && !stored)) stored = call.value;
  if (call.kind == point_kind::add && stored) *stored += call.value;
  if (call.kind == point_kind::erase) stored.reset();
  return fits;
}

TEST_CASE("the check of one key agrees with a search through every order") {
  std::mt19937 random(2);
  int accepted = 0;
  for (int round = 0; round < 5000; ++round) {
    map_history calls;
    std::optional<std::uint64_t> stored;
    for (std::uint64_t i = 0; i < 9; ++i) {
      point_call call{random_span(random, random() % 8 == 0 ? random() % 9 : i), point_kind(random() % 5)};
      call.value = 1 + (random() % 5);
      if (random() % 6 != 0) call.found = stored ? present : absent;
      if (call.found == present && random() % 2 == 0) call.seen = stored.value_or(none);
      step_key(stored, calls.points.emplace_back(call));
    }
    if (stored) calls.after = {{0, *stored}};
    std::vector<point_call> all = calls.points;
    all.push_back({{0, 101, 102}, point_kind::find, stored ? present : absent, 0, 0, stored.value_or(none)});
    const bool expected = some_order_explains(all, std::optional<std::uint64_t>{}, step_key);
    REQUIRE(accepts(check_map, calls) == expected);
    accepted += expected ? 1 : 0;
  }
  CHECK(accepted > 500);
  CHECK(accepted < 4500);
}

TEST_CASE("many overlapping writes that nobody saw are checked beside an addition") {
  const auto may_end_as = [](std::uint64_t last) {
    map_history calls{
        .before = {{0, 1}}, .points = {{{0, 1, 2}, point_kind::add, present, 0, 1}}, .after = {{0, last}}};
    for (std::uint64_t i = 1; i <= 40; ++i) calls.points.push_back({{i, 1, 2}, point_kind::assign, unknown, 0, 10 * i});
    return accepts(check_map, calls);
  };
  CHECK(may_end_as(10));
  CHECK(may_end_as(11));
  CHECK_FALSE(may_end_as(12));
  CHECK_FALSE(may_end_as(2));
}

TEST_CASE("a lost insert is reported with the calls on its key") {
  const map_history calls{.points = {{{4, 1, 2}, point_kind::insert, absent, 5, 50}}};
  CHECK_THROWS_WITH(check_map(calls),
                    "no order explains the calls on key 5\n"
                    "  [1, 2] thread 4: insert 50 found it absent\n"
                    "  at the end: scan [0, end) -> ..., so find found it absent");
}

TEST_CASE("a range call may miss or give only the keys that change while it runs") {
  // 10 and 40 stay, 20 goes, 30 comes, and 50 comes only afterwards.
  const auto allows = [](range_kind kind, std::vector<pair> seen, std::uint64_t count = 0, std::uint64_t low = 0) {
    return accepts(check_map, map_history{.before = {{10, 1}, {20, 2}, {40, 4}},
                                          .points = {{{1, 2, 3}, point_kind::erase, present, 20},
                                                     {{1, 4, 5}, point_kind::insert, absent, 30, 3},
                                                     {{1, 7, 8}, point_kind::insert, absent, 50, 5}},
                                          .ranges = {{{0, 1, 6}, kind, low, none, std::move(seen), count}},
                                          .after = {{10, 1}, {30, 3}, {40, 4}, {50, 5}}});
  };
  using enum range_kind;
  CHECK(allows(read_all, {{10, 1}, {40, 4}}));
  CHECK(allows(read_all, {{10, 1}, {20, 2}, {30, 3}, {40, 4}}));
  CHECK_FALSE(allows(read_all, {{10, 1}, {30, 3}}));
  CHECK_FALSE(allows(read_all, {{10, 1}, {40, 4}, {50, 5}}));
  CHECK_FALSE(allows(read_all, {{40, 4}, {10, 1}}));
  CHECK_FALSE(allows(read_all, {{10, 1}, {10, 1}, {40, 4}}));
  CHECK_FALSE(allows(read_all, {{10, 1}, {40, 9}}));
  CHECK(allows(read_first, {{40, 4}}, 0, 11));
  CHECK_FALSE(allows(read_first, {{10, 1}}, 0, 11));
  CHECK_FALSE(allows(read_first, {{20, 2}}));
  CHECK(allows(read_last, {{40, 4}}));
  CHECK_FALSE(allows(read_last, {{30, 3}}));
  CHECK_FALSE(allows(read_last, {}));
  CHECK_FALSE(allows(take_first, {{10, 1}}));
  CHECK_FALSE(allows(erase, {}));
  for (std::uint64_t number = 0; number < 6; ++number) CHECK(allows(count, {}, number) == (number >= 2 && number <= 4));
}

TEST_CASE("erasing a range may remove a key again after it comes back") {
  CHECK(accepts(check_map, map_history{.before = {{1, 1}},
                                       .points = {{{1, 2, 3}, point_kind::insert, absent, 1, 2}},
                                       .ranges = {{{0, 1, 4}, range_kind::erase}}}));
}

TEST_CASE("a multimap keeps every pair, and each thread's order") {
  const auto may_end_as = [](std::vector<pair> after) {
    return accepts(check_map, map_history{.is_multi = true,
                                          .points = {{{0, 1, 2}, point_kind::insert, absent, 7, 1},
                                                     {{0, 3, 4}, point_kind::insert, absent, 7, 2},
                                                     {{1, 5, 6}, point_kind::insert, absent, 7, 3}},
                                          .after = std::move(after)});
  };
  CHECK(may_end_as({{7, 3}, {7, 1}, {7, 2}}));
  CHECK_FALSE(may_end_as({{7, 2}, {7, 1}, {7, 3}}));
  CHECK_FALSE(may_end_as({{7, 1}, {7, 3}}));
  CHECK_FALSE(may_end_as({{7, 1}, {7, 2}, {7, 3}, {7, 4}}));
}

}  // namespace
}  // namespace slabkit::history
