// The backend for tests: a deterministic model of a GPU, with one fiber for each lane of a 32-lane warp.
//
// A seed decides everything that the hardware leaves open: which lane runs at each shared access, which lanes arrive
// together, and which loads are stale. `docs/checking.md` says what it can and cannot find. It needs a plain C++
// compiler and the library `slabkit::simulator`, and serves one host thread; `concurrently` stands in for more.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <type_traits>

#include <slabkit/kernels/backend.cuh>
#include <slabkit/kernels/simulated/interface.hpp>

// A trace then names the line that made an access, even in an unoptimized build.
#define SLABKIT_AT_CALLER [[gnu::always_inline]] static

namespace slabkit {

class simulated : public detail::host_memory {
 public:
  static constexpr const char* name = "simulated";
  static constexpr int warp_size = 32;
  using address_space = simulator::address_space;
  using mutex = simulator::mutex;

  /// Runs `scenario()` or `scenario(seed)` once for each seed. The scenario builds its own structures, and throws if it
  /// sees a wrong result. Any failure becomes a `simulation_failure` that names the seed.
  template <class Scenario>
  static coverage explore(const exploration& plan, Scenario scenario) {
    if constexpr (std::is_invocable_v<Scenario&, std::uint64_t>)
      return simulator::explore(plan, scenario);
    else
      return simulator::explore(plan, [&](std::uint64_t /*seed*/) { scenario(); });
  }

  template <class Scenario>
  static coverage replay(std::uint64_t seed, Scenario scenario) {
    return explore({.schedules = 1, .first_seed = seed}, scenario);
  }

  /// A number below `bound`, drawn from the schedule's seed.
  static std::uint64_t random(std::uint64_t bound) { return simulator::random(bound); }

  /// The shared accesses and collectives of this schedule so far.
  static std::uint64_t steps() { return simulator::steps(); }

  /// A time later than any before it. The caller's coherent loads see every write that came earlier.
  static std::uint64_t now() { return simulator::now(); }

  /// Stops whichever warp is running `steps` from now, until no other can run. If the others wait for it, they fail.
  static void freeze_warp(std::uint64_t steps) { simulator::freeze(steps, true); }
  static void freeze_lane(std::uint64_t steps) { simulator::freeze(steps, false); }

  /// Grants the next `granted` requests to an allocator, refuses `refused` of them, and grants the rest.
  static void fail_allocation(std::uint64_t granted, std::uint64_t refused = 1) {
    simulator::fail_allocation(granted, refused);
  }

  /// How often this schedule has taken a path. The simulator adds "simulator.frozen", "simulator.refused_allocation",
  /// "simulator.stale_load" and "simulator.stale_hint".
  static std::uint64_t times_reached(const char* path) { return simulator::times_reached(path); }

  // The rest is what every backend has.

  template <word T, load_order Order>
  SLABKIT_AT_CALLER T load(const T* address, Order /*order*/) {
    return static_cast<T>(simulator::load(address, sizeof(T), Order::acquires ? read::acquiring : read::coherent));
  }
  template <word T, load_order Order>
  SLABKIT_AT_CALLER chunk<T> load(const chunk<T>* address, Order /*order*/) {
    return load_words(address, Order::acquires ? read::acquiring : read::coherent);
  }
  template <word T>
  SLABKIT_AT_CALLER T load_line(const T* address, relaxed order) {
    return load(address, order);
  }
  template <word T>
  SLABKIT_AT_CALLER T load_hint(const T* address) {
    return static_cast<T>(simulator::load(address, sizeof(T), read::hint));
  }
  template <word T>
  SLABKIT_AT_CALLER chunk<T> load_hint(const chunk<T>* address) {
    return load_words(address, read::hint);
  }

  template <word T, store_order Order>
  SLABKIT_AT_CALLER void store(T* address, operand<T> value, Order order) {
    update(operation::store, address, value, order);
  }
  template <word T>
  SLABKIT_AT_CALLER void store(chunk<T>* address, const chunk<T>& value, relaxed order) {
    const std::uint64_t shuffled = simulator::first_word(address, chunk<T>::size);
    for (int i = 0; i < chunk<T>::size; ++i) store(&address->words[i ^ shuffled], value.words[i ^ shuffled], order);
  }

  template <word T>
  SLABKIT_AT_CALLER bool compare_exchange(T* address, T& expected, operand<T> desired, update_order auto order) {
    const T wanted = expected;
    expected = update(operation::compare_exchange, address, desired, order, wanted);
    return expected == wanted;
  }
  template <word T>
  SLABKIT_AT_CALLER T exchange(T* address, operand<T> value, update_order auto order) {
    return update(operation::exchange, address, value, order);
  }
  template <word T>
  SLABKIT_AT_CALLER T fetch_add(T* address, operand<T> value, update_order auto order) {
    return update(operation::add, address, value, order);
  }
  template <word T>
  SLABKIT_AT_CALLER T fetch_sub(T* address, operand<T> value, update_order auto order) {
    return update(operation::subtract, address, value, order);
  }
  template <word T>
  SLABKIT_AT_CALLER T fetch_or(T* address, operand<T> value, update_order auto order) {
    return update(operation::bit_or, address, value, order);
  }
  template <word T>
  SLABKIT_AT_CALLER T fetch_and(T* address, operand<T> value, update_order auto order) {
    return update(operation::bit_and, address, value, order);
  }
  template <word T>
  SLABKIT_AT_CALLER void post_add(T* address, operand<T> value, store_order auto order) {
    fetch_add(address, value, order);
  }
  template <word T>
  SLABKIT_AT_CALLER void post_and(T* address, operand<T> value, store_order auto order) {
    fetch_and(address, value, order);
  }
  template <std::unsigned_integral T>
  SLABKIT_AT_CALLER T fetch_max(T* address, operand<T> value, update_order auto order) {
    return update(operation::max, address, value, order);
  }
  template <ordering Order>
  SLABKIT_AT_CALLER void fence(order<Order> /*order*/) {
    simulator::fence(Order);
  }

  static int lane() { return simulator::lane_id(); }
  SLABKIT_AT_CALLER lane_mask active_lanes() { return simulator::active_lanes(); }
  SLABKIT_AT_CALLER lane_mask ballot(lane_mask lanes, bool vote) {
    return simulator::meet(collective::ballot, lanes, vote ? 1 : 0, 0);
  }
  SLABKIT_AT_CALLER lane_mask match(lane_mask lanes, word auto value) {
    return simulator::meet(collective::match, lanes, static_cast<std::uint64_t>(value), 0);
  }
  SLABKIT_AT_CALLER std::uint32_t shuffle(lane_mask lanes, std::uint32_t value, int source) {
    return simulator::meet(collective::shuffle, lanes, value, source);
  }
  SLABKIT_AT_CALLER std::uint32_t sum(lane_mask lanes, std::uint32_t value) {
    return simulator::meet(collective::sum, lanes, value, 0);
  }
  SLABKIT_AT_CALLER void sync(lane_mask lanes) { simulator::meet(collective::sync, lanes, 0, 0); }
  static std::uint32_t home() { return simulator::home(); }
  SLABKIT_AT_CALLER void pause(std::uint32_t /*nanoseconds*/) { simulator::pause(); }

  static std::size_t resident_threads() { return std::size_t{simulator::resident_warps} * warp_size; }

  /// Returns when the kernel has finished.
  template <int ThreadsPerProcessor = 0, class Body>
  static void launch(std::size_t count, Body body, stream_ref /*on*/ = {}) {
    simulator::launch(count, [&body](std::size_t index) { Body{body}(index); });
  }

  /// Each call is a host thread of its own, and their kernels interleave.
  template <class Work>
  static void concurrently(int count, Work work) {
    simulator::concurrently(count, [&work](std::size_t index) { work(static_cast<int>(index), stream_ref{}); });
  }

  static void* allocate(std::size_t bytes) { return simulator::scramble(host_memory::allocate(bytes), bytes); }
  static void* allocate_scratch(std::size_t bytes, stream_ref /*on*/) { return allocate(bytes); }

  static void reached(const char* path) { simulator::reached(path); }
  static bool may_allocate() { return simulator::may_allocate(); }
  SLABKIT_AT_CALLER void note_allocated(const void* block, std::size_t bytes) {
    simulator::note_allocated(block, bytes);
  }
  SLABKIT_AT_CALLER void note_freed(const void* block, std::size_t bytes) { simulator::note_freed(block, bytes); }

 private:
  using collective = simulator::collective;
  using operation = simulator::operation;
  using read = simulator::read;

  template <word T>
  SLABKIT_AT_CALLER chunk<T> load_words(const chunk<T>* address, read kind) {
    chunk<T> result{};
    const std::uint64_t shuffled = simulator::first_word(address, chunk<T>::size);
    for (int i = 0; i < chunk<T>::size; ++i) {
      result.words[i ^ shuffled] = static_cast<T>(simulator::load(&address->words[i ^ shuffled], sizeof(T), kind));
    }
    return result;
  }

  template <word T, ordering Order>
  SLABKIT_AT_CALLER T update(operation kind, T* address, T value, order<Order> /*order*/, T expected = 0) {
    using bits = std::make_unsigned_t<T>;
    return static_cast<T>(
        simulator::update(kind, address, sizeof(T), static_cast<bits>(value), static_cast<bits>(expected), Order));
  }
};

static_assert(backend<simulated>);

}  // namespace slabkit

#undef SLABKIT_AT_CALLER
