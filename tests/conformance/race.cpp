#include <algorithm>
#include <string>

#include <slabkit/kernels/errors.cuh>
#include <slabkit/tests/conformance/race.hpp>

namespace slabkit::conformance {
namespace {

using history::point_kind;
using history::presence;
using history::range_kind;

constexpr std::size_t scan_limit = 12;
constexpr std::size_t warp_size = 32;
constexpr std::uint64_t threads_of_a_job = 1'000'000;

std::vector<history::pair> as_pairs(const std::vector<element>& items) {
  std::vector<history::pair> pairs;
  pairs.reserve(items.size());
  for (const auto& [key, value] : items) pairs.emplace_back(key, value);
  return pairs;
}

/// What a call on a range of keys vouches for.
history::range_call as_range(const call& made, const answer& result, history::span during) {
  const std::uint64_t key = made.key;
  const auto on = [&](range_kind kind, std::uint64_t low, std::uint64_t high) {
    history::range_call range{during, kind, low, high, as_pairs(result.given), result.count};
    if (kind == range_kind::read_all && result.count > result.given.size()) {  // It may have stopped within a key.
      range.high = result.given.back().key;
      std::erase_if(range.seen, [&](const history::pair& item) { return item.first == range.high; });
    }
    return range;
  };
  switch (made.what) {
    case op::erase:
      return on(range_kind::erase, key, key + 1);
    case op::erase_range:
      return on(range_kind::erase, key, made.high);
    case op::erase_from:
      return on(range_kind::erase, key, history::none);
    case op::pop_min:
      return on(range_kind::take_first, 0, history::none);
    case op::find:
      return on(range_kind::read_first, key, key + 1);
    case op::equal_range:
      return on(range_kind::read_all, key, key + 1);
    case op::lower_bound:
      return on(range_kind::read_first, key, history::none);
    case op::upper_bound:
      return on(range_kind::read_first, key + 1, history::none);
    case op::front:
      return on(range_kind::read_first, 0, history::none);
    case op::floor:
      return on(range_kind::read_last, 0, key + 1);
    case op::predecessor:
      return on(range_kind::read_last, 0, key);
    case op::back:
      return on(range_kind::read_last, 0, history::none);
    case op::count_range:
      return on(range_kind::count, key, made.high);
    case op::count_from:
      return on(range_kind::count, key, history::none);
    case op::range:
      return on(range_kind::read_all, key, made.high);
    case op::range_from:
      return on(range_kind::read_all, key, history::none);
    default:
      return on(range_kind::count, key, key + 1);
  }
}

/// `result` is null for an item of a bulk update.
history::point_call as_point(const call& made, const answer* result, history::span during) {
  history::point_call point{during, point_kind::find, presence::unknown, made.key, tested().is_set ? 0 : made.value};
  if (made.what == op::insert || made.what == op::find_or_insert) point.kind = point_kind::insert;
  if (made.what == op::insert_or_assign) point.kind = point_kind::assign;
  if (made.what == op::update) point.kind = point_kind::add;
  if (made.what == op::erase || made.what == op::erase_pair) point.kind = point_kind::erase;
  if (result == nullptr) return point;

  const bool present = made.what <= op::update ? result->status == status::present || result->status == status::assigned
                                               : result->count != 0;
  point.found = present ? presence::present : presence::absent;
  if (result->given.empty()) return point;
  if (present)
    point.seen = result->given[0].value;
  else
    expect(result->given[0].value == made.value, "find_or_insert inserted, but gave another value");
  return point;
}

void record(history::map_history& calls, const call& made, const answer* result, history::span during) {
  const bool names_a_key = made.what == op::erase || made.what == op::find || made.what == op::contains;
  if (made.what <= op::update || made.what == op::erase_pair || (names_a_key && !tested().is_multi)) {
    calls.points.push_back(as_point(made, result, during));
  } else if (made.what != op::contains || result->count == 0) {  // A multimap's yes does not say which pair it saw.
    calls.ranges.push_back(as_range(made, result == nullptr ? answer{} : *result, during));
  }
}

}  // namespace

race::race(structure& target, std::uint64_t seed, const race_shape& shape)
    : target_(&target), source_(seed, shape.keys) {
  const std::vector<std::vector<op>> mixes{{op::insert},
                                           {op::erase},
                                           {op::insert, op::erase},
                                           {op::insert, op::erase, op::find},
                                           {op::insert, op::erase, op::range, op::lower_bound, op::floor},
                                           {op::insert_or_assign, op::update, op::find, op::insert, op::erase},
                                           {op::insert, op::pop_min, op::erase_pair}};
  favourites_ = source_.pick(mixes);
  const std::uint64_t eighths_full = favourites_[0] == op::erase ? 8 : source_.chance.below(9);
  std::vector<call> resident;
  for (const id key : source_.keys()) {
    if (source_.chance.below(8) >= eighths_full) continue;
    resident.push_back(source_.next(op::insert, key));
    before_.push_back({key, tested().is_set ? 0 : resident.back().value});
  }
  if (source_.chance.one_in(2)) target.maybe(op::reserve, shape.keys);
  target.change(resident, {.how = source_.pick<way>({way::plain, way::plain, way::ref}), .threads = 1});

  for (std::size_t i = 0; i < shape.kernels; ++i) {
    jobs_.emplace_back(target, draw_script(shape),
                       manner{way::ref, shape.warps * warp_size, scan_limit, clock_.data()});
  }
  for (std::size_t i = 0; i < shape.bulk_calls; ++i) {
    const way how = source_.pick<way>({way::plain, way::async});
    jobs_.emplace_back(target, source_.batch(draw_op(how), 1 + source_.chance.below(shape.bulk_items)),
                       manner{how, 0, scan_limit, clock_.data()});
  }
}

op race::draw_op(way how) {
  const op favourite = source_.pick(favourites_);
  return tested().has(favourite, how) && !source_.chance.one_in(4) ? favourite : source_.pick(ops_of(how));
}

std::vector<call> race::draw_script(const race_shape& shape) {
  std::vector<call> calls(shape.rounds * shape.warps * warp_size);
  for (std::size_t warp = 0; warp < shape.warps; ++warp) {
    std::vector<std::size_t> lanes(1 + source_.chance.below(shape.most_lanes));
    for (std::size_t& lane : lanes) lane = source_.chance.below(warp_size);
    for (std::size_t round = 0; round < shape.rounds; ++round) {
      const op shared = draw_op(way::ref);
      const bool together = !source_.chance.one_in(4);
      for (const std::size_t lane : lanes) {
        calls[(((round * shape.warps) + warp) * warp_size) + lane] =
            source_.next(together ? shared : draw_op(way::ref));
      }
    }
  }
  return calls;
}

void race::run(const std::function<void(void*)>& beside) {
  device::concurrently(static_cast<int>(jobs_.size()) + 1, [&](std::size_t which, void* stream) {
    if (which < jobs_.size())
      jobs_[which].start(stream);
    else
      beside(stream);
  });
}

std::size_t race::check() {
  const std::size_t reported = items_refused([&] { target_->maybe(op::wait); });
  const std::vector<element> after = target_->contents();
  history::map_history calls{.is_multi = tested().is_multi, .before = as_pairs(before_), .after = as_pairs(after)};
  std::size_t size = before_.size();
  std::size_t refused = 0;
  for (std::uint64_t number = 0; const job& each : jobs_) {
    const std::vector<answer> results = each.answers();
    const std::vector<history::span> spans = each.spans(threads_of_a_job * number++);
    if (results.empty()) size += is_insertion(each.calls()[0].what) ? each.changed() : 0 - each.changed();
    for (std::size_t i = 0; i < spans.size(); ++i) {
      const call& made = each.calls()[i];
      const answer* const result = results.empty() ? nullptr : &results[i];
      if (made.what == op::nothing) continue;
      if (result != nullptr && result->status == status::out_of_memory) {
        ++refused;
        continue;
      }
      record(calls, made, result, spans[i]);
      if (result == nullptr || !is_update(made.what)) continue;
      size += is_insertion(made.what) ? std::size_t{result->status == status::inserted} : 0 - result->count;
    }
  }
  history::check_map(calls);
  expect(size == after.size(),
         "the calls' counts give a size of " + std::to_string(size) + ", but it holds " + std::to_string(after.size()));
  expect(refused == reported,
         std::to_string(refused) + " calls found the pool full, but wait reported " + std::to_string(reported));
  return refused;
}

void without_leaks(const device::pool& pool, const std::function<void(structure&)>& work) {
  {
    structure target(pool);
    work(target);
  }
  const std::size_t leaked = pool.bytes_in_use();
  expect(leaked == 0, std::to_string(leaked) + " bytes are still in use after the structure has gone");
}

std::size_t items_refused(const std::function<void()>& work) {
  try {
    work();
    return 0;
  } catch (const out_of_memory& full) {
    expect(full.count() != 0, std::string("no count in: ") + full.what());
    return full.count();
  }
}

}  // namespace slabkit::conformance
