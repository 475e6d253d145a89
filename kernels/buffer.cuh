// Arrays in a backend's memory.
#pragma once

#include <cstddef>
#include <iterator>
#include <limits>
#include <memory>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>

#include <slabkit/kernels/backend.cuh>
#include <slabkit/kernels/cell.cuh>

namespace slabkit {
namespace detail {

template <class T>
std::size_t bytes_of(std::size_t count) {
  if (count > std::numeric_limits<std::size_t>::max() / sizeof(T)) throw std::length_error("slabkit: array too long");
  return count * sizeof(T);
}

template <class T, class Backend, class Deleter>
class array {
  static_assert(std::is_trivially_copyable_v<T>, "slabkit stores only trivially copyable types");

 public:
  array() = default;
  array(array&& other) noexcept : memory_(std::move(other.memory_)), size_(std::exchange(other.size_, 0)) {}
  array& operator=(array&& other) noexcept {
    memory_ = std::move(other.memory_);
    size_ = std::exchange(other.size_, 0);
    return *this;
  }
  ~array() = default;

  [[nodiscard]] T* data() const { return static_cast<T*>(memory_.get()); }
  [[nodiscard]] T* begin() const { return data(); }
  [[nodiscard]] T* end() const { return data() + size_; }
  [[nodiscard]] std::size_t size() const { return size_; }

  void zero(stream_ref<Backend> stream = {}) { Backend::zero(data(), size_ * sizeof(T), stream); }

  /// Waits for `stream`.
  [[nodiscard]] std::vector<T> to_vector(stream_ref<Backend> stream = {}) const {
    std::vector<std::conditional_t<std::is_same_v<T, bool>, char, T>> host(size_);
    Backend::copy(host.data(), data(), size_ * sizeof(T), stream);
    Backend::wait(stream);
    if constexpr (std::is_same_v<T, bool>)
      return {host.begin(), host.end()};
    else
      return host;
  }

 protected:
  array(void* memory, std::size_t size, Deleter deleter) : memory_(memory, deleter), size_(size) {}

 private:
  std::unique_ptr<void, Deleter> memory_;
  std::size_t size_ = 0;
};

template <class Backend>
struct free_now {
  void operator()(void* memory) const { Backend::deallocate(memory); }
};

template <class Backend>
struct free_in_stream {
  stream_ref<Backend> stream;
  void operator()(void* memory) const { Backend::deallocate_scratch(memory, stream); }
};

}  // namespace detail

/// A move-only array. On the GPU, freeing it waits for the device.
template <class T, backend Backend = gpu>
class buffer : public detail::array<T, Backend, detail::free_now<Backend>> {
  using base = detail::array<T, Backend, detail::free_now<Backend>>;

 public:
  buffer() = default;

  /// `size` elements, not initialized.
  explicit buffer(std::size_t size)
      : base(size == 0 ? nullptr : Backend::allocate(detail::bytes_of<T>(size)), size, {}) {}

  /// A copy of `host`, complete on return.
  explicit buffer(const std::vector<T>& host, stream_ref<Backend> stream = {}) : buffer(host.size()) {
    if constexpr (std::is_same_v<T, bool>) {
      Backend::copy(this->data(), std::vector<char>(host.begin(), host.end()).data(), host.size(), stream);
    } else {
      Backend::copy(this->data(), host.data(), host.size() * sizeof(T), stream);
    }
    Backend::wait(stream);
  }
};

/// An uninitialized array that is allocated and freed in the order of one stream. It never waits, and can be captured
/// in a graph.
template <class T, backend Backend = gpu>
class scratch : public detail::array<T, Backend, detail::free_in_stream<Backend>> {
  using base = detail::array<T, Backend, detail::free_in_stream<Backend>>;

 public:
  scratch() = default;
  scratch(std::size_t size, stream_ref<Backend> stream)
      : base(size == 0 ? nullptr : Backend::allocate_scratch(detail::bytes_of<T>(size), stream), size, {stream}) {}
};

/// One value from the backend's memory, which nothing may be writing. Waits for `stream`.
template <backend Backend, class T>
[[nodiscard]] T fetch(const T* address, stream_ref<Backend> stream = {}) {
  cell<T> host{};
  Backend::copy(&host, address, sizeof(T), stream);
  Backend::wait(stream);
  return host.value();
}

/// Throws `std::invalid_argument` if an iterator is a plain pointer, or a standard container's, to memory that the
/// backend cannot reach. Other iterators, such as Thrust's, are trusted.
template <backend Backend, class... Iterators>
void require_accessible(const Iterators&... iterators) {
  const auto check_one = []<class Iterator>([[maybe_unused]] const Iterator& iterator) {
    if constexpr (std::contiguous_iterator<Iterator>) Backend::require_accessible(std::to_address(iterator));
  };
  (check_one(iterators), ...);
}

}  // namespace slabkit
