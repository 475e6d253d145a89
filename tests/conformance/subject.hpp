// A structure under test, with its types erased, so that the suite is compiled once for all structures and backends.
//
// The suite speaks of keys and values by number. `elements.cuh` maps numbers to each real type, keeping their order.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include <slabkit/structures/core/status.cuh>

namespace slabkit::conformance {

using id = std::uint32_t;

/// Of an arithmetic type, 0 is the lowest value, `ids - 1` the highest, and `middle_id` is zero if it has a sign.
inline constexpr id ids = 1U << 26;
inline constexpr id middle_id = ids / 2;
inline constexpr id nan_id = ids;
inline constexpr id negative_zero_id = ids + 1;
/// What comes back for bits that no number stands for.
inline constexpr id corrupt_id = ids + 2;

/// How many different keys `count_generated` asks for.
inline constexpr id generated_cycle = 4096;

/// The calls, by ref or in bulk. One that ends in `_from` has no upper end.
// clang-format off
enum class op : std::uint8_t {
  insert, insert_or_assign, find_or_insert, update, erase, erase_pair, erase_range, erase_from, pop_min,
  find, contains, count, equal_range, lower_bound, upper_bound, floor, predecessor, front, back,
  count_range, count_from, range, range_from,
  // Only the owner has these.
  size, memory_usage, reserve, clear, wait, validate, copy_to, move, insert_generated, count_generated, nothing
};
inline constexpr std::array op_names{
  "insert", "insert_or_assign", "find_or_insert", "update", "erase", "erase_pair", "erase_range", "erase_from", "pop_min",
  "find", "contains", "count", "equal_range", "lower_bound", "upper_bound", "floor", "predecessor", "front", "back",
  "count_range", "count_from", "range", "range_from",
  "size", "memory_usage", "reserve", "clear", "wait", "validate", "copy_to", "move", "insert_generated", "count_generated"
};
// clang-format on

enum class way : std::uint8_t { plain, async, ref };

struct call {
  op what = op::nothing;
  id key = 0;
  id value = 0;  ///< For `update`, what to add.
  id high = 0;
};

struct element {
  id key;
  id value;  ///< Always 0 in a set.
  auto operator<=>(const element&) const = default;
};

/// What a ref call leaves behind, beside the elements that it gave.
struct outcome {
  std::uint64_t start;
  std::uint64_t end;
  std::uint64_t count;
  std::uint32_t given;
  slabkit::status status;
};

/// A kernel of ref calls. Thread `t` makes calls `t`, `t + threads` and so on. Pointers are to the backend's memory.
struct script {
  const call* calls = nullptr;
  std::size_t count = 0;
  std::size_t threads = 0;
  outcome* outcomes = nullptr;  ///< If null, call `i` is `calls[0]` with the value `i` and its key `i` strides on.
  int stride = 0;
  element* given = nullptr;  ///< `limit` slots for each call.
  std::size_t limit = 1;
  std::uint64_t* clock = nullptr;  ///< If null, the calls are not timed, and so not ordered by the timing.
  std::array<unsigned, 3> block{256, 1, 1};
};

/// A bulk call's arguments. Keys and values are arrays of the real types in the backend's memory.
struct arguments {
  const void* keys = nullptr;
  std::ptrdiff_t count = 0;
  const void* values = nullptr;
  const void* highs = nullptr;
  call single{};  ///< The ends for `erase_range`.
  std::size_t limit = 0;
  void* keys_out = nullptr;
  void* values_out = nullptr;
  bool* found = nullptr;
  std::uint64_t* counts = nullptr;                 ///< One for each query, or the total of an `_async` update.
  std::vector<std::vector<id>>* groups = nullptr;  ///< On the host, for `equal_range`.
  element* end = nullptr;                          ///< On the host, for `front` and `back`.
  void* stream = nullptr;
};

struct element_type {
  std::size_t bytes;
  void (*encode)(const id* from, void* to, std::size_t count);
  void (*decode)(const void* from, id* to, std::size_t count);
  /// Fills an array in the backend's memory, and waits.
  void (*generate)(id first, int stride, void* to, std::size_t count);
};

/// What the registration's line says.
struct claims {
  std::string_view name;
  bool lock_free = false;
  std::size_t largest = 0;  ///< 0 if there is no limit.
  std::string_view paths;   ///< Separated by spaces.
};

struct subject : claims {
  /// Returns a plain update's count, or whatever number the call gives.
  using entry = std::uint64_t (*)(void* owner, const arguments&);

  bool is_ordered = false;
  bool is_multi = false;
  bool is_set = false;
  bool has_nan = false;
  bool is_pooled = false;
  bool is_capturable = true;  ///< Unless the structure says that its `_async` calls cannot go in a graph.
  element_type key{};
  element_type value{};

  /// `pool` may be null. The comparator counts in `*torn_keys` each half-written key that it sees.
  void* (*create)(void* pool, std::uint64_t* torn_keys) = nullptr;
  void (*destroy)(void* owner) = nullptr;
  void (*run)(void* owner, const script& calls, void* stream) = nullptr;
  std::array<std::array<entry, op_names.size()>, 2> bulk{};
  std::array<bool, op_names.size()> by_ref{};

  [[nodiscard]] entry find(op what, way how) const { return bulk.at(static_cast<int>(how)).at(static_cast<int>(what)); }
  [[nodiscard]] bool has(op what, way how = way::plain) const {
    return how == way::ref ? by_ref.at(static_cast<int>(what)) : find(what, how) != nullptr;
  }
  [[nodiscard]] bool is_concurrent() const { return run != nullptr; }
};

/// Each test program links one registration, which defines this.
const subject& tested();

}  // namespace slabkit::conformance
