#include <algorithm>
#include <iterator>
#include <set>
#include <sstream>
#include <stdexcept>

#include <slabkit/tests/conformance/oracle.hpp>

namespace slabkit::conformance {
namespace {

constexpr std::array way_names{"the bulk ", "the _async ", "the ref's "};
constexpr id most_added = 3;

id canonical(id key) { return key == negative_zero_id ? middle_id : key; }

template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  throw std::runtime_error(text.str());
}

}  // namespace

answer oracle::store(const call& made) {
  if (made.key == nan_id) return {status::invalid_key};
  auto found = tested().is_multi ? items_.end() : items_.find(made.key);
  answer result{status::present};
  if (found == items_.end()) {
    if (made.what == op::update) return {status::absent};
    found = items_.emplace(made.key, tested().is_set ? 0 : made.value);
    result.status = status::inserted;
  } else if (made.what == op::update || made.what == op::insert_or_assign) {
    found->second = made.value + (made.what == op::update ? found->second : 0);
    result.status = status::assigned;
  }
  if (made.what == op::find_or_insert) return {result.status, 1, {{found->first, found->second}}};
  return result;
}

/// The elements that a call gives, counts or erases.
std::pair<oracle::iterator, oracle::iterator> oracle::span_of(const call& made) {
  const auto end = items_.end();
  const auto one_from = [&](iterator at) { return std::pair{at, at == end ? at : std::next(at)}; };
  const auto one_before = [&](iterator at) { return std::pair{at == items_.begin() ? at : std::prev(at), at}; };
  if (made.what == op::front || made.what == op::pop_min) return one_from(items_.begin());
  if (made.what == op::back) return one_before(end);
  if (made.key == nan_id) return {end, end};

  const auto [lower, upper] = items_.equal_range(made.key);
  switch (made.what) {
    case op::find:
    case op::contains:
      return one_from(lower == upper ? end : lower);
    case op::erase_pair: {
      const auto match = std::find_if(lower, upper, [&](const auto& item) { return item.second == made.value; });
      return one_from(match == upper ? end : match);
    }
    case op::lower_bound:
      return one_from(lower);
    case op::upper_bound:
      return one_from(upper);
    case op::floor:
      return one_before(upper);
    case op::predecessor:
      return one_before(lower);
    case op::erase_from:
    case op::count_from:
    case op::range_from:
      return {lower, end};
    case op::erase_range:
    case op::count_range:
    case op::range:
      return {lower, made.high == nan_id || made.high < made.key ? lower : items_.lower_bound(made.high)};
    default:
      return {lower, upper};
  }
}

answer oracle::apply(call made, std::size_t limit) {
  made.key = canonical(made.key);
  made.high = canonical(made.high);
  if (made.what == op::nothing) return {};
  if (made.what <= op::update) return store(made);

  const auto [first, last] = span_of(made);
  const bool stops_early = made.what == op::range || made.what == op::range_from;
  const bool only_counts = (is_update(made.what) && made.what != op::pop_min) || made.what == op::contains ||
                           made.what == op::count || made.what == op::count_range || made.what == op::count_from;
  answer result;
  for (auto at = first; at != last && !(stops_early && result.count > limit); ++at) {
    if (result.count++ < limit && !only_counts) result.given.push_back({at->first, at->second});
  }
  if (is_update(made.what)) items_.erase(first, last);
  return result;
}

std::vector<element> oracle::contents() const {
  std::vector<element> all;
  all.reserve(items_.size());
  for (const auto& [key, value] : items_) all.push_back({key, value});
  return all;
}

/// A map may keep any one of a batch's values for a new key. This puts in the one that it kept.
void oracle::adopt_choices(structure& target, const std::vector<call>& calls) {
  std::vector<call> finds = calls;
  for (call& each : finds) each.what = op::find;
  const std::vector<answer> kept = target.ask(finds);
  for (std::size_t i = 0; i < calls.size(); ++i) {
    if (kept[i].count == 1 && kept[i].given[0].value == calls[i].value) apply(calls[i], 0);
  }
}

void oracle::compare(structure& target, const std::vector<call>& calls, const manner& with) {
  job work(target, calls, with);
  work.start();
  device::wait();
  const std::vector<answer> actual = work.answers();
  const char* const way_name = way_names.at(static_cast<int>(with.how));
  const bool is_bulk_update = with.how != way::ref && is_update(calls.at(0).what);
  const std::size_t size_before = items_.size();
  if (is_bulk_update && calls[0].what == op::insert && !tested().is_multi) adopt_choices(target, calls);

  for (std::size_t i = 0; i < calls.size(); ++i) {
    const answer expected = apply(calls[i], with.limit);
    if (!is_bulk_update && actual[i] != expected) {
      fail(way_name, calls[i], ", call ", i, " of ", calls.size(), ", gave ", actual[i], " and not ", expected);
    }
  }
  const std::size_t changed = std::max(items_.size(), size_before) - std::min(items_.size(), size_before);
  if (is_bulk_update && work.changed() != changed) {
    fail(way_name, calls[0], ", first of ", calls.size(), ", counted ", work.changed(), " and not ", changed);
  }
}

void oracle::compare_contents(structure& target) const {
  const std::vector<element> actual = target.contents();
  const std::vector<element> expected = contents();
  const auto [ours, theirs] = std::ranges::mismatch(actual, expected);
  if (ours != actual.end() && theirs != expected.end()) fail("it holds ", *ours, " in place of ", *theirs);
  if (ours != actual.end()) fail("it also holds ", *ours);
  if (theirs != expected.end()) fail("it lacks ", *theirs);
}

call_source::call_source(std::uint64_t seed, std::size_t keys) : chance(seed) {
  std::set<id> chosen;
  const std::vector<id> anchors{0, middle_id - 2, ids - 4};
  while (chosen.size() < keys) {
    const id first = chance.one_in(4) ? pick(anchors) : chance.below(ids);
    const std::size_t run = chance.one_in(2) ? 1 : 1 + chance.below(keys / 2);
    for (id key = first; key < ids && key < first + run && chosen.size() < keys; ++key) chosen.insert(key);
  }
  keys_.assign_range(chosen);
}

call call_source::next(op what) { return next(what, pick(keys_)); }

call call_source::next(op what, id key) {
  if (what == op::erase_pair && !inserted_.empty()) {
    const call earlier = pick(inserted_);
    return {what, earlier.key, earlier.value};
  }
  if (what == op::update) return {what, key, static_cast<id>(1 + chance.below(most_added))};
  if (is_insertion(what)) {
    // An odd step visits every value once, far enough below the highest for `update` to add to it.
    const auto value = static_cast<id>((inserted_.size() * 1'000'003 % (ids / 2)) + (ids / 4));
    return inserted_.emplace_back(call{what, key, value});
  }
  // Ranges are mostly short, and now and then empty or backwards.
  const std::size_t place = std::ranges::lower_bound(keys_, key) - keys_.begin();
  const std::size_t reach = chance.below(chance.one_in(8) && !is_update(what) ? 500 : 8);
  const id high = !is_update(what) || reach != 0 ? keys_[std::min(place + reach, keys_.size() - 1)] : key / 2;
  const id beside = is_update(what) || !chance.one_in(4) ? key : (key + 1) % ids;
  return {what, beside, 0, high};
}

std::vector<call> call_source::batch(op what, std::size_t count) {
  const bool is_single = what == op::erase_range || what == op::erase_from || what == op::front || what == op::back;
  std::vector<call> calls(is_single ? 1 : count);
  for (call& each : calls) each = next(what);
  return calls;
}

}  // namespace slabkit::conformance
