#include <algorithm>
#include <stdexcept>
#include <utility>

#include <slabkit/tests/conformance/driver.hpp>

namespace slabkit::conformance {
namespace {

constexpr std::byte unwritten{0xee};
constexpr std::array status_names{"inserted", "present", "assigned", "absent", "invalid_key", "out_of_memory"};

device::array<std::byte> encoded(const std::vector<call>& calls, id call::* field, const element_type& type) {
  std::vector<id> numbers(calls.size());
  std::ranges::transform(calls, numbers.begin(), field);
  std::vector<std::byte> bytes(numbers.size() * type.bytes);
  type.encode(numbers.data(), bytes.data(), numbers.size());
  return device::array(bytes);
}

std::vector<id> decoded(const device::array<std::byte>& array, const element_type& type) {
  const std::vector<std::byte> bytes = array.to_vector();
  std::vector<id> numbers(bytes.size() / type.bytes);
  type.decode(bytes.data(), numbers.data(), numbers.size());
  return numbers;
}

device::array<std::byte> blank(std::size_t bytes) { return device::array(std::vector(bytes, unwritten)); }

}  // namespace

void expect(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

std::ostream& operator<<(std::ostream& out, const element& item) {
  return out << "(" << item.key << ", " << item.value << ")";
}

std::ostream& operator<<(std::ostream& out, const call& made) {
  return out << op_names.at(static_cast<int>(made.what)) << "(key " << made.key << ", value " << made.value << ", high "
             << made.high << ")";
}

std::ostream& operator<<(std::ostream& out, const answer& result) {
  out << "{" << status_names.at(static_cast<int>(result.status)) << ", count " << result.count;
  for (const element& item : result.given) out << ", " << item;
  return out << "}";
}

std::vector<op> ops_of(way how) {
  std::vector<op> found;
  for (int what = 0; op(what) < op::size; ++what) {
    if (tested().has(op(what), how)) found.push_back(op(what));
  }
  return found;
}

std::vector<call> run_of(op what, id first, std::size_t count, int stride) {
  std::vector<call> calls(count);
  for (id key = first; call& each : calls) {
    each = {what, key, key};
    key += stride;
  }
  return calls;
}

structure::structure(void* pool) : owner_(tested().create(pool, torn_keys_.data()), tested().destroy) {}
structure::structure() : structure(nullptr) {}
structure::structure(const device::pool& pool) : structure(pool.get()) {}

std::uint64_t structure::invoke(op what, const arguments& with, way how) {
  const subject::entry entry = tested().find(what, how);
  if (entry == nullptr)
    throw std::logic_error(std::string("the structure lacks ") + op_names.at(static_cast<int>(what)));
  return entry(owner_.get(), with);
}

void structure::run(const script& calls, void* stream) {
  if (calls.count != 0) tested().run(owner_.get(), calls, stream);
}

void structure::maybe(op what, std::size_t amount) {
  if (tested().has(what)) invoke(what, {.limit = amount});
}

std::vector<answer> structure::ask(const std::vector<call>& calls, const manner& with) {
  job work(*this, calls, with);
  work.start();
  device::wait();
  return work.answers();
}

std::uint64_t structure::change(const std::vector<call>& calls, const manner& with) {
  job work(*this, calls, with);
  work.start();
  device::wait();
  return work.changed();
}

void structure::remember_keys(const std::vector<call>& calls) {
  if (tested().has(op::copy_to)) return;
  for (const call& each : calls) {
    if (is_insertion(each.what) && each.key < ids) remembered_.insert(each.key);
  }
}

std::vector<element> structure::contents() {
  maybe(op::validate);
  std::vector<element> all(size());
  if (tested().has(op::copy_to)) {
    const auto keys = blank((all.size() + 1) * tested().key.bytes);
    const auto values = blank(all.size() * tested().value.bytes);
    invoke(op::copy_to, {.keys_out = keys.data(), .values_out = values.data()});
    expect(keys.to_vector().back() == unwritten, "copy_to wrote more than size() keys");
    std::ranges::transform(decoded(keys, tested().key), decoded(values, tested().value), all.begin(),
                           [](id key, id value) { return element{key, value}; });
    if (!tested().is_ordered) std::ranges::sort(all);
  } else {
    std::vector<call> finds;
    for (const id key : remembered_) finds.push_back({op::find, key});
    const std::size_t reported = std::exchange(all, {}).size();
    for (const answer& each : ask(finds)) all.append_range(each.given);
    expect(all.size() == reported, "size() is not the number of keys that can be found");
  }
  expect(std::ranges::is_sorted(all, {}, &element::key), "copy_to is out of order");
  expect(torn_keys_.to_vector()[0] == 0, "the comparator was given a half-written key");
  return all;
}

job::job(structure& target, std::vector<call> calls, const manner& with)
    : target_(&target), calls_(std::move(calls)), manner_(with), what_(calls_.empty() ? op::nothing : calls_[0].what) {
  target.remember_keys(calls_);
  if (manner_.threads == 0) manner_.threads = calls_.size();
  if (manner_.how == way::ref) {
    script_ = device::array(calls_);
    outcomes_ = device::array(std::vector<outcome>(calls_.size()));
    given_ = device::array(std::vector<element>(calls_.size() * manner_.limit));
  } else {
    prepare_bulk();
  }
}

void job::prepare_bulk() {
  const std::size_t count = calls_.size();
  keys_ = encoded(calls_, &call::key, tested().key);
  counts_ = device::array(std::vector<std::uint64_t>(is_update(what_) ? 1 : count, history::none));
  if (manner_.clock != nullptr) times_ = device::array(std::vector<std::uint64_t>(2));
  if (is_update(what_)) {
    values_ = encoded(calls_, &call::value, tested().value);
  } else {
    const std::size_t slots = what_ == op::range ? count * manner_.limit : count;
    highs_ = encoded(calls_, &call::high, tested().key);
    keys_out_ = blank(slots * tested().key.bytes);
    values_out_ = blank(slots * tested().value.bytes);
    found_ = blank(count);
  }
}

void job::start(void* stream) {
  if (calls_.empty()) return;
  if (manner_.how == way::ref) {
    return target_->run({script_.data(), calls_.size(), manner_.threads, outcomes_.data(), 0, given_.data(),
                         manner_.limit, manner_.clock, manner_.block},
                        stream);
  }
  groups_.clear();
  if (manner_.clock != nullptr) device::read_clock(manner_.clock, times_.data(), stream);
  returned_ = target_->invoke(
      what_,
      {keys_.data(), std::ssize(calls_), values_.data(), highs_.data(), calls_[0], manner_.limit, keys_out_.data(),
       values_out_.data(), reinterpret_cast<bool*>(found_.data()), counts_.data(), &groups_, &end_, stream},
      manner_.how);
  if (manner_.clock != nullptr) device::read_clock(manner_.clock, times_.data() + 1, stream);
}

std::vector<answer> job::answers() const {
  if (manner_.how == way::ref) return ref_answers();
  return is_update(what_) ? std::vector<answer>{} : bulk_answers();
}

std::vector<answer> job::ref_answers() const {
  const std::vector<element> given = given_.to_vector();
  std::vector<answer> results;
  results.reserve(calls_.size());
  for (const outcome& each : outcomes_.to_vector()) {
    const element* const first = given.data() + (results.size() * manner_.limit);
    results.push_back({each.status, each.count, {first, first + each.given}});
  }
  return results;
}

std::vector<answer> job::bulk_answers() const {
  const std::vector<id> keys = decoded(keys_out_, tested().key);
  const std::vector<id> values = decoded(values_out_, tested().value);
  const std::vector<std::byte> found = found_.to_vector();
  const std::vector<std::uint64_t> counts = counts_.to_vector();
  std::vector<answer> results(calls_.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    const id key = calls_[i].key == negative_zero_id ? middle_id : calls_[i].key;
    auto& [status, count, given] = results[i];
    switch (what_) {
      case op::count:
      case op::count_range:
      case op::count_from:
        count = counts[i];
        break;
      case op::range:
        count = counts[i];
        for (std::size_t j = i * manner_.limit; given.size() < std::min(count, manner_.limit); ++j) {
          given.push_back({keys[j], values[j]});
        }
        break;
      case op::equal_range:
        count = groups_.at(i).size();
        for (const id value : groups_[i]) given.push_back({key, value});
        given.resize(std::min(count, manner_.limit));
        break;
      case op::front:
      case op::back:
        count = returned_;
        given.assign(count, end_);
        break;
      default:
        count = std::to_integer<int>(found[i]);
        if (count == 1 && what_ != op::contains) given.push_back({what_ == op::find ? key : keys[i], values[i]});
    }
  }
  return results;
}

std::uint64_t job::changed() const {
  if (calls_.empty()) return 0;
  if (manner_.how != way::ref) return manner_.how == way::plain ? returned_ : counts_.to_vector()[0];
  std::uint64_t total = 0;
  for (std::size_t i = 0; const outcome& each : outcomes_.to_vector()) {
    total += is_insertion(calls_[i++].what) ? std::uint64_t{each.status == status::inserted} : each.count;
  }
  return total;
}

std::vector<history::span> job::spans(std::uint64_t first_thread) const {
  if (manner_.how != way::ref) {
    const std::vector<std::uint64_t> times = times_.to_vector();
    return std::vector(calls_.size(), history::span{first_thread, times[0], times[1]});
  }
  std::vector<history::span> all;
  for (const outcome& each : outcomes_.to_vector()) {
    all.push_back({first_thread + (all.size() % manner_.threads), each.start, each.end});
  }
  return all;
}

}  // namespace slabkit::conformance
