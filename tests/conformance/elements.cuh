// The real key and value types that the suite's numbers stand for.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include <cuda/std/bit>
#include <cuda/std/functional>
#include <cuda/std/limits>

#include <slabkit/kernels/config.cuh>
#include <slabkit/kernels/words.cuh>
#include <slabkit/tests/conformance/subject.hpp>

namespace slabkit::conformance {

/// Every word depends on the number, so that any mix of two values shows. It has no default constructor.
template <class Word, int Words>
struct wide {
  Word words[Words];

  SLABKIT_HD explicit wide(id number) {
    for (int i = 0; i < Words; ++i) words[i] = i % 2 == 0 ? Word{number} + i : ~Word{number} - i;
  }
  [[nodiscard]] SLABKIT_HD id number() const {
    return words[0] < ids && *this == wide(static_cast<id>(words[0])) ? static_cast<id>(words[0]) : corrupt_id;
  }
  SLABKIT_HD bool operator==(const wide& other) const {
    bool same = true;
    for (int i = 0; i < Words; ++i) same = same && words[i] == other.words[i];
    return same;
  }
};

/// Its fields fall as the numbers rise, and `descending` turns them round again.
struct struct_key : wide<std::uint32_t, 5> {
  SLABKIT_HD explicit struct_key(id number) : wide(ids - 1 - number) {}
  [[nodiscard]] SLABKIT_HD id number() const { return wide::number() == corrupt_id ? corrupt_id : ids - 1 - words[0]; }
};

template <class Backend>
struct descending {
  std::uint64_t* torn_keys;

  SLABKIT_HD bool operator()(const struct_key& a, const struct_key& b) const {
    if (a.number() == corrupt_id || b.number() == corrupt_id) Backend::fetch_add(torn_keys, 1, relaxed{});
    return a.words[0] > b.words[0];
  }
};

template <class T>
struct codec {
  SLABKIT_HD static T encode(id number) { return T(number); }
  SLABKIT_HD static id decode(const T& value) { return value.number(); }
};

/// The four quarters of the numbers run up from the lowest value, up to the middle, up from it, and up to the highest.
/// In 64 bits, neighbours differ in one half only: numbers 1 and 3 are 1 and 2^32 + 1.
template <class T>
  requires std::is_arithmetic_v<T>
struct codec<T> {
  using bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  static constexpr bool is_float = std::is_floating_point_v<T>;
  static constexpr bits sign = bits{1} << ((8 * sizeof(T)) - 1);
  static constexpr bits infinity = sizeof(T) == 4 ? 0x7f800000 : static_cast<bits>(0x7ff0000000000000);
  static constexpr bits lowest = is_float ? sign - infinity : 0;
  static constexpr bits highest = is_float ? sign + infinity : ~bits{0};
  static constexpr id quarter = ids / 4;

  SLABKIT_HD static T encode(id number) {
    if (number == nan_id) return cuda::std::numeric_limits<T>::quiet_NaN();
    if (number == negative_zero_id) return cuda::std::bit_cast<T>(sign);
    if (number < quarter) return of_rank(lowest + spread(number));
    if (number < middle_id) return of_rank(sign - 1 - spread(middle_id - 1 - number));
    if (number < 3 * quarter) return of_rank(sign + spread(number - middle_id));
    return of_rank(highest - spread(ids - 1 - number));
  }

  SLABKIT_HD static id decode(T value) {
    const bits rank = rank_of(value);
    id number = rank < sign ? middle_id - 1 - gather(sign - 1 - rank) : middle_id + gather(rank - sign);
    if (rank < sign / 2) number = gather(rank - lowest);
    if (rank > sign + (sign / 2)) number = ids - 1 - gather(highest - rank);
    return number < ids && encode(number) == value ? number : corrupt_id;
  }

 private:
  SLABKIT_HD static bits spread(std::uint64_t steps) {
    return static_cast<bits>(sizeof(T) == 4 ? steps : ((steps / 2) << 32) + (steps % 2));
  }
  SLABKIT_HD static id gather(std::uint64_t distance) {
    return static_cast<id>(sizeof(T) == 4 ? distance : (2 * (distance >> 32)) + (distance % 2));
  }
  SLABKIT_HD static T of_rank(bits rank) {
    if (is_float && rank < sign) return cuda::std::bit_cast<T>(static_cast<bits>(sign + (sign - rank)));
    return cuda::std::bit_cast<T>(static_cast<bits>(std::is_signed_v<T> ? rank ^ sign : rank));
  }
  SLABKIT_HD static bits rank_of(T value) {
    const auto raw = cuda::std::bit_cast<bits>(value);
    if (is_float && raw >= sign) return sign - (raw - sign);
    return std::is_signed_v<T> ? raw ^ sign : raw;
  }
};

/// A set's value.
template <class T>
  requires std::is_empty_v<T>
struct codec<T> {
  SLABKIT_HD static T encode(id /*number*/) { return {}; }
  SLABKIT_HD static id decode(const T& /*value*/) { return 0; }
};

template <class T>
SLABKIT_HD T encode(id number) {
  return codec<T>::encode(number);
}
template <class T>
SLABKIT_HD id decode(const T& value) {
  return codec<T>::decode(value);
}

template <class T>
struct write_run {
  id first;
  int stride;
  T* to;
  SLABKIT_HD void operator()(std::size_t i) const { to[i] = encode<T>(static_cast<id>(first + (i * stride))); }
};

template <class T, class Backend>
element_type describe_element() {
  return {sizeof(T),
          [](const id* from, void* to, std::size_t count) {
            for (std::size_t i = 0; i < count; ++i) static_cast<T*>(to)[i] = encode<T>(from[i]);
          },
          [](const void* from, id* to, std::size_t count) {
            for (std::size_t i = 0; i < count; ++i) to[i] = decode(static_cast<const T*>(from)[i]);
          },
          [](id first, int stride, void* to, std::size_t count) {
            Backend::launch(count, write_run<T>{first, stride, static_cast<T*>(to)});
            Backend::wait();
          }};
}

template <class Key, class Value, class Compare = cuda::std::less<Key>>
struct types {
  using key = Key;
  using value = Value;
  using compare = Compare;
};

/// What each name after KEYS is tested with.
template <class Backend>
struct keys {
  using u32_keys = types<std::uint32_t, std::uint32_t>;
  using u64_keys = types<std::uint64_t, std::uint64_t>;
  using i32_keys = types<std::int32_t, double>;
  using i64_keys = types<std::int64_t, std::int32_t>;
  using f32_keys = types<float, float>;
  using f64_keys = types<double, wide<std::uint64_t, 2>>;
  using struct_keys = types<struct_key, wide<std::uint64_t, 4>, descending<Backend>>;
};

}  // namespace slabkit::conformance
