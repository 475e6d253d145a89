// Linearizability of queues and stacks whose values are distinct, without a search.
//
// A value is surely inside from the end of its push to the start of its pop. The queue's conditions are those of
// Henzinger, Sezgin and Vafeiadis. The stack's follows Abdulla and others: some value must be able to lie at the bottom
// for the whole of each stretch in which the stack is surely not empty.
#include <algorithm>
#include <map>
#include <span>
#include <sstream>
#include <string>

#include <slabkit/tests/history/history.hpp>

namespace slabkit::history {
namespace {

constexpr span at_the_end{.thread = none, .start = none - 1, .end = none};
constexpr std::size_t most_values_shown = 24;

struct stay {
  std::uint64_t value;
  span push;
  span pop = at_the_end;
};

[[noreturn]] void fail(const std::string& cause, std::span<const stay> stays) {
  std::ostringstream text;
  text << cause;
  for (const stay& each : stays.first(std::min(stays.size(), most_values_shown))) {
    text << "\n  " << each.value << ": pushed by thread " << each.push.thread << " in [" << each.push.start << ", "
         << each.push.end << "], ";
    if (each.pop.end == none)
      text << "never popped";
    else
      text << "popped by thread " << each.pop.thread << " in [" << each.pop.start << ", " << each.pop.end << "]";
  }
  throw violation(text.str());
}

/// In order of the ends of their pushes.
std::vector<stay> pair_up(const std::vector<transfer>& calls) {
  std::map<std::uint64_t, stay> by_value;
  for (const transfer& call : calls) {
    if (call.is_push && !by_value.emplace(call.value, stay{call.value, call.during}).second) {
      throw std::invalid_argument("a history pushes " + std::to_string(call.value) + " twice");
    }
  }
  for (const transfer& call : calls) {
    if (call.is_push || call.value == none) continue;
    const auto found = by_value.find(call.value);
    if (found == by_value.end()) fail(std::to_string(call.value) + " was popped but never pushed", {});
    stay& popped = found->second;
    if (popped.pop.end != none) fail("a value was popped twice", {&popped, 1});
    popped.pop = call.during;
    if (popped.pop.end < popped.push.start) fail("a value was popped before it was pushed", {&popped, 1});
  }
  std::vector<stay> stays;
  stays.reserve(by_value.size());
  for (const auto& [value, each] : by_value) stays.push_back(each);
  std::ranges::sort(stays, {}, [](const stay& each) { return each.push.end; });
  return stays;
}

/// Values of which at least one is surely inside at every time from `from` to `to`.
struct stretch {
  std::uint64_t from;
  std::uint64_t to;
  std::vector<stay> stays;
};

std::vector<stretch> stretches_of(const std::vector<stay>& stays) {
  std::vector<stretch> found;
  for (const stay& each : stays) {
    if (each.pop.start < each.push.end) continue;
    if (found.empty() || found.back().to < each.push.end) found.push_back({each.push.end, 0, {}});
    found.back().to = std::max(found.back().to, each.pop.start);
    found.back().stays.push_back(each);
  }
  return found;
}

void check_empty_pops(const std::vector<transfer>& calls, const std::vector<stretch>& occupied) {
  for (const transfer& call : calls) {
    if (call.is_push || call.value != none) continue;
    const auto around = std::ranges::upper_bound(occupied, call.during.end, {}, &stretch::to);
    if (around == occupied.end() || around->from > call.during.start) continue;
    std::vector<stay> witnesses = around->stays;
    std::erase_if(witnesses, [&](const stay& each) { return each.pop.start < call.during.start; });
    fail("thread " + std::to_string(call.during.thread) + " found it empty in [" + std::to_string(call.during.start) +
             ", " + std::to_string(call.during.end) + "], when it never was",
         witnesses);
  }
}

}  // namespace

void check_queue(const std::vector<transfer>& calls) {
  const std::vector<stay> stays = pair_up(calls);
  check_empty_pops(calls, stretches_of(stays));

  std::vector<stay> by_start = stays;
  std::ranges::sort(by_start, {}, [](const stay& each) { return each.push.start; });
  const stay* slowest = nullptr;  // Of the values surely pushed earlier, the last to be popped.
  auto earlier = stays.begin();
  for (const stay& later : by_start) {
    for (; earlier != stays.end() && earlier->push.end < later.push.start; ++earlier) {
      if (slowest == nullptr || earlier->pop.start > slowest->pop.start) slowest = &*earlier;
    }
    if (slowest != nullptr && later.pop.end < slowest->pop.start) {
      fail("a value overtook an earlier one", std::vector{*slowest, later});
    }
  }
}

void check_stack(const std::vector<transfer>& calls) {
  std::vector<stretch> unexplained = stretches_of(pair_up(calls));
  check_empty_pops(calls, unexplained);
  while (!unexplained.empty()) {
    stretch next = std::move(unexplained.back());
    unexplained.pop_back();
    const auto can_be_bottom = [&](const stay& each) { return each.push.start < next.from && each.pop.end > next.to; };
    if (std::erase_if(next.stays, can_be_bottom) == 0) fail("none of these was first in and last out", next.stays);
    for (stretch& inner : stretches_of(next.stays)) unexplained.push_back(std::move(inner));
  }
}

}  // namespace slabkit::history
