// The stress test: long runs of real threads, in which every operation is accounted for.
#pragma once

#include <cstdint>
#include <stdexcept>

namespace slabkit::stress {

/// The map's contents or answers disagree with the books.
struct discrepancy : std::runtime_error {
  using std::runtime_error::runtime_error;
};

enum class workload : std::uint8_t { hot, zipf, uniform, churn };

/// A run ends after the first round that reaches either limit.
struct plan {
  workload kind;
  std::uint64_t operations;
  double seconds;
  std::uint64_t keys;  ///< How many a Zipf or uniform workload draws from.
  std::uint64_t seed;
};

struct report {
  std::uint64_t operations = 0;
  std::uint64_t updates = 0;
  std::uint64_t effective = 0;  ///< The updates that changed the map.
  double seconds = 0;
  std::uint64_t keys_left = 0;
  std::uint64_t bytes_left = 0;
};

bool is_on_gpu();

/// Throws `discrepancy`, or whatever the map throws.
report run(const plan& chosen);

}  // namespace slabkit::stress
