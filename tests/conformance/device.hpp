// The backend under test, behind plain functions. `device.cu` is compiled once for each backend.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

namespace slabkit::conformance::device {

enum class kind : std::uint8_t { gpu, cpu, simulated };
kind which();

/// A size that suits the backend. On the GPU, SLABKIT_SMALL=1 picks the CPU's, for running under a sanitizer.
std::size_t scaled(std::size_t for_gpu, std::size_t for_cpu, std::size_t for_simulator);
std::size_t resident_threads();

/// Each call has a host thread and a stream of its own. Returns when the streams are done.
void concurrently(int count, const std::function<void(int, void* stream)>& work);
void wait(void* stream = nullptr);

/// Writes the clock's time to `out`, in the stream's order.
void read_clock(std::uint64_t* clock, std::uint64_t* out, void* stream);

std::shared_ptr<void> allocate(std::size_t bytes);
std::shared_ptr<void> upload(const void* host, std::size_t bytes);
void download(void* host, const void* memory, std::size_t bytes);

template <class T>
class array {
 public:
  array() = default;
  explicit array(const std::vector<T>& host)
      : memory_(upload(host.data(), host.size() * sizeof(T))), size_(host.size()) {}

  [[nodiscard]] T* data() const { return static_cast<T*>(memory_.get()); }
  [[nodiscard]] std::vector<T> to_vector() const {
    std::vector<T> host(size_);
    download(host.data(), data(), size_ * sizeof(T));
    return host;
  }

 private:
  std::shared_ptr<void> memory_;
  std::size_t size_ = 0;
};

/// A `slab_allocator`.
class pool {
 public:
  pool(std::size_t initial_bytes, std::size_t max_bytes);

  [[nodiscard]] void* get() const { return allocator_.get(); }
  [[nodiscard]] std::size_t bytes_in_use() const;
  [[nodiscard]] std::size_t bytes_reserved() const;
  [[nodiscard]] std::size_t bytes_waiting() const;
  void collect(void* stream = nullptr) const;
  void reserve(std::size_t bytes) const;

 private:
  std::shared_ptr<void> allocator_;
};

}  // namespace slabkit::conformance::device
