// Memory and streams for backends that run on the host. A call does its work before it returns, so a stream is only
// a name.
#pragma once

#include <cstddef>
#include <cstring>
#include <mutex>
#include <new>

#include <sys/mman.h>

#include <slabkit/kernels/errors.cuh>

namespace slabkit::detail {

/// Reserves `max_bytes` of addresses, of which `commit` backs a prefix with memory of unspecified content.
class host_address_space {
 public:
  explicit host_address_space(std::size_t max_bytes)
      : base_(mmap(nullptr, max_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)),
        reserved_(max_bytes) {
    if (base_ == MAP_FAILED) throw out_of_memory("mmap could not reserve the addresses");
    // Searches jump all over a pool, so with small pages most steps would miss the TLB. It is only advice.
    if (max_bytes > small_pages_bytes)
      madvise(data() + small_pages_bytes, max_bytes - small_pages_bytes, MADV_HUGEPAGE);
  }

  host_address_space(const host_address_space&) = delete;
  host_address_space& operator=(const host_address_space&) = delete;
  ~host_address_space() { munmap(base_, reserved_); }

  [[nodiscard]] std::byte* data() const { return static_cast<std::byte*>(base_); }

  void commit(std::size_t bytes) {
    if (bytes > reserved_) throw out_of_memory("a request exceeds the reserved addresses");
    if (mprotect(base_, bytes, PROT_READ | PROT_WRITE) != 0) throw out_of_memory("mprotect found the host full");
  }

 private:
  /// A pool's start holds sparse tables, and all of a small pool.
  static constexpr std::size_t small_pages_bytes = std::size_t{4} << 20;

  void* base_;
  std::size_t reserved_;
};

class host_memory {
 public:
  static constexpr bool on_host = true;
  using address_space = host_address_space;
  struct stream_ref {};
  using stream = stream_ref;
  using mutex = std::mutex;

  static bool available() { return true; }
  static void wait(stream_ref /*on*/ = {}) {}

  static void* allocate(std::size_t bytes) { return ::operator new(bytes, alignment); }
  static void deallocate(void* memory) noexcept { ::operator delete(memory, alignment); }
  static void* allocate_scratch(std::size_t bytes, stream_ref /*on*/) { return allocate(bytes); }
  static void deallocate_scratch(void* memory, stream_ref /*on*/) noexcept { deallocate(memory); }

  static void copy(void* to, const void* from, std::size_t bytes, stream_ref /*on*/ = {}) {
    if (bytes != 0) std::memcpy(to, from, bytes);
  }
  static void zero(void* memory, std::size_t bytes, stream_ref /*on*/ = {}) {
    if (bytes != 0) std::memset(memory, 0, bytes);
  }
  static void require_accessible(const void* /*pointer*/) {}

 private:
  static constexpr std::align_val_t alignment{256};  // As cudaMalloc's.
};

}  // namespace slabkit::detail
