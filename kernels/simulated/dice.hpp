// The simulator's only source of choice.
#pragma once

#include <bit>
#include <cstdint>
#include <initializer_list>

#include <slabkit/kernels/words.cuh>

namespace slabkit::simulator {

/// SplitMix64. The standard distributions differ between libraries, and a seed must mean the same everywhere.
class dice {
 public:
  dice() = default;
  explicit dice(std::uint64_t seed) : state_(seed) { state_ = roll(); }

  std::uint64_t roll() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  std::uint64_t below(std::uint64_t bound) { return bound == 0 ? 0 : roll() % bound; }

  /// `odds` is a power of two, or zero for never.
  bool one_in(std::uint32_t odds) { return odds != 0 && (roll() & (odds - 1)) == 0; }

  std::uint32_t one_of(std::initializer_list<std::uint32_t> choices) { return choices.begin()[below(choices.size())]; }

  int lane_of(lane_mask lanes) {
    const int start = static_cast<int>(roll() % 32);
    return (start + std::countr_zero(std::rotr(lanes, start))) % 32;
  }

 private:
  std::uint64_t state_ = 0;
};

/// The odds that one launch runs under. They vary widely, because each kind of race favours its own.
struct temperament {
  /// At a change point, PCT drops the running warp below all others; a random schedule lifts any warp above them.
  bool by_priority = false;
  std::uint32_t steps_between_changes = 1;
  std::uint32_t lane_switch = 1;
  std::uint32_t stall = 0;
  std::uint32_t divergence = 0;
  std::uint32_t stale_load = 0;
  std::uint32_t stale_hint = 0;
  std::uint32_t homes = 1;

  static temperament draw(dice& chance) {
    temperament odds;
    odds.by_priority = chance.one_in(2);
    odds.steps_between_changes = odds.by_priority ? chance.one_of({64, 256, 1024, 4096}) : chance.one_of({1, 8, 64});
    odds.lane_switch = chance.one_of({2, 8, 32});
    odds.stall = odds.by_priority ? chance.one_of({0, 2}) : chance.one_of({0, 64});
    odds.divergence = chance.one_of({0, 0, 64, 4});
    odds.stale_load = chance.one_of({0, 16, 2});
    odds.stale_hint = chance.one_of({0, 8, 2, 1});
    odds.homes = chance.one_of({2, 16, 8448});
    return odds;
  }
};

}  // namespace slabkit::simulator
