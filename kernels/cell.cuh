// Shared storage for a value of any trivially copyable type.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include <slabkit/kernels/backend.cuh>

namespace slabkit {

/// A value padded to whole words, so that atomics and shuffles can move it. One of up to four or of exactly eight
/// bytes is a single word; a wider one can tear, and needs a protocol of its own.
template <class T>
struct cell {
  static_assert(std::is_trivially_copyable_v<T>, "slabkit stores only trivially copyable types");
  using word_type = std::conditional_t<sizeof(T) % 8 == 0, std::uint64_t, std::uint32_t>;
  static constexpr int size = ceil_div(sizeof(T), sizeof(word_type));

  word_type words[size];

  SLABKIT_INLINE static cell of(const T& value) {
    cell result{};
    if constexpr (!std::is_empty_v<T>) memcpy(result.words, &value, sizeof(T));
    return result;
  }

  [[nodiscard]] SLABKIT_INLINE T value() const {
    // nvcc takes a copy into the union apart into bytes.
    if constexpr (sizeof(T) == sizeof(words)) return __builtin_bit_cast(T, *this);
    union uninitialized {  // T need not have a default constructor.
      SLABKIT_HD uninitialized() : nothing() {}
      char nothing;
      T value;
    } result;
    memcpy(static_cast<void*>(&result.value), words, sizeof(T));
    return result.value;
  }

  template <backend Backend>
  [[nodiscard]] SLABKIT_INLINE cell load(relaxed order) const {
    cell result;
    SLABKIT_UNROLL
    for (int i = 0; i < size; ++i) result.words[i] = Backend::load(&words[i], order);
    return result;
  }

  template <backend Backend>
  [[nodiscard]] SLABKIT_INLINE cell load_hint() const {
    cell result;
    SLABKIT_UNROLL
    for (int i = 0; i < size; ++i) result.words[i] = Backend::load_hint(&words[i]);
    return result;
  }

  template <backend Backend>
  SLABKIT_INLINE void store(const cell& from, relaxed order) {
    SLABKIT_UNROLL
    for (int i = 0; i < size; ++i) Backend::store(&words[i], from.words[i], order);
  }
};

}  // namespace slabkit
