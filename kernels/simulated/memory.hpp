// The memory model: which of a word's past values a lane may still see, and which blocks it may touch.
//
// Memory itself always holds the newest value. Every write of the running kernels is also logged, and a load may step
// back through that log until it meets a write that the lane must see:
//  - one from before the lane's `visible` time, or for a hint from before its last acquire;
//  - one that its warp has made or seen already.
// A release stamps the lane's later writes with the time, and an acquire raises `visible` to the latest stamp that the
// lane has read. So a release publishes all that came before it, from any lane. That is stronger than PTX: the model
// can miss a fault, but shows nothing that PTX forbids.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <memory>
#include <unordered_map>
#include <vector>

#include <slabkit/kernels/simulated/dice.hpp>

namespace slabkit::simulator {

using instant = std::uint64_t;
inline constexpr instant never = std::numeric_limits<instant>::max();

/// What one lane knows.
struct view {
  instant visible = 0;
  instant last_acquire = 0;
  instant last_release = 0;
  instant latest_stamp_read = 0;
  std::uint64_t warp_bit = 0;

  void acquire(instant now) {
    visible = std::max(visible, latest_stamp_read);
    last_acquire = now;
  }
};

enum class tenure : std::uint8_t { untracked, allocated, freed };

class memory_model {
 public:
  /// What is known about eight aligned bytes.
  struct granule {
    std::uint64_t newest_write = 0;
    /// A new block is in no cache until the first hint load brings it in.
    instant cached_since = 0;
    tenure state = tenure::untracked;
  };

  struct reading {
    std::uint64_t value;
    bool stale;
  };

  static std::uint64_t peek(const void* address, int bytes) {
    return bytes == 4 ? copy_of<std::uint32_t>(address) : copy_of<std::uint64_t>(address);
  }
  static void poke(void* address, int bytes, std::uint64_t value) {
    if (bytes == 4)
      std::memcpy(address, &value, 4);
    else
      std::memcpy(address, &value, 8);
  }

  granule& at(const void* address) {
    const auto number = reinterpret_cast<std::uintptr_t>(address) / 8;
    return (*find_page(number / page_granules, true))[number % page_granules];
  }

  template <class Visit>
  void for_each_granule(const void* start, std::size_t bytes, Visit visit) {
    for (std::size_t offset = 0; offset < bytes; offset += 8) visit(at(static_cast<const std::byte*>(start) + offset));
  }

  void forget(const void* start, std::size_t bytes) {
    const auto first = reinterpret_cast<std::uintptr_t>(start) / 8;
    const std::uintptr_t end = first + ceil_div(bytes, 8);
    for (std::uintptr_t number = first, stop = 0; number < end; number = stop) {
      stop = std::min(end, round_up(number + 1, page_granules));
      if (page* known = find_page(number / page_granules, false)) {
        std::fill_n(known->begin() + (number % page_granules), stop - number, granule{});
      }
    }
  }

  /// When no kernel runs, every write is visible to all.
  void settle() {
    log_start_ += log_.size();
    log_.clear();
  }

  /// Steps back, with odds of one in `staleness`, to a value that was current at `floor` or later.
  reading load(granule& place, const void* address, int bytes, view& lane, instant floor, instant now, dice& chance,
               std::uint32_t staleness) {
    if (place.newest_write < log_start_) return {peek(address, bytes), false};
    write* const newest = &newest_write(place, address, now);
    write* seen = newest;
    const auto may_miss = [&] { return seen->time > floor && (seen->known_to & lane.warp_bit) == 0; };
    if (may_miss() && chance.one_in(staleness)) {
      do seen = &log_[seen->previous - log_start_];
      while (may_miss() && !chance.one_in(4));
    }
    observe(*seen, address, bytes, lane);
    const std::uint64_t value = peek(reinterpret_cast<const std::byte*>(&seen->value) + (half(address) * 4), bytes);
    return {value, value != peek(address, bytes)};
  }

  /// The read of a read-modify-write, which is never stale.
  void observe_newest(granule& place, const void* address, int bytes, view& lane, instant now) {
    observe(newest_write(place, address, now), address, bytes, lane);
  }

  /// A read-modify-write `continues` the release of the write before it.
  void store(granule& place, void* address, int bytes, std::uint64_t value, const view& lane, instant now,
             bool continues) {
    write next = newest_write(place, address, now);
    poke(address, bytes, value);
    for (int i = half(address); i < half(address) + (bytes / 4); ++i) {
      next.stamps[i] = std::max(lane.last_release, continues ? next.stamps[i] : 0);
    }
    append(place, {whole_granule(address), now, place.newest_write, lane.warp_bit, next.stamps});
  }

 private:
  static constexpr std::size_t page_granules = 512;
  using page = std::array<granule, page_granules>;

  struct write {
    std::uint64_t value;
    instant time;
    std::uint64_t previous;
    std::uint64_t known_to;
    std::array<instant, 2> stamps;  // One for each 32-bit half.
  };

  template <class T>
  static T copy_of(const void* address) {
    T value;
    std::memcpy(&value, address, sizeof(T));
    return value;
  }
  static int half(const void* address) { return static_cast<int>(reinterpret_cast<std::uintptr_t>(address) / 4 % 2); }
  static std::uint64_t whole_granule(const void* address) {
    return peek(static_cast<const std::byte*>(address) - (half(address) * 4), 8);
  }

  static void observe(write& seen, const void* address, int bytes, view& lane) {
    seen.known_to |= lane.warp_bit;
    lane.latest_stamp_read =
        std::max({lane.latest_stamp_read, seen.stamps[half(address)], seen.stamps[half(address) + (bytes / 8)]});
  }

  write& append(granule& place, const write& entry) {
    place.newest_write = log_start_ + log_.size();
    return log_.emplace_back(entry);
  }

  // A plain write, which the simulator does not see happen, counts as a release that all lanes have seen.
  write& newest_write(granule& place, const void* address, instant now) {
    const std::uint64_t value = whole_granule(address);
    if (place.newest_write < log_start_) return append(place, {value, 0, 0, 0, {0, 0}});
    write& logged = log_[place.newest_write - log_start_];
    return logged.value == value ? logged : append(place, {value, 0, 0, 0, {now, now}});
  }

  page* find_page(std::uintptr_t number, bool create) {
    auto& [cached_number, cached] = recent_pages_[number % recent_pages_.size()];
    if (cached_number == number && cached != nullptr) return cached;
    if (!create && !pages_.contains(number)) return nullptr;
    cached_number = number;
    return cached = &pages_[number];
  }

  std::unordered_map<std::uintptr_t, page> pages_;
  std::array<std::pair<std::uintptr_t, page*>, 1024> recent_pages_{};
  std::vector<write> log_;
  std::uint64_t log_start_ = 1;  // Writes are numbered for ever, so that settling need not visit the granules.
};

}  // namespace slabkit::simulator
