// Splits a map's history into one for each slot: a key, or in a multimap a pair.
//
// A key that was not present throughout a scan was absent at some moment of it. So the scan guarantee says exactly
// that a scan acts as a separate `find` of each slot that it passed over, each at some moment of the scan.
#include <algorithm>
#include <array>
#include <map>
#include <sstream>
#include <string>

#include <slabkit/tests/history/history.hpp>
#include <slabkit/tests/history/slot.hpp>

namespace slabkit::history {
namespace {

constexpr span at_the_start{.thread = none, .start = 0, .end = 0};
constexpr span at_the_end{.thread = none, .start = none - 1, .end = none};
constexpr std::array point_names{"insert", "assign", "add", "erase", "find"};
constexpr std::array range_names{"scan", "first in", "last in", "pop first in", "count", "erase"};

std::ostream& operator<<(std::ostream& out, const span& during) {
  if (during.thread == none) return out << (during.start == 0 ? "at the start:" : "at the end:");
  return out << "[" << during.start << ", " << during.end << "] thread " << during.thread << ":";
}

std::ostream& operator<<(std::ostream& out, const range_call& call) {
  out << call.during << " " << range_names[static_cast<int>(call.kind)] << " [" << call.low << ", "
      << (call.high == none ? "end" : std::to_string(call.high)) << ") ->";
  if (call.kind == range_kind::count || call.kind == range_kind::erase) return out << " " << call.count;
  if (call.during.thread == none) return out << " ...";
  for (const auto& [key, value] : call.seen) out << " (" << key << ", " << value << ")";
  return out << (call.seen.empty() ? " nothing" : "");
}

std::ostream& operator<<(std::ostream& out, const slot_call& call) {
  if (call.within != nullptr)
    out << *call.within << ", so";
  else
    out << call.during;
  out << " " << point_names[static_cast<int>(call.kind)];
  if (call.kind != point_kind::find && call.kind != point_kind::erase) out << " " << call.value;
  if (call.found == presence::unknown) return out;
  if (call.seen != none) return out << " found " << call.seen;
  return out << (call.found == presence::present ? " found it present" : " found it absent");
}

template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  throw violation(text.str());
}

bool may_remove(const slot_call& call) { return call.kind == point_kind::erase && call.found != presence::absent; }
bool stores(const slot_call& call) { return call.kind == point_kind::insert || call.kind == point_kind::assign; }
bool may_create(const slot_call& call) { return stores(call) && call.found != presence::present; }

/// Whether nothing that `undoes` can have come between `since` and the end of `during`.
bool holds_since(const std::vector<slot_call>& calls, std::uint64_t since, span during, auto undoes) {
  return std::ranges::none_of(calls, [&](const slot_call& other) {
    return undoes(other) && other.during.end >= since && other.during.start < during.end;
  });
}

bool surely_present(const std::vector<slot_call>& calls, span during) {
  return std::ranges::any_of(calls, [&](const slot_call& call) {
    return stores(call) && call.during.end < during.start && holds_since(calls, call.during.start, during, may_remove);
  });
}

bool surely_absent(const std::vector<slot_call>& calls, span during) {
  return holds_since(calls, 0, during, may_create) || std::ranges::any_of(calls, [&](const slot_call& call) {
           return call.kind == point_kind::erase && call.during.end < during.start &&
                  holds_since(calls, call.during.start, during, may_create);
         });
}

class checker {
 public:
  explicit checker(const map_history& calls) : history_(calls), final_read_{.during = at_the_end, .seen = calls.after} {
    for (const auto& [key, value] : calls.before) {
      slot_of({key, value}).push_back({{at_the_start, point_kind::insert, presence::absent, key, value}});
    }
    for (const point_call& call : calls.points) slot_of({call.key, call.value}).push_back({call});
  }

  void run() {
    for (const range_call& call : history_.ranges) spread(call);
    spread(final_read_);
    for (const auto& [name, calls] : slots_) {
      if (!is_linearizable(calls)) report(name.first, calls);
    }
    for (const range_call& call : history_.ranges) {
      if (call.kind == range_kind::count) check_count(call);
    }
  }

 private:
  [[nodiscard]] pair name_of(const pair& item) const { return {item.first, history_.is_multi ? item.second : 0}; }
  std::vector<slot_call>& slot_of(const pair& item) { return slots_[name_of(item)]; }

  template <class Visit>
  void for_each_slot(std::uint64_t low, std::uint64_t high, Visit visit) {
    for (auto at = slots_.lower_bound({low, 0}); at != slots_.end() && at->first.first < high; ++at) visit(at->second);
  }

  void spread(const range_call& call) {
    if (call.kind == range_kind::count) return;
    const auto imply = [&](std::vector<slot_call>& slot, point_kind kind, presence found, std::uint64_t seen) {
      slot.push_back({{.during = call.during, .kind = kind, .found = found, .seen = seen}, &call});
    };
    const auto is_noted = [&](const std::vector<slot_call>& slot) {
      return !slot.empty() && slot.back().within == &call;
    };

    check_order(call);
    std::uint64_t low = call.low;
    std::uint64_t high = call.high;
    for (const pair& item : call.seen) {
      std::vector<slot_call>& slot = slot_of(item);
      if (is_noted(slot)) fail("a pair was given twice: ", call);
      imply(slot, call.kind == range_kind::take_first ? point_kind::erase : point_kind::find, presence::present,
            item.second);
      if (call.kind == range_kind::read_last)
        low = item.first + 1;
      else if (call.kind != range_kind::read_all)
        high = item.first;
    }
    for_each_slot(low, high, [&](std::vector<slot_call>& slot) {
      if (call.kind == range_kind::erase)
        imply(slot, point_kind::erase, presence::unknown, none);
      else if (!is_noted(slot))
        imply(slot, point_kind::find, presence::absent, none);
    });
  }

  void check_order(const range_call& call) {
    std::map<pair, std::uint64_t> latest_insert;  // By key and inserting thread.
    for (std::size_t i = 0; i < call.seen.size(); ++i) {
      const std::uint64_t key = call.seen[i].first;
      if (key < call.low || key >= call.high) fail("key ", key, " is outside the range: ", call);
      if (i > 0 && key < call.seen[i - 1].first) fail("keys are out of order: ", call);
      if (!history_.is_multi) continue;
      const std::vector<slot_call>& slot = slot_of(call.seen[i]);
      const auto insert = std::ranges::find_if(slot, stores);
      if (insert == slot.end()) continue;
      std::uint64_t& latest = latest_insert[{key, insert->during.thread}];
      if (insert->during.start < latest) fail("one thread's values of key ", key, " are out of order: ", call);
      latest = insert->during.start;
    }
  }

  void check_count(const range_call& call) {
    std::uint64_t least = 0;
    std::uint64_t most = 0;
    for_each_slot(call.low, call.high, [&](const std::vector<slot_call>& slot) {
      least += surely_present(slot, call.during) ? 1 : 0;
      most += surely_absent(slot, call.during) ? 0 : 1;
    });
    if (call.count < least || call.count > most) fail("a count is not between ", least, " and ", most, ": ", call);
  }

  // Reads that the fault does not need are dropped, to keep the report short.
  [[noreturn]] static void report(std::uint64_t key, std::vector<slot_call> calls) {
    std::ranges::sort(calls, {}, [](const slot_call& call) { return call.during.start; });
    constexpr std::size_t longest_to_shorten = 200;
    for (std::size_t i = calls.size(); i-- > 0 && calls.size() <= longest_to_shorten;) {
      if (calls[i].kind != point_kind::find) continue;
      std::vector<slot_call> fewer = calls;
      fewer.erase(fewer.begin() + static_cast<std::ptrdiff_t>(i));
      if (!is_linearizable(fewer)) calls = std::move(fewer);
    }
    std::ostringstream lines;
    for (const slot_call& call : calls) lines << "\n  " << call;
    fail("no order explains the calls on key ", key, lines.str());
  }

  const map_history& history_;
  range_call final_read_;
  std::map<pair, std::vector<slot_call>> slots_;
};

}  // namespace

void check_map(const map_history& calls) { checker(calls).run(); }

}  // namespace slabkit::history
