// The keys that one lane has been given to insert or erase: one, a run of a sorted batch, or its share of an unsorted
// one. All have the same calls, so that one loop serves them. It calls `deal` on all lanes before each step.
#pragma once

#include <cstdint>
#include <type_traits>

#include <cuda/std/bit>
#include <cuda/std/utility>

#include <slabkit/kernels/tile.cuh>
#include <slabkit/structures/core/status.cuh>

namespace slabkit {

/// An erase finishes a key as `present` if it removed it, and otherwise as `absent`.
template <class Key, class Value>
class single_key {
 public:
  static constexpr bool is_sorted_run = false;
  static constexpr bool is_single = true;

  SLABKIT_INLINE single_key(const Key& key, const Value& value) : key_(key), value_(cell<Value>::of(value)) {}

  [[nodiscard]] SLABKIT_INLINE bool empty() const { return finished_; }
  [[nodiscard]] SLABKIT_INLINE const Key& key() const { return key_; }
  [[nodiscard]] SLABKIT_INLINE Value value() const { return value_.value(); }
  [[nodiscard]] SLABKIT_INLINE status outcome() const { return outcome_; }

  SLABKIT_INLINE static void deal(bool /*is_free*/) {}

  /// Records the value that the structure had.
  SLABKIT_INLINE void found(const Value& value) { value_ = cell<Value>::of(value); }

  SLABKIT_INLINE void finish(status outcome) {
    finished_ = true;
    outcome_ = outcome;
  }
  SLABKIT_INLINE void finish_erasing(bool erased) { finish(erased ? status::present : status::absent); }

 private:
  Key key_;
  cell<Value> value_;
  bool finished_ = false;
  status outcome_ = status::absent;
};

/// Distinct keys in ascending order: those of `keys` that have a bit in `chosen`.
template <class Key, class Value>
class key_run {
 public:
  static constexpr bool is_sorted_run = true;
  static constexpr bool is_single = false;
  static constexpr int longest = 32;

  SLABKIT_INLINE key_run(const Key* keys, const Value* values, std::uint32_t chosen) : keys_(keys), values_(values) {
    choose(chosen);
  }

  [[nodiscard]] SLABKIT_INLINE bool empty() const { return left_ == 0; }
  [[nodiscard]] SLABKIT_INLINE Key key() const { return key_.value(); }
  [[nodiscard]] SLABKIT_INLINE Value value() const { return value_.value(); }

  SLABKIT_INLINE static void deal(bool /*is_free*/) {}
  SLABKIT_INLINE static void found(const Value& /*value*/) {}

  SLABKIT_INLINE void finish(status outcome) {
    const std::uint32_t current = left_ & (0 - left_);
    finish(current, outcome == status::inserted ? current : 0, outcome == status::out_of_memory ? current : 0);
  }
  SLABKIT_INLINE void finish_erasing(bool erased) { finish(erased ? status::inserted : status::absent); }

  // For taking several keys at once. A set of items has a bit for each.

  [[nodiscard]] SLABKIT_INLINE std::uint32_t left() const { return left_; }
  [[nodiscard]] SLABKIT_INLINE cell<Key> key_at(int item) const { return cell<Key>::of(keys_[item]); }
  [[nodiscard]] SLABKIT_INLINE Value value_at(int item) const {
    return (values_ != nullptr ? cell<Value>::of(values_[item]) : cell<Value>{}).value();
  }

  /// The `items` that were neither `changed` nor `refused` were already as they should be.
  SLABKIT_INLINE void finish(std::uint32_t items, std::uint32_t changed, std::uint32_t refused) {
    changed_ += cuda::std::popcount(changed);
    refused_ |= refused;
    present_ |= items & ~changed & ~refused;
    choose(left_ & ~items);
  }

  /// How many keys have been inserted or erased.
  [[nodiscard]] SLABKIT_INLINE int changed() const { return changed_; }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t refused() const { return refused_; }
  SLABKIT_INLINE void retry_refused() { choose(cuda::std::exchange(refused_, 0)); }
  SLABKIT_INLINE void retry_present() { choose(cuda::std::exchange(present_, 0)); }

 private:
  SLABKIT_INLINE void choose(std::uint32_t left) {
    left_ = left;
    if (left == 0) return;
    key_ = cell<Key>::of(keys_[cuda::std::countr_zero(left)]);
    if (values_ != nullptr) value_ = cell<Value>::of(values_[cuda::std::countr_zero(left)]);
  }

  const Key* keys_;
  const Value* values_;  // Null for a set, and for an erase.
  cell<Key> key_{};
  cell<Value> value_{};
  std::uint32_t left_ = 0;
  std::uint32_t present_ = 0;
  std::uint32_t refused_ = 0;
  int changed_ = 0;
};

/// A whole warp's share of an unsorted batch, from which each lane takes a key whenever it is free, so that none waits
/// for another. Item `i` is in the share if lane `i % warp_size` has bit `i / warp_size` in `chosen`.
template <class Key, class Value, backend Backend>
class key_queue {
 public:
  static constexpr bool is_sorted_run = false;
  static constexpr bool is_single = false;
  static constexpr int longest = 32;

  SLABKIT_INLINE key_queue(const Key* keys, const Value* values, std::uint32_t chosen) : keys_(keys), values_(values) {
    choose(chosen);
  }

  [[nodiscard]] SLABKIT_INLINE bool empty() const { return item_ < 0; }
  [[nodiscard]] SLABKIT_INLINE Key key() const { return key_.value(); }
  [[nodiscard]] SLABKIT_INLINE Value value() const { return value_.value(); }

  /// Collective. Afterwards some lane has a key or is not free, unless all keys are finished.
  SLABKIT_INLINE void deal(bool is_free) {
    const auto warp = tile<Backend>::warp();
    for (lane_mask rest = warp.ballot(item_ < none); rest != 0; rest = without_first_lane(rest)) {
      const int item = as_refused(warp.shuffle(item_, first_lane(rest)));
      if (item % Backend::warp_size == warp.lane()) refused_ |= 1U << (item / Backend::warp_size);
    }
    if (empty()) item_ = none;
    while (next_ < end_) {
      const lane_mask takers = warp.ballot(is_free && empty());
      const int item = next_ + lane_count(takers & warp.lower_lanes());
      const std::uint32_t column = warp.shuffle(chosen_, item % Backend::warp_size);
      if (is_free && empty() && item < end_ && ((column >> (item / Backend::warp_size)) & 1) != 0) take(item);
      next_ += lane_count(takers);
      if (warp.any(!is_free || !empty())) break;
    }
  }

  SLABKIT_INLINE static void found(const Value& /*value*/) {}

  SLABKIT_INLINE void finish(status outcome) {
    if (outcome == status::inserted) ++changed_;
    item_ = outcome == status::out_of_memory ? as_refused(item_) : none;
  }
  SLABKIT_INLINE void finish_erasing(bool erased) { finish(erased ? status::inserted : status::absent); }

  [[nodiscard]] SLABKIT_INLINE int changed() const { return changed_; }
  /// In the form of `chosen`.
  [[nodiscard]] SLABKIT_INLINE std::uint32_t refused() const { return refused_; }
  /// Collective.
  SLABKIT_INLINE void retry_refused() { choose(cuda::std::exchange(refused_, 0)); }

 private:
  static constexpr int none = -1;

  /// A refused item stays with its lane in this form until the next deal. The function is its own inverse.
  SLABKIT_INLINE static int as_refused(int item) { return -2 - item; }

  SLABKIT_INLINE void choose(std::uint32_t chosen) {
    chosen_ = chosen;
    next_ = 0;
    end_ = 0;
    for (; tile<Backend>::warp().any(chosen != 0); chosen >>= 1) end_ += Backend::warp_size;
  }

  SLABKIT_INLINE void take(int item) {
    item_ = item;
    key_ = cell<Key>::of(keys_[item]);
    if (values_ != nullptr) value_ = cell<Value>::of(values_[item]);
  }

  const Key* keys_;
  const Value* values_;
  cell<Key> key_{};
  cell<Value> value_{};
  std::uint32_t chosen_ = 0;
  std::uint32_t refused_ = 0;
  int item_ = none;
  int next_ = 0;
  int end_ = 0;
  int changed_ = 0;
};

}  // namespace slabkit
