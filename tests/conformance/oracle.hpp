// What the standard library answers to the suite's calls, and seeded calls to put to it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include <slabkit/kernels/simulated/dice.hpp>
#include <slabkit/tests/conformance/driver.hpp>

namespace slabkit::conformance {

/// A `std::multimap`, whose keys stay unique unless the structure under test is a multimap.
class oracle {
 public:
  answer apply(call made, std::size_t limit);
  [[nodiscard]] std::vector<element> contents() const;

  /// Makes the calls on both, and throws unless the results agree. Ref calls on several threads must commute.
  void compare(structure& target, const std::vector<call>& calls, const manner& with = {});
  void compare_contents(structure& target) const;

 private:
  using iterator = std::multimap<id, id>::iterator;

  answer store(const call& made);
  std::pair<iterator, iterator> span_of(const call& made);
  void adopt_choices(structure& target, const std::vector<call>& calls);

  std::multimap<id, id> items_;
};

/// Draws calls on a fixed set of keys: dense runs, scattered keys, and the extremes of the type.
class call_source {
 public:
  call_source(std::uint64_t seed, std::size_t keys);

  /// Each has a value of its own, except that `erase_pair` takes an earlier call's.
  call next(op what);
  call next(op what, id key);
  std::vector<call> batch(op what, std::size_t count);
  [[nodiscard]] const std::vector<id>& keys() const { return keys_; }

  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices[chance.below(choices.size())];
  }

  simulator::dice chance;

 private:
  std::vector<id> keys_;
  std::vector<call> inserted_;
};

}  // namespace slabkit::conformance
