// Calls that run at once on shared keys, with their history checked.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include <slabkit/tests/conformance/oracle.hpp>

namespace slabkit::conformance {

struct race_shape {
  std::size_t keys;
  std::size_t kernels;
  std::size_t warps;       ///< In each kernel.
  std::size_t most_lanes;  ///< Of each warp that make calls.
  std::size_t rounds;      ///< The calls of each such lane.
  std::size_t bulk_calls;
  std::size_t bulk_items;
};

class race {
 public:
  /// Fills the structure to a seeded level, and draws the calls under a seeded mix.
  race(structure& target, std::uint64_t seed, const race_shape& shape);

  /// Each kernel and bulk call has a stream of its own, and so has `beside`.
  void run(const std::function<void(void* stream)>& beside);

  /// Throws unless the history is legal, and the counts, the losses and the contents all agree with it. Gives the
  /// number of calls that found the pool full.
  std::size_t check();

 private:
  op draw_op(way how);
  std::vector<call> draw_script(const race_shape& shape);

  structure* target_;
  call_source source_;
  std::vector<op> favourites_;
  device::array<std::uint64_t> clock_{{1}};
  std::vector<element> before_;
  std::vector<job> jobs_;
};

/// Runs `work` on a structure in the pool, and throws unless destroying the structure gives all of its memory back.
void without_leaks(const device::pool& pool, const std::function<void(structure&)>& work);

/// The `count()` of the `out_of_memory` that `work` throws, or 0.
std::size_t items_refused(const std::function<void()>& work);

}  // namespace slabkit::conformance
