// Gives a CUB algorithm its scratch memory.
#pragma once

#ifdef __CUDACC__
#include <algorithm>
#include <cstddef>
#include <type_traits>

#include <slabkit/kernels/buffer.cuh>

namespace slabkit::detail {

/// Calls `algorithm(memory, bytes)` twice, as CUB asks: once to learn `bytes`, and once to run.
template <class Algorithm>
void call_cub(const char* name, stream_ref<gpu> stream, Algorithm algorithm) {
  std::size_t bytes = 0;
  check(algorithm(nullptr, bytes), name);
  const scratch<std::byte, gpu> memory(std::max<std::size_t>(bytes, 1), stream);
  check(algorithm(memory.data(), bytes), name);
}

template <class T>
struct stand_in {
  alignas(T) unsigned char bytes[sizeof(T)];
  SLABKIT_INLINE operator const T&() const { return *reinterpret_cast<const T*>(bytes); }
};

/// CUB declares arrays of its items, so a type with no default constructor is given to it as bytes.
template <class T>
auto* for_cub(T* items) {
  if constexpr (std::is_default_constructible_v<std::remove_const_t<T>>)
    return items;
  else if constexpr (std::is_const_v<T>)
    return reinterpret_cast<const stand_in<std::remove_const_t<T>>*>(items);
  else
    return reinterpret_cast<stand_in<T>*>(items);
}

}  // namespace slabkit::detail
#endif
