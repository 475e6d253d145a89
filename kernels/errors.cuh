// The exceptions that slabkit throws, beside the standard library's for bad arguments.
#pragma once

#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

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

  /// For a batch that must not be repeated whole. `taken` has a flag for each of its items.
  out_of_memory(std::size_t count, std::vector<bool> taken) : out_of_memory(count) {
    taken_ = std::make_shared<const std::vector<bool>>(std::move(taken));
  }

  /// For a request that is not about items, such as a `reserve` past the pool's limit.
  explicit out_of_memory(const std::string& request) : std::runtime_error("slabkit: out of memory: " + request) {}

  [[nodiscard]] std::size_t count() const noexcept { return count_; }

  /// After a multimap's plain `insert`: whether item `index` of the batch went in and was erased by another thread
  /// before it could be withdrawn. A repeat leaves such items out. After any other call it is false.
  [[nodiscard]] bool taken(std::size_t index) const { return taken_ && taken_->at(index); }

 private:
  std::size_t count_ = 0;
  std::shared_ptr<const std::vector<bool>> taken_;  // Shared, since copying an exception must not throw.
};

}  // namespace slabkit
