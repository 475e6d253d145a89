// Loads, stores and fences, and the life of the memory that they touch.
#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include <slabkit/kernels/simulated/machine.hpp>

namespace slabkit::simulator {
namespace {

constexpr int garbage = 0xa5;
constexpr std::size_t most_bytes_scrambled = 4 << 20;
constexpr std::size_t most_spare_mappings = 8;

machine& m = the_machine;

void require_aligned(const void* address, int bytes) {
  if (reinterpret_cast<std::uintptr_t>(address) % bytes == 0) return;
  m.record("MISALIGNED", address, 0);
  m.fail("a misaligned access");
}

memory_model::granule& touch(const void* address, int bytes, const void* code) {
  if (m.running != nullptr) m.step(code);
  require_aligned(address, bytes);
  memory_model::granule& place = m.memory.at(address);
  if (place.state == tenure::freed) {
    m.record("USE AFTER FREE", address, 0);
    m.fail("use of freed memory");
  }
  return place;
}

std::uint64_t apply(operation kind, std::uint64_t old, std::uint64_t value) {
  switch (kind) {
    case operation::add:
      return old + value;
    case operation::subtract:
      return old - value;
    case operation::bit_or:
      return old | value;
    case operation::bit_and:
      return old & value;
    case operation::max:
      return std::max(old, value);
    default:
      return value;
  }
}

constexpr std::array operation_names{"store",     "compare_exchange", "exchange",  "fetch_add",
                                     "fetch_sub", "fetch_or",         "fetch_and", "fetch_max"};

bool acquires(ordering strength) { return strength != ordering::relaxed && strength != ordering::release; }
bool releases(ordering strength) { return strength != ordering::relaxed && strength != ordering::acquire; }

void change_tenure(const void* block, std::size_t bytes, tenure next, const char* if_repeated) {
  m.memory.for_each_granule(block, bytes, [&](memory_model::granule& place) {
    if (place.state == next) m.fail(if_repeated);
    place = {.cached_since = never, .state = next};
  });
  std::memset(const_cast<void*>(block), garbage, bytes);
}

}  // namespace

std::uint64_t load(const void* address, int bytes, read kind) {
  memory_model::granule& place = touch(address, bytes, __builtin_return_address(0));
  if (m.running == nullptr) return memory_model::peek(address, bytes);
  view& sight = m.running->sight;
  const bool hint = kind == read::hint;
  if (hint) place.cached_since = std::min(place.cached_since, m.clock);
  const instant floor = hint ? std::max(sight.last_acquire, place.cached_since) : sight.visible;
  const auto [value, stale] = m.memory.load(place, address, bytes, sight, floor, m.clock, m.chance,
                                            hint ? m.odds.stale_hint : m.odds.stale_load);
  if (kind == read::acquiring) sight.acquire(m.clock);
  if (stale) ++m.paths[hint ? "simulator.stale_hint" : "simulator.stale_load"];
  if (hint)
    m.record(stale ? "STALE load_hint" : "load_hint", address, value);
  else
    m.record(stale ? "STALE load" : "load", address, value);
  return value;
}

std::uint64_t update(operation kind, void* address, int bytes, std::uint64_t value, std::uint64_t expected,
                     ordering strength) {
  memory_model::granule& place = touch(address, bytes, __builtin_return_address(0));
  const std::uint64_t old = memory_model::peek(address, bytes);
  const bool writes = kind != operation::compare_exchange || old == expected;
  if (m.running == nullptr) {
    if (writes) memory_model::poke(address, bytes, apply(kind, old, value));
    return old;
  }
  view& sight = m.running->sight;
  const bool reads = kind != operation::store;
  if (releases(strength)) sight.last_release = m.clock - 1;
  if (reads) m.memory.observe_newest(place, address, bytes, sight, m.clock);
  if (writes) m.memory.store(place, address, bytes, apply(kind, old, value), sight, m.clock, reads);
  if (acquires(strength)) sight.acquire(m.clock);

  const std::uint64_t current = memory_model::peek(address, bytes);
  if (current != old) {
    m.last_change = m.clock;
    m.fruitless_pauses = 0;
  }
  m.record(writes ? operation_names[std::to_underlying(kind)] : "failed compare_exchange", address, current);
  return old;
}

void fence(ordering strength) {
  if (m.running == nullptr) return;
  view& sight = m.running->sight;
  if (releases(strength)) sight.last_release = m.clock;
  if (acquires(strength)) sight.acquire(m.clock);
  if (strength == ordering::seq_cst) sight.visible = m.clock;
}

std::uint64_t first_word(const void* chunk_address, int words) {
  require_aligned(chunk_address, 16);
  return m.chance.roll() & (words - 1);
}

void note_allocated(const void* block, std::size_t bytes) {
  if (m.running != nullptr) m.running->code = __builtin_return_address(0);
  m.record("allocated", block, bytes);
  change_tenure(block, bytes, tenure::allocated, "a block was handed out twice");
}

void note_freed(const void* block, std::size_t bytes) {
  if (m.running != nullptr) m.running->code = __builtin_return_address(0);
  m.record("freed", block, bytes);
  change_tenure(block, bytes, tenure::freed, "a block was freed twice");
}

void* scramble(void* memory, std::size_t bytes) {
  m.memory.forget(memory, bytes);
  return std::memset(memory, garbage, std::min(bytes, most_bytes_scrambled));
}

struct address_space::mapping {
  explicit mapping(std::size_t max_bytes) : space(max_bytes), reserved(max_bytes) {}

  detail::host_address_space space;
  std::size_t reserved;
  std::size_t usable = 0;
};

namespace {
std::vector<std::unique_ptr<address_space::mapping>> spare_mappings;
}  // namespace

address_space::address_space(std::size_t max_bytes) {
  const auto spare = std::ranges::find(spare_mappings, max_bytes, &mapping::reserved);
  if (spare == spare_mappings.end()) {
    mapping_ = std::make_unique<mapping>(max_bytes);
  } else {
    mapping_ = std::move(*spare);
    spare_mappings.erase(spare);
  }
}

address_space::~address_space() {
  m.memory.forget(data(), committed_);
  if (mapping_->usable > most_bytes_scrambled) return;  // What it holds would leak into the next schedule.
  if (spare_mappings.size() == most_spare_mappings) spare_mappings.erase(spare_mappings.begin());
  spare_mappings.push_back(std::move(mapping_));
}

std::byte* address_space::data() const { return mapping_->space.data(); }

void address_space::commit(std::size_t bytes) {
  if (bytes <= committed_) return;
  if (bytes > mapping_->usable) {
    mapping_->space.commit(bytes);
    mapping_->usable = bytes;
  }
  scramble(data() + committed_, bytes - committed_);
  committed_ = bytes;
}

}  // namespace slabkit::simulator
