// Device memory that grows at a fixed address.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <cuda.h>

#include <slabkit/kernels/gpu/runtime.cuh>

// Driver calls are looked up at run time, so that programs link and start on a machine with no driver.
#define SLABKIT_DRIVER(function) \
  driver_call<decltype(&(function))> { #function }

namespace slabkit::detail {

template <class Function>
struct driver_call {
  const char* name;

  [[nodiscard]] CUresult status(auto... arguments) const noexcept {
    void* function = nullptr;
    if (cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault, nullptr) != cudaSuccess ||
        function == nullptr) {
      return CUDA_ERROR_NOT_FOUND;
    }
    return reinterpret_cast<Function>(function)(arguments...);
  }

  void operator()(auto... arguments) const {
    const CUresult result = status(arguments...);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) throw out_of_memory(std::string(name) + " found the device full");
    if (result != CUDA_SUCCESS) {
      throw cuda_error(std::string("slabkit: ") + name + ": driver error " + std::to_string(result));
    }
  }
};

/// Reserves `max_bytes` of addresses, of which `commit` backs a prefix with memory of unspecified content.
class gpu_address_space {
 public:
  explicit gpu_address_space(std::size_t max_bytes) {
    check(cudaSetDevice(gpu_runtime::device()), "cudaSetDevice");  // The driver calls need its context.
    properties_.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties_.location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = gpu_runtime::device()};
    SLABKIT_DRIVER(cuMemGetAllocationGranularity)(&granule_, &properties_, CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    reserved_ = round_up(max_bytes, granule_);
    SLABKIT_DRIVER(cuMemAddressReserve)(&base_, reserved_, 0ULL, CUdeviceptr{}, 0ULL);
  }

  gpu_address_space(const gpu_address_space&) = delete;
  gpu_address_space& operator=(const gpu_address_space&) = delete;

  ~gpu_address_space() {
    static_cast<void>(cudaDeviceSynchronize());  // As cudaFree does: unmapping does not wait for kernels.
    CUdeviceptr at = base_;
    for (const std::size_t bytes : mappings_) {
      static_cast<void>(SLABKIT_DRIVER(cuMemUnmap).status(at, bytes));
      at += bytes;
    }
    static_cast<void>(SLABKIT_DRIVER(cuMemAddressFree).status(base_, reserved_));
  }

  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver's addresses are integers.
  [[nodiscard]] std::byte* data() const { return reinterpret_cast<std::byte*>(base_); }

  /// Makes the first `bytes` usable, or throws `out_of_memory` and changes nothing. It may wait for running kernels.
  void commit(std::size_t bytes) {
    if (bytes <= committed_) return;
    if (bytes > reserved_) throw out_of_memory("a request exceeds the reserved addresses");
    check(cudaSetDevice(gpu_runtime::device()), "cudaSetDevice");  // This thread may not have used the device yet.
    const std::size_t added = round_up(bytes, granule_) - committed_;
    CUmemGenericAllocationHandle memory{};
    SLABKIT_DRIVER(cuMemCreate)(&memory, added, &properties_, 0ULL);
    try {
      SLABKIT_DRIVER(cuMemMap)(base_ + committed_, added, 0ULL, memory, 0ULL);
      const CUmemAccessDesc access{.location = properties_.location, .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
      SLABKIT_DRIVER(cuMemSetAccess)(base_ + committed_, added, &access, 1ULL);
    } catch (...) {
      static_cast<void>(SLABKIT_DRIVER(cuMemUnmap).status(base_ + committed_, added));
      static_cast<void>(SLABKIT_DRIVER(cuMemRelease).status(memory));
      throw;
    }
    mappings_.push_back(added);
    committed_ += added;
    SLABKIT_DRIVER(cuMemRelease)(memory);  // The mapping keeps the memory alive.
  }

 private:
  CUmemAllocationProp properties_{};
  CUdeviceptr base_ = 0;
  std::size_t granule_ = 0;
  std::size_t reserved_ = 0;
  std::size_t committed_ = 0;
  std::vector<std::size_t> mappings_;
};

}  // namespace slabkit::detail

#undef SLABKIT_DRIVER
