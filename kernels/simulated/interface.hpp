// What the compiled part of the simulator offers to `slabkit::simulated`, which documents the calls.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>

#include <slabkit/kernels/cpu/memory.cuh>
#include <slabkit/kernels/words.cuh>

namespace slabkit {

/// Which schedules to run. In the environment, SLABKIT_SEED picks one alone and SLABKIT_SCHEDULES sets their number.
struct exploration {
  std::uint64_t schedules = 1000;
  std::uint64_t first_seed = 1;
  /// The steps without a lane finishing or calling `now` that count as a livelock.
  std::uint64_t patience = 20'000'000;
  /// Whether a coherent load may miss writes that no release and acquire have ordered before it.
  bool weak_memory = true;
};

/// What an exploration did.
struct coverage {
  std::uint64_t schedules = 0;
  std::uint64_t steps = 0;
  std::map<std::string, std::uint64_t> paths;

  [[nodiscard]] std::uint64_t reached(const std::string& path) const {
    const auto found = paths.find(path);
    return found == paths.end() ? 0 : found->second;
  }
};

/// The message gives the cause, the seed and the last steps.
class simulation_failure : public std::runtime_error {
 public:
  simulation_failure(const std::string& message, std::uint64_t seed) : std::runtime_error(message), seed_(seed) {}

  [[nodiscard]] std::uint64_t seed() const noexcept { return seed_; }

 private:
  std::uint64_t seed_;
};

namespace simulator {

inline constexpr int resident_warps = 8;

enum class read : std::uint8_t { coherent, acquiring, hint };
enum class operation : std::uint8_t { store, compare_exchange, exchange, add, subtract, bit_or, bit_and, max };
enum class collective : std::uint8_t { ballot, match, shuffle, sum, sync };

using task = std::function<void(std::size_t)>;

coverage explore(const exploration& plan, const std::function<void(std::uint64_t)>& scenario);
std::uint64_t random(std::uint64_t bound);
std::uint64_t steps();
std::uint64_t now();
void freeze(std::uint64_t steps, bool whole_warp);
void fail_allocation(std::uint64_t granted, std::uint64_t refused);
std::uint64_t times_reached(const char* path);
void reached(const char* path);
bool may_allocate();

void launch(std::size_t count, const task& body);
void concurrently(int count, const task& work);

std::uint64_t load(const void* address, int bytes, read kind);
std::uint64_t update(operation kind, void* address, int bytes, std::uint64_t value, std::uint64_t expected,
                     ordering strength);
void fence(ordering strength);
/// Checks a chunk's alignment, and picks which of its words moves first.
std::uint64_t first_word(const void* chunk_address, int words);

int lane_id();
lane_mask active_lanes();
std::uint32_t meet(collective kind, lane_mask lanes, std::uint64_t value, int source);
std::uint32_t home();
void pause();

/// Forgets what is known about new memory, and fills its start with garbage.
void* scramble(void* memory, std::size_t bytes);
void note_allocated(const void* block, std::size_t bytes);
void note_freed(const void* block, std::size_t bytes);

/// The simulator's host threads share one real thread, so a `std::mutex` held across a launch would hang it.
class mutex {
 public:
  void lock() {
    // While a failure unwinds, the holder may have been abandoned.
    while (held_ && std::uncaught_exceptions() == 0) launch(1, [](std::size_t /*thread*/) { pause(); });
    held_ = true;
  }
  void unlock() { held_ = false; }

 private:
  bool held_ = false;
};

/// As the CPU backend's, but small ones are kept for the next schedule, which saves their page faults.
class address_space {
 public:
  explicit address_space(std::size_t max_bytes);
  address_space(const address_space&) = delete;
  address_space& operator=(const address_space&) = delete;
  ~address_space();

  [[nodiscard]] std::byte* data() const;
  void commit(std::size_t bytes);

  struct mapping;

 private:
  std::unique_ptr<mapping> mapping_;
  std::size_t committed_ = 0;
};

}  // namespace simulator
}  // namespace slabkit
