// What atomics work on, and the memory orders that every call spells out.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <slabkit/kernels/config.cuh>

namespace slabkit {

/// One bit for each lane of a warp.
using lane_mask = std::uint32_t;

/// What one access reads or writes whole.
template <class T>
concept word = std::integral<T> && (sizeof(T) == 4 || sizeof(T) == 8);

/// Sixteen bytes that move in one instruction. Each word is read or written whole, but not all at the same moment.
template <word Word>
struct alignas(16) chunk {
  static constexpr int size = 16 / sizeof(Word);
  Word words[size];
};

enum class ordering : std::uint8_t { relaxed, acquire, release, acq_rel, seq_cst };

/// A memory order, at the scope of the whole device. Only a fence takes `seq_cst`.
template <ordering Order>
struct order {
  static constexpr bool acquires = Order != ordering::relaxed && Order != ordering::release;
  static constexpr bool releases = Order != ordering::relaxed && Order != ordering::acquire;
};

using relaxed = order<ordering::relaxed>;
using acquire = order<ordering::acquire>;
using release = order<ordering::release>;
using acq_rel = order<ordering::acq_rel>;
using seq_cst = order<ordering::seq_cst>;

template <class Order>
concept load_order = std::same_as<Order, relaxed> || std::same_as<Order, acquire>;
template <class Order>
concept store_order = std::same_as<Order, relaxed> || std::same_as<Order, release>;
template <class Order>
concept update_order = load_order<Order> || store_order<Order> || std::same_as<Order, acq_rel>;

/// An operand that converts to the type of the word that it is applied to.
template <class T>
using operand = std::type_identity_t<T>;

template <std::integral T>
SLABKIT_HD constexpr T ceil_div(T dividend, operand<T> divisor) {
  return (dividend / divisor) + (dividend % divisor != 0 ? 1 : 0);
}

template <std::integral T>
SLABKIT_HD constexpr T round_up(T value, operand<T> multiple) {
  return ceil_div(value, multiple) * multiple;
}

}  // namespace slabkit
