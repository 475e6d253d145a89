// The keys that one lane has been given to insert or erase: one, or a short run of a batch.
// Both have the same calls, so that one loop can serve either.
#pragma once

#include <cstdint>
#include <type_traits>

#include <cuda/std/bit>
#include <cuda/std/utility>

#include <slabkit/kernels/cell.cuh>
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

/// The keys that have a bit in `chosen`, out of those `Stride` apart from `keys` on. If `Sorted`, they are distinct and
/// ascend.
template <class Key, class Value, bool Sorted = true, int Stride = 1>
class key_run {
 public:
  static constexpr bool is_sorted_run = Sorted;
  static constexpr bool is_single = false;
  static constexpr int longest = 32;

  SLABKIT_INLINE key_run(const Key* keys, const Value* values, std::uint32_t chosen) : keys_(keys), values_(values) {
    choose(chosen);
  }

  [[nodiscard]] SLABKIT_INLINE bool empty() const { return left_ == 0; }
  [[nodiscard]] SLABKIT_INLINE Key key() const { return key_.value(); }
  [[nodiscard]] SLABKIT_INLINE Value value() const { return value_.value(); }

  SLABKIT_INLINE void found(const Value& /*value*/) {}

  SLABKIT_INLINE void finish(status outcome) {
    const std::uint32_t current = left_ & (0 - left_);
    if (outcome == status::inserted) ++changed_;
    if (outcome == status::present) present_ |= current;
    if (outcome == status::out_of_memory) refused_ |= current;
    choose(left_ - current);
  }
  SLABKIT_INLINE void finish_erasing(bool erased) { finish(erased ? status::inserted : status::absent); }

  /// How many keys have been inserted or erased.
  [[nodiscard]] SLABKIT_INLINE int changed() const { return changed_; }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t refused() const { return refused_; }
  SLABKIT_INLINE void retry_refused() { choose(cuda::std::exchange(refused_, 0)); }
  SLABKIT_INLINE void retry_present() { choose(cuda::std::exchange(present_, 0)); }

 private:
  SLABKIT_INLINE void choose(std::uint32_t left) {
    left_ = left;
    if (left == 0) return;
    key_ = cell<Key>::of(keys_[cuda::std::countr_zero(left) * Stride]);
    if (values_ != nullptr) value_ = cell<Value>::of(values_[cuda::std::countr_zero(left) * Stride]);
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

}  // namespace slabkit
