// The exceptions that slabkit throws, beside the standard library's for bad arguments.
#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>

namespace slabkit {

/// A CUDA call failed. The message names the call.
struct cuda_error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// `validate` found a damaged structure. The message names the invariant.
struct broken_invariant : std::logic_error {
  using std::logic_error::logic_error;
};

/// The pool was full. What was accepted stays; `count()` items were not.
class out_of_memory : public std::runtime_error {
 public:
  explicit out_of_memory(std::size_t count)
      : std::runtime_error("slabkit: out of memory: " + std::to_string(count) + " items were not stored"),
        count_(count) {}

  /// For a request that is not about items, such as a `reserve` past the pool's limit.
  explicit out_of_memory(const std::string& request) : std::runtime_error("slabkit: out of memory: " + request) {}

  [[nodiscard]] std::size_t count() const noexcept { return count_; }

 private:
  std::size_t count_ = 0;
};

}  // namespace slabkit
