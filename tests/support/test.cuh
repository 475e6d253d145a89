// What every test includes: doctest, and the backend that the build chose with -DSLABKIT_BACKEND.
#pragma once

#include <cstddef>
#include <string_view>
#include <type_traits>

#define DOCTEST_CONFIG_SUPER_FAST_ASSERTS
#include <doctest/doctest.h>

#include <slabkit/kernels/backend.cuh>
#include <slabkit/kernels/buffer.cuh>
#include <slabkit/tests/support/requirement.hpp>

#ifdef SLABKIT_SIMULATED
#include <slabkit/kernels/simulated.cuh>
#endif

namespace slabkit::testing {

using Backend = SLABKIT_BACKEND;

inline constexpr bool on_gpu = !Backend::on_host;
inline constexpr bool on_cpu = std::is_same_v<Backend, cpu>;
inline constexpr bool on_simulator = !on_gpu && !on_cpu;

/// A size that suits the speed of the backend under test.
constexpr std::size_t scaled(std::size_t for_gpu, std::size_t for_cpu, std::size_t for_simulator) {
  if (on_gpu) return for_gpu;
  return on_cpu ? for_cpu : for_simulator;
}

/// Reports, without failing, that the rest of a test does not apply: `if (...) return skip("why");`.
inline void skip(std::string_view reason) { MESSAGE("skipped: ", reason); }

inline const bool requirement_is_stated = (backend_is_available = &Backend::available) != nullptr;

}  // namespace slabkit::testing
