// A registered map behind virtual calls, so that an experiment is compiled once for all structures.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <slabkit/experiments/keys/key_space.cuh>
#include <slabkit/experiments/maps/workload.hpp>
#include <slabkit/kernels/backend.cuh>
#include <slabkit/structures/core/equal_range.cuh>

namespace slabkit::experiments {

/// When a kernel ran, in nanoseconds by the backend's clock.
struct lifetime {
  u64 start;
  u64 end;
};

/// Arrays in the backend's memory, with an element for each operation. A call needs only those that it uses.
template <class Key>
struct operations {
  using Value = value_for<Key>;

  std::size_t count = 0;
  const Key* keys = nullptr;
  const Value* values = nullptr;
  /// A find's value. By ref, and unless null, also how many pairs any other operation changed or read.
  Value* results = nullptr;
  bool* found = nullptr;
  const operation* kinds = nullptr;  ///< Needed by ref calls of more than one kind.
  const Key* highs = nullptr;        ///< Where each scan ends.
  lifetime* clock = nullptr;         ///< One, zeroed, if a ref kernel is to time itself.
  bool branches = false;             ///< Whether a ref kernel has a branch for each kind, even if it could `apply`.

  /// Part `part` of `parts` nearly equal ones.
  [[nodiscard]] operations share(std::size_t part, std::size_t parts) const {
    const std::size_t first = count * part / parts;
    return slice(first, (count * (part + 1) / parts) - first);
  }

  [[nodiscard]] operations slice(std::size_t first, std::size_t length) const {
    const auto moved = [first](auto* array) { return array == nullptr ? nullptr : array + first; };
    return {length,       moved(keys),  moved(values), moved(results), moved(found),
            moved(kinds), moved(highs), clock,         branches};
  }
};

/// `limit` slots for each range query, and its count.
template <class Key>
struct range_slots {
  std::size_t limit;
  Key* keys;
  value_for<Key>* values;
  u64* counts;
};

/// A call that the structure lacks, as its traits tell, throws `std::logic_error`.
template <class Key, backend Backend>
class any_map {
 public:
  using Value = value_for<Key>;

  any_map() = default;
  any_map(const any_map&) = delete;
  any_map& operator=(const any_map&) = delete;
  virtual ~any_map() = default;

  [[nodiscard]] virtual map_traits traits() const = 0;
  /// Empties it, and reserves room for `pairs`.
  virtual void reset(std::size_t pairs) = 0;
  [[nodiscard]] virtual std::size_t size() = 0;
  [[nodiscard]] virtual std::size_t memory_usage() = 0;
  virtual void wait(stream_ref<Backend> stream) = 0;
  virtual void validate() = 0;
  virtual void copy_to(Key* keys, Value* values, stream_ref<Backend> stream) = 0;

  /// One bulk call, or one kernel of ref calls. Only ref calls may be of several `kinds`.
  virtual void apply(operation_set kinds, const operations<Key>& batch, call_style calls,
                     stream_ref<Backend> stream) = 0;
  virtual void range(const operations<Key>& queries, const range_slots<Key>& out, call_style calls,
                     stream_ref<Backend> stream) = 0;

  // These two are a multimap's plain calls.
  virtual void count(const operations<Key>& queries, u64* counts, stream_ref<Backend> stream) = 0;
  virtual value_groups<Value, Backend> equal_range(const operations<Key>& queries, stream_ref<Backend> stream) = 0;
};

/// For experiments of your own: the structures that are built for a key type.
template <class Key, backend Backend>
struct map_maker {
  std::string structure;
  map_traits traits;
  std::unique_ptr<any_map<Key, Backend>> (*make)();

  static std::vector<map_maker>& all() {
    static std::vector<map_maker> makers;
    return makers;
  }
};

/// Takes a trial's samples. `trials.cuh` defines it, for one translation unit a key type to instantiate.
template <class Key, backend Backend>
void run_workload(trial& running, const workload& work, any_map<Key, Backend>& map);

}  // namespace slabkit::experiments
