// Gives a CUB algorithm its scratch memory.
#pragma once

#ifdef __CUDACC__
#include <algorithm>
#include <cstddef>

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

}  // namespace slabkit::detail
#endif
