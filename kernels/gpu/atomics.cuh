// Device-scope atomics on global memory.
//
// They are written in PTX because libcu++'s acquire and release fences each both drain stores and invalidate L1, and
// because it has no 16-byte access. The functions are also marked for the host, where they are never called, so that
// algorithms shared with the CPU backend can name them.
#pragma once

#include <cstdint>

#include <cuda/std/bit>
#include <nv/target>

#include <slabkit/kernels/words.cuh>

// An instruction's text must be a literal, so each access is stamped out from its qualifiers.
#define SLABKIT_LOAD_WORD(qualifiers, result, address)                                                         \
  NV_IF_TARGET(NV_IS_DEVICE,                                                                                   \
               (                                                                                               \
                   if constexpr (sizeof(result) == 4) {                                                        \
                     asm volatile("ld." qualifiers ".b32 %0, [%1];" : "=r"(result) : "l"(address) : "memory"); \
                   } else {                                                                                    \
                     asm volatile("ld." qualifiers ".b64 %0, [%1];" : "=l"(result) : "l"(address) : "memory"); \
                   }))

#define SLABKIT_LOAD_CHUNK(qualifiers, w, address)                                                       \
  NV_IF_TARGET(NV_IS_DEVICE, (                                                                           \
                                 if constexpr (sizeof((w)[0]) == 4) {                                    \
                                   asm volatile("ld." qualifiers ".v4.b32 {%0,%1,%2,%3}, [%4];"          \
                                                : "=r"((w)[0]), "=r"((w)[1]), "=r"((w)[2]), "=r"((w)[3]) \
                                                : "l"(address)                                           \
                                                : "memory");                                             \
                                 } else {                                                                \
                                   asm volatile("ld." qualifiers ".v2.b64 {%0,%1}, [%2];"                \
                                                : "=l"((w)[0]), "=l"((w)[1])                             \
                                                : "l"(address)                                           \
                                                : "memory");                                             \
                                 }))

#define SLABKIT_POST(operation, address, value)                                                                     \
  NV_IF_TARGET(                                                                                                     \
      NV_IS_DEVICE,                                                                                                 \
      (                                                                                                             \
          if constexpr (sizeof(value) == 4) {                                                                       \
            asm volatile("red.relaxed.gpu.global." operation "32 [%0], %1;" ::"l"(address), "r"(value) : "memory"); \
          } else {                                                                                                  \
            asm volatile("red.relaxed.gpu.global." operation "64 [%0], %1;" ::"l"(address), "l"(value) : "memory"); \
          }))

namespace slabkit::detail {

class gpu_atomics {
 public:
  template <word T, load_order Order>
  SLABKIT_INLINE static T load([[maybe_unused]] const T* address, Order /*order*/) {
    T result{};
    if constexpr (Order::acquires) {
      SLABKIT_LOAD_WORD("acquire.gpu.global", result, address);
    } else {
      SLABKIT_LOAD_WORD("relaxed.gpu.global", result, address);
    }
    return result;
  }

  template <word T, load_order Order>
  SLABKIT_INLINE static chunk<T> load([[maybe_unused]] const chunk<T>* address, Order /*order*/) {
    chunk<T> result{};
    if constexpr (Order::acquires) {
      SLABKIT_LOAD_CHUNK("acquire.gpu.global", result.words, address);
    } else {
      SLABKIT_LOAD_CHUNK("relaxed.gpu.global", result.words, address);
    }
    return result;
  }

  /// A load that also brings the rest of its 128-byte line into L2, in the same access to DRAM.
  template <word T>
  SLABKIT_INLINE static T load_line([[maybe_unused]] const T* address, relaxed /*order*/) {
    T result{};
    SLABKIT_LOAD_WORD("relaxed.gpu.global.L2::128B", result, address);
    return result;
  }

  /// A load through L1. It may return any value that the word has held since this thread last acquired.
  template <word T>
  SLABKIT_INLINE static T load_hint([[maybe_unused]] const T* address) {
    T result{};
    SLABKIT_LOAD_WORD("relaxed.cta.global", result, address);
    return result;
  }

  template <word T>
  SLABKIT_INLINE static chunk<T> load_hint([[maybe_unused]] const chunk<T>* address) {
    chunk<T> result{};
    SLABKIT_LOAD_CHUNK("relaxed.cta.global", result.words, address);
    return result;
  }

  template <word T, store_order Order>
  SLABKIT_INLINE static void store([[maybe_unused]] T* address, [[maybe_unused]] operand<T> value, Order order) {
    fence(order);
    NV_IF_TARGET(NV_IS_DEVICE,
                 (
                     if constexpr (sizeof(T) == 4) {
                       asm volatile("st.relaxed.gpu.global.b32 [%0], %1;" ::"l"(address), "r"(value) : "memory");
                     } else {
                       asm volatile("st.relaxed.gpu.global.b64 [%0], %1;" ::"l"(address), "l"(value) : "memory");
                     }))
  }

  template <word T>
  SLABKIT_INLINE static void store([[maybe_unused]] chunk<T>* address, const chunk<T>& value, relaxed /*order*/) {
    [[maybe_unused]] const auto& w = value.words;
    NV_IF_TARGET(NV_IS_DEVICE, (
                                   if constexpr (sizeof(T) == 4) {
                                     asm volatile("st.relaxed.gpu.global.v4.b32 [%0], {%1,%2,%3,%4};" ::"l"(address),
                                                  "r"(w[0]), "r"(w[1]), "r"(w[2]), "r"(w[3])
                                                  : "memory");
                                   } else {
                                     asm volatile("st.relaxed.gpu.global.v2.b64 [%0], {%1,%2};" ::"l"(address),
                                                  "l"(w[0]), "l"(w[1])
                                                  : "memory");
                                   }))
  }

  /// Never fails spuriously. On failure `expected` receives the word's value.
  template <word T, update_order Order>
  SLABKIT_INLINE static bool compare_exchange(T* address, T& expected, operand<T> desired, Order order) {
    const T wanted = expected;
    expected = update<operation::compare_exchange>(address, desired, order, wanted);
    return expected == wanted;
  }

  template <word T>
  SLABKIT_INLINE static T exchange(T* address, operand<T> value, update_order auto order) {
    return update<operation::exchange>(address, value, order);
  }
  template <word T>
  SLABKIT_INLINE static T fetch_add(T* address, operand<T> value, update_order auto order) {
    return update<operation::add>(address, value, order);
  }
  template <word T>
  SLABKIT_INLINE static T fetch_sub(T* address, operand<T> value, update_order auto order) {
    return update<operation::add>(address, T{0} - value, order);
  }
  template <word T>
  SLABKIT_INLINE static T fetch_or(T* address, operand<T> value, update_order auto order) {
    return update<operation::bit_or>(address, value, order);
  }
  template <word T>
  SLABKIT_INLINE static T fetch_and(T* address, operand<T> value, update_order auto order) {
    return update<operation::bit_and>(address, value, order);
  }
  template <std::unsigned_integral T>
  SLABKIT_INLINE static T fetch_max(T* address, operand<T> value, update_order auto order) {
    return update<operation::max>(address, value, order);
  }

  /// A posted atomic gives no result, so no acquire can follow from it. It is cheaper than a `fetch_` whose result is
  /// ignored: in a kernel with a fence, that one still sends it back.
  template <word T>
  SLABKIT_INLINE static void post_add([[maybe_unused]] T* address, [[maybe_unused]] operand<T> value,
                                      store_order auto order) {
    fence(order);
    SLABKIT_POST("add.u", address, value);
  }
  template <word T>
  SLABKIT_INLINE static void post_and([[maybe_unused]] T* address, [[maybe_unused]] operand<T> value,
                                      store_order auto order) {
    fence(order);
    SLABKIT_POST("and.b", address, value);
  }

  template <ordering Order>
  SLABKIT_INLINE static void fence(order<Order> /*order*/) {
    if constexpr (Order == ordering::seq_cst) {
      NV_IF_TARGET(NV_IS_DEVICE, (asm volatile("fence.sc.gpu;" :: : "memory");))
    } else if constexpr (Order == ordering::acq_rel) {
      NV_IF_TARGET(NV_IS_DEVICE, (asm volatile("fence.acq_rel.gpu;" :: : "memory");))
    } else if constexpr (Order == ordering::acquire) {
      NV_IF_ELSE_TARGET(NV_PROVIDES_SM_90, (asm volatile("fence.acquire.gpu;" :: : "memory");), (fence(acq_rel{});))
    } else if constexpr (Order == ordering::release) {
      NV_IF_ELSE_TARGET(NV_PROVIDES_SM_90, (asm volatile("fence.release.gpu;" :: : "memory");), (fence(acq_rel{});))
    }
  }

 private:
  enum class operation : std::uint8_t { compare_exchange, exchange, add, bit_or, bit_and, max };

  template <operation Operation, class Bits>
  __device__ __forceinline__ static Bits apply(Bits* address, Bits value, [[maybe_unused]] Bits expected) {
    __builtin_assume(__isGlobal(address));
    if constexpr (Operation == operation::compare_exchange)
      return atomicCAS(address, expected, value);
    else if constexpr (Operation == operation::exchange)
      return atomicExch(address, value);
    else if constexpr (Operation == operation::add)
      return atomicAdd(address, value);
    else if constexpr (Operation == operation::bit_or)
      return atomicOr(address, value);
    else if constexpr (Operation == operation::bit_and)
      return atomicAnd(address, value);
    else
      return atomicMax(address, value);
  }

  template <operation Operation, word T, class Order>
  SLABKIT_INLINE static T update([[maybe_unused]] T* address, [[maybe_unused]] T value, Order /*order*/,
                                 [[maybe_unused]] T expected = 0) {
    using bits [[maybe_unused]] = std::conditional_t<sizeof(T) == 4, unsigned, unsigned long long>;
    T before{};
    if constexpr (Order::releases) fence(release{});
    NV_IF_TARGET(NV_IS_DEVICE,
                 (before = static_cast<T>(apply<Operation, bits>(reinterpret_cast<bits*>(address), value, expected));))
    if constexpr (Order::acquires) fence(acquire{});
    return before;
  }
};

}  // namespace slabkit::detail

#undef SLABKIT_LOAD_WORD
#undef SLABKIT_LOAD_CHUNK
#undef SLABKIT_POST
