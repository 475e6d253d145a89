// Fills an array with any trivially copyable value, at the speed of memory and at any alignment.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <stdexcept>
#include <type_traits>

#include <slabkit/kernels/backend.cuh>
#include <slabkit/kernels/buffer.cuh>

namespace slabkit {
namespace detail {

/// Writes a value of `Size` bytes over and over, in aligned chunks of 16. The chunks repeat with a period, so a thread
/// works out one and stores it at several places, a whole number of periods apart.
template <std::size_t Size>
class repeater {
  using chunk_type = chunk<std::uint32_t>;
  static constexpr std::size_t chunk_bytes = sizeof(chunk_type);
  static constexpr std::size_t period = Size / std::gcd(Size, chunk_bytes);
  static constexpr std::size_t pattern_words = ((Size + chunk_bytes) / 4) + 2;
  static constexpr std::size_t stride = 256 * period;
  static constexpr std::size_t stores = period <= 4 ? 4 : 16;  // A longer period makes a chunk dearer to work out.

 public:
  repeater(void* first, std::size_t bytes, const std::array<std::byte, Size>& value)
      : first_(static_cast<std::uint8_t*>(first)),
        bytes_(bytes),
        head_(std::min(bytes, (0 - reinterpret_cast<std::uintptr_t>(first)) % chunk_bytes)),
        chunks_((bytes - head_) / chunk_bytes) {
    auto* pattern = reinterpret_cast<std::byte*>(pattern_);
    for (std::size_t i = 0; i < 4 * pattern_words; ++i) pattern[i] = value[i % Size];
  }

  [[nodiscard]] std::size_t threads() const { return ((chunks_ / (stride * stores)) + 1) * stride; }

  SLABKIT_INLINE void operator()(std::size_t thread) const {
    const std::size_t start = (thread / stride * stride * stores) + (thread % stride);
    const auto phase = static_cast<std::uint32_t>((head_ + (thread % period * chunk_bytes)) % Size);
    chunk_type mine;
    SLABKIT_UNROLL
    for (int i = 0; i < chunk_type::size; ++i) mine.words[i] = word_at(phase + (4 * i));

    auto* chunks = reinterpret_cast<chunk_type*>(first_ + head_);
    SLABKIT_UNROLL
    for (std::size_t i = 0; i < stores; ++i) {
      if (start + (i * stride) < chunks_) chunks[start + (i * stride)] = mine;
    }
    if (thread < head_) write_byte(thread);
    if (thread < chunk_bytes) write_byte(head_ + (chunks_ * chunk_bytes) + thread);
  }

 private:
  [[nodiscard]] SLABKIT_INLINE std::uint32_t word_at(std::uint32_t byte) const {
    const std::uint64_t both = (std::uint64_t{pattern_[(byte / 4) + 1]} << 32) | pattern_[byte / 4];
    return static_cast<std::uint32_t>(both >> (8 * (byte % 4)));
  }

  SLABKIT_INLINE void write_byte(std::size_t at) const {
    if (at < bytes_) first_[at] = static_cast<std::uint8_t>(word_at(at % Size));
  }

  std::uint8_t* first_;
  std::size_t bytes_;
  std::size_t head_;  ///< The bytes before the first whole chunk.
  std::size_t chunks_;
  std::uint32_t pattern_[pattern_words];  ///< The value, and as much again as a chunk can overhang.
};

#ifdef __CUDACC__
/// Unlike `gpu::launch`, this reads the pattern where it arrives, and does not copy it to each thread's stack.
template <class Repeater>
__global__ void __launch_bounds__(block_threads) fill_kernel(const __grid_constant__ Repeater write) {
  write((std::size_t{blockIdx.x} * block_threads) + threadIdx.x);
}

template <class T>
void fill_on_gpu(T* first, std::size_t count, const T& value, cudaStream_t stream) {
  static_assert(sizeof(T) <= 32'000, "slabkit: fill passes its value to a kernel, which takes at most 32,000 bytes");
  std::array<std::byte, sizeof(T)> bytes;
  std::memcpy(bytes.data(), &value, sizeof(T));
  if (std::count(bytes.begin(), bytes.end(), bytes[0]) == sizeof(T)) {
    return check(cudaMemsetAsync(first, static_cast<int>(bytes[0]), count * sizeof(T), stream), "cudaMemsetAsync");
  }
  const repeater<sizeof(T)> write(first, count * sizeof(T), bytes);
  fill_kernel<<<static_cast<unsigned>(write.threads() / block_threads), block_threads, 0, stream>>>(write);
  check(cudaGetLastError(), "fill kernel launch");
}
#endif

}  // namespace detail

/// Sets every element of [first, last) to `value`, in the order of `stream`. It can be captured in a graph.
template <backend Backend = gpu, class T>
void fill_async(T* first, T* last, const std::type_identity_t<T>& value,
                [[maybe_unused]] stream_ref<Backend> stream = {}) {
  static_assert(std::is_trivially_copyable_v<T>, "slabkit: fill takes only trivially copyable types");
  if (last < first) throw std::invalid_argument("slabkit: fill: the range ends before it begins");
  if (first == last) return;
  require_accessible<Backend>(first);
  if constexpr (Backend::on_host) {
    std::fill(first, last, value);
  } else {
#ifdef __CUDACC__
    detail::fill_on_gpu(first, static_cast<std::size_t>(last - first), value, stream.get());
#endif
  }
}

/// The same, and waits for `stream`.
template <backend Backend = gpu, class T>
void fill(T* first, T* last, const std::type_identity_t<T>& value, stream_ref<Backend> stream = {}) {
  fill_async<Backend>(first, last, value, stream);
  Backend::wait(stream);
}

}  // namespace slabkit
