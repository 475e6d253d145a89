// Wing and Gong's search for a linearization, with Lowe's memory of the dead ends.
#include <algorithm>
#include <optional>
#include <set>
#include <stdexcept>
#include <unordered_set>
#include <utility>

#include <slabkit/tests/history/slot.hpp>

namespace slabkit::history {
namespace {

constexpr std::size_t most_dead_ends = 5'000'000;

/// The stored value, or `none`.
using state = std::uint64_t;
/// Stands for every value that no call saw, nor anything added to it.
constexpr state unseen = none - 1;

std::optional<state> apply(const slot_call& call, state before) {
  const bool present = before != none;
  if (call.found != presence::unknown && present != (call.found == presence::present)) return std::nullopt;
  if (call.seen != none && call.seen != before) return std::nullopt;
  switch (call.kind) {
    case point_kind::insert:
      return present ? before : call.value;
    case point_kind::assign:
      return call.value;
    case point_kind::add:
      return present && before != unseen ? before + call.value : before;
    case point_kind::erase:
      return none;
    default:
      return before;
  }
}

bool only_reads(const slot_call& call) {
  if (call.kind == point_kind::find) return true;
  if (call.kind == point_kind::insert) return call.found == presence::present;
  return call.kind != point_kind::assign && call.found == presence::absent;
}

bool may_repeat(const slot_call& call) { return call.within != nullptr && call.within->kind == range_kind::erase; }

bool interchangeable(const slot_call& a, const slot_call& b) {
  return a.kind == b.kind && a.found == b.found && a.seen == b.seen && !may_repeat(a) && !may_repeat(b) &&
         (a.kind == point_kind::erase || a.value == b.value);
}

/// Values that nobody saw need not be told apart, which makes their writers interchangeable. A value may have been seen
/// after any of the additions, which wrap around.
void forget_unseen_values(std::vector<slot_call>& calls) {
  std::set<std::uint64_t> seen;
  std::uint64_t most_added = 0;
  for (const slot_call& call : calls) {
    if (call.seen != none) seen.insert(call.seen);
    if (call.kind == point_kind::add) most_added += std::min(call.value, none - most_added);
  }
  for (slot_call& call : calls) {
    if (call.kind == point_kind::add) continue;
    auto nearest = seen.lower_bound(call.value);
    if (nearest == seen.end()) nearest = seen.begin();
    if (seen.empty() || *nearest - call.value > most_added) call.value = unseen;
  }
}

std::uint64_t mix(std::uint64_t z) {
  z = (z ^ (z >> 32)) * 0xd6e8feb86659fd93;
  z = (z ^ (z >> 32)) * 0xd6e8feb86659fd93;
  return z ^ (z >> 32);
}

class search {
 public:
  explicit search(std::vector<slot_call> calls) : calls_(std::move(calls)) {
    std::ranges::sort(calls_, {}, [](const slot_call& call) { return call.during.start; });
    forget_unseen_values(calls_);
  }

  bool run() { return explain({}, none); }

 private:
  /// The calls before `started` have been placed, except for `open`: those that may come next, by their ends.
  struct frontier {
    std::size_t started = 0;
    std::vector<const slot_call*> open;
  };

  void admit(frontier& at) const {
    while (at.started < calls_.size() &&
           (at.open.empty() || calls_[at.started].during.start < at.open[0]->during.end)) {
      const slot_call* const call = &calls_[at.started++];
      const auto by_end = [](const slot_call* each) { return each->during.end; };
      at.open.insert(std::ranges::upper_bound(at.open, call->during.end, {}, by_end), call);
    }
  }

  // A read that fits now can never do better by waiting.
  void place_reads(frontier& at, state now) const {
    do admit(at);
    while (std::erase_if(at.open, [&](const slot_call* call) { return only_reads(*call) && apply(*call, now); }) > 0);
  }

  bool is_new(const frontier& at, state now) {
    std::uint64_t hash = mix(mix(now) + at.started);
    for (const slot_call* call : at.open) hash = mix(hash + 1 + (call - calls_.data()));
    if (visited_.size() > most_dead_ends) throw std::length_error("too many updates of one key overlap to be checked");
    return visited_.insert(hash).second;
  }

  bool explain(frontier at, state now) {
    place_reads(at, now);
    if (at.open.empty()) return true;
    if (!is_new(at, now)) return false;
    for (auto next = at.open.begin(); next != at.open.end(); ++next) {
      const slot_call& call = **next;
      const std::optional<state> after = apply(call, now);
      const auto is_twin = [&](const slot_call* sooner) { return interchangeable(*sooner, call); };
      if (!after || std::any_of(at.open.begin(), next, is_twin)) continue;
      frontier rest = at;
      rest.open.erase(rest.open.begin() + (next - at.open.begin()));
      if (explain(std::move(rest), *after) || (may_repeat(call) && now != none && explain(at, none))) return true;
    }
    return false;
  }

  std::vector<slot_call> calls_;
  std::unordered_set<std::uint64_t> visited_;
};

}  // namespace

bool is_linearizable(std::vector<slot_call> calls) { return search(std::move(calls)).run(); }

}  // namespace slabkit::history
