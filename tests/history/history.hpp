// Records of concurrent calls, and the checks that some legal order of them explains their results.
//
// Keys and values are numbers here; a test maps its own types to them, keeping the keys' order. The two highest
// values are reserved. Times come from `clock.cuh`. A call that was refused for lack of memory must have changed
// nothing, so it is left out.
#pragma once

#include <cstdint>
#include <limits>
#include <stdexcept>
#include <utility>
#include <vector>

namespace slabkit::history {

/// The message lists the calls that no order explains.
struct violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline constexpr std::uint64_t none = std::numeric_limits<std::uint64_t>::max();

/// Who made a call, and when. Times are above 0, and no call starts at the time that another ends.
struct span {
  std::uint64_t thread = 0;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
};

/// A push, or a pop whose `value` is `none` if it found nothing. No value is pushed twice.
struct transfer {
  span during;
  bool is_push = false;
  std::uint64_t value = none;
};

/// These throw unless the calls are linearizable from an empty container. Both are exact; the first takes
/// O(n log n) time and the second at worst O(n^2).
void check_queue(const std::vector<transfer>& calls);
void check_stack(const std::vector<transfer>& calls);

enum class point_kind : std::uint8_t {
  insert,  // Stores `value` if the key is absent.
  assign,  // Stores `value`.
  add,     // Adds `value` to the stored one, if there is one.
  erase,   // In a multimap, the one pair with `value`.
  find,
};

/// What a call says it found. An item of a bulk update says nothing.
enum class presence : std::uint8_t { absent, present, unknown };

struct point_call {
  span during;
  point_kind kind = point_kind::find;
  presence found = presence::unknown;
  std::uint64_t key = 0;
  std::uint64_t value = 0;
  std::uint64_t seen = none;  // The value that it found, if it says.
};

using pair = std::pair<std::uint64_t, std::uint64_t>;

enum class range_kind : std::uint8_t { read_all, read_first, read_last, take_first, count, erase };

/// A call on the keys in [low, high). Bounds are `read_first` and `read_last`, and `pop_min` is `take_first`.
struct range_call {
  span during;
  range_kind kind = range_kind::read_all;
  std::uint64_t low = 0;
  std::uint64_t high = none;
  std::vector<pair> seen{};
  std::uint64_t count = 0;
};

/// A multimap's pairs are all different. Its `find` and `erase` of a key are range calls on that one key.
struct map_history {
  bool is_multi = false;
  std::vector<pair> before{};
  std::vector<point_call> points{};
  std::vector<range_call> ranges{};
  std::vector<pair> after{};  ///< In order.
};

/// Throws unless each key's calls, or in a multimap each pair's, are linearizable, and every range call keeps the scan
/// guarantee: it gives keys in order, misses none that was present throughout, and gives none that was absent
/// throughout. The search is exponential in the updates that overlap on one key, and throws `std::length_error` rather
/// than run for long.
void check_map(const map_history& calls);

}  // namespace slabkit::history
