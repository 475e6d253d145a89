// The GPU backend's atomics, for CPU threads. `kernels/gpu/atomics.cuh` documents each call.
#pragma once

#include <cstdint>

#include <cuda/atomic>
#include <nv/target>

#include <slabkit/kernels/words.cuh>

namespace slabkit::detail {

class cpu_atomics {
 public:
  template <word T, load_order Order>
  SLABKIT_HD static T load(const T* address, Order /*order*/) {
    return at(address).load(Order::acquires || fences_are_invisible ? cuda::memory_order_acquire
                                                                    : cuda::memory_order_relaxed);
  }

  template <word T>
  SLABKIT_HD static chunk<T> load(const chunk<T>* address, load_order auto order) {
    // Compilers leave a loop of atomics rolled, and its result would then stall on its way through the stack.
    const T* const words = address->words;
    if constexpr (chunk<T>::size == 2)
      return chunk<T>{{load(words, order), load(words + 1, order)}};
    else
      return chunk<T>{{load(words, order), load(words + 1, order), load(words + 2, order), load(words + 3, order)}};
  }

  template <word T>
  SLABKIT_HD static T load_line(const T* address, relaxed order) {
    [[maybe_unused]] const std::uintptr_t other_half = reinterpret_cast<std::uintptr_t>(address) ^ 64;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a prefetch may name any address.
    NV_IF_TARGET(NV_IS_HOST, (__builtin_prefetch(reinterpret_cast<const void*>(other_half));))
    return load(address, order);
  }

  template <class T>
  SLABKIT_HD static T load_hint(const T* address) {
    return load(address, relaxed{});
  }

  template <word T, store_order Order>
  SLABKIT_HD static void store(T* address, operand<T> value, Order /*order*/) {
    at(address).store(
        value, Order::releases || fences_are_invisible ? cuda::memory_order_release : cuda::memory_order_relaxed);
  }

  template <word T>
  SLABKIT_HD static void store(chunk<T>* address, const chunk<T>& value, relaxed order) {
    for (int i = 0; i < chunk<T>::size; ++i) store(&address->words[i], value.words[i], order);
  }

  template <word T>
  SLABKIT_HD static bool compare_exchange(T* address, T& expected, operand<T> desired, update_order auto order) {
    return at(address).compare_exchange_strong(expected, desired, standard(order));
  }
  template <word T>
  SLABKIT_HD static T exchange(T* address, operand<T> value, update_order auto order) {
    return at(address).exchange(value, standard(order));
  }
  template <word T>
  SLABKIT_HD static T fetch_add(T* address, operand<T> value, update_order auto order) {
    return at(address).fetch_add(value, standard(order));
  }
  template <word T>
  SLABKIT_HD static T fetch_sub(T* address, operand<T> value, update_order auto order) {
    return at(address).fetch_sub(value, standard(order));
  }
  template <word T>
  SLABKIT_HD static T fetch_or(T* address, operand<T> value, update_order auto order) {
    return at(address).fetch_or(value, standard(order));
  }
  template <word T>
  SLABKIT_HD static T fetch_and(T* address, operand<T> value, update_order auto order) {
    return at(address).fetch_and(value, standard(order));
  }
  template <word T>
  SLABKIT_HD static void post_add(T* address, operand<T> value, store_order auto order) {
    fetch_add(address, value, order);
  }
  template <word T>
  SLABKIT_HD static void post_and(T* address, operand<T> value, store_order auto order) {
    fetch_and(address, value, order);
  }
  template <std::unsigned_integral T>
  SLABKIT_HD static T fetch_max(T* address, operand<T> value, update_order auto order) {
    T seen = load(address, relaxed{});
    while (!compare_exchange(address, seen, seen < value ? value : seen, order)) {
    }
    return seen;
  }

  template <ordering Order>
  SLABKIT_HD static void fence(order<Order> strength) {
    if constexpr (Order == ordering::seq_cst) {
      cuda::atomic_thread_fence(cuda::memory_order_seq_cst);
    } else if constexpr (Order != ordering::relaxed) {
      cuda::atomic_thread_fence(standard(strength));
    }
  }

 private:
  // ThreadSanitizer ignores fences, so under it each access carries the order that a fence could have given it.
#ifdef __SANITIZE_THREAD__
  static constexpr bool fences_are_invisible = true;
#else
  static constexpr bool fences_are_invisible = false;
#endif

  template <class T>
  SLABKIT_HD static cuda::atomic_ref<T> at(const T* address) {
    return cuda::atomic_ref<T>(*const_cast<T*>(address));
  }

  template <class Order>
  SLABKIT_HD static constexpr cuda::memory_order standard(Order /*order*/) {
    if (fences_are_invisible || (Order::acquires && Order::releases)) return cuda::memory_order_acq_rel;
    if (Order::acquires) return cuda::memory_order_acquire;
    return Order::releases ? cuda::memory_order_release : cuda::memory_order_relaxed;
  }
};

}  // namespace slabkit::detail
