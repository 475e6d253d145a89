// The times in a history.
#pragma once

#include <cstdint>
#include <vector>

#include <slabkit/kernels/buffer.cuh>

namespace slabkit::history {

/// Gives a different, rising time at each call, from any thread. A call that ends before another starts is ordered
/// before it.
template <backend Backend>
struct clock_ref {
  std::uint64_t* ticks;

  [[nodiscard]] SLABKIT_HD std::uint64_t now() const {
    // The simulator's own clock is no acquire, so it leaves hints as stale as they were.
    if constexpr (requires { Backend::now(); })
      return Backend::now();
    else
      return Backend::fetch_add(ticks, 1, acq_rel{});
  }
};

template <backend Backend>
class clock {
 public:
  [[nodiscard]] clock_ref<Backend> ref() const { return {ticks_.data()}; }

 private:
  buffer<std::uint64_t, Backend> ticks_{std::vector<std::uint64_t>{1}};
};

}  // namespace slabkit::history
