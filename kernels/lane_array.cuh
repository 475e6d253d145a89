// An array of a lane's own that is quick whichever element each lane wants.
#pragma once

#include <cstdint>

#include <cuda/std/array>
#include <cuda/std/bit>

#include <slabkit/kernels/backend.cuh>

namespace slabkit::detail {

template <backend Backend, class T, int Size>
class lane_array {
 public:
  [[nodiscard]] SLABKIT_INLINE T get(int i) const { return elements_[i]; }
  SLABKIT_INLINE void set(int i, const T& value) { elements_[i] = value; }

 private:
  T elements_[Size];
};

#ifdef __CUDACC__
/// Each lane has one bank of shared memory. So a kernel can have one such array of a type, and a block must be one
/// warp.
template <class T, int Size>
class lane_array<gpu, T, Size> {
  static constexpr int words_each = sizeof(T) / sizeof(std::uint32_t);
  using words = cuda::std::array<std::uint32_t, words_each>;

 public:
  [[nodiscard]] SLABKIT_INLINE T get(int i) const {
    words got;
    SLABKIT_UNROLL
    for (int w = 0; w < words_each; ++w) got[w] = word((i * words_each) + w);
    return cuda::std::bit_cast<T>(got);
  }

  SLABKIT_INLINE void set(int i, const T& value) {
    const auto given = cuda::std::bit_cast<words>(value);
    SLABKIT_UNROLL
    for (int w = 0; w < words_each; ++w) word((i * words_each) + w) = given[w];
  }

 private:
  SLABKIT_INLINE static std::uint32_t& word([[maybe_unused]] int number) {
    NV_IF_ELSE_TARGET(
        NV_IS_DEVICE,
        (__shared__ std::uint32_t banks[Size * words_each][gpu::warp_size]; return banks[number][threadIdx.x];),
        (__builtin_unreachable();))
  }
};
#endif

}  // namespace slabkit::detail
