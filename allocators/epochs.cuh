// Epochs: telling when no thread can still rely on something that was unlinked. Threads do not register.
//
// A thread *pins* by adding to one shard's count of arrivals, whose low bit tells it the parity of the epoch that it
// has joined, and unpins by adding to that shard's departures for that parity. `try_advance` moves from epoch E to
// E + 1 only when all who joined E - 1 have left. It swaps each shard's arrivals for a zero of the other parity, and so
// learns exactly how many joined E. Live pins therefore belong to the current epoch or the one before.
//
// What a thread unlinks while pinned in epoch e has *expired* once the clock reads e + 3:
//  - its unpin (release) is acquired by the advance to e + 2, whose swaps (release) every later pin acquires, so pins
//    of e + 2 and later cannot reach it, even through a cache;
//  - the advance to e + 3 has acquired the unpins of e + 1, and `now` acquires that advance.
//
// Pinning and unpinning are one atomic each, and wait-free. One thread advances at a time and the others go on without
// it, so a thread that stalls there, like one that stalls while pinned, stops the clock and nothing else.
#pragma once

#include <cstddef>
#include <cstdint>

#include <slabkit/kernels/backend.cuh>
#include <slabkit/kernels/tile.cuh>

namespace slabkit {

/// A reading of the clock. It wraps round.
struct epoch {
  /// How far the clock must move before something that was unlinked has expired.
  static constexpr std::uint32_t grace = 3;

  std::uint32_t number;

  [[nodiscard]] SLABKIT_INLINE epoch last_expired() const { return {number - grace}; }
  [[nodiscard]] SLABKIT_INLINE bool has_expired(epoch now) const {
    return static_cast<std::int32_t>(now.number - number) >= static_cast<std::int32_t>(grace);
  }
};

namespace detail {

/// Spreads both a processor's warps and the first warps of all processors over `shards` counters.
SLABKIT_INLINE std::uint32_t shard_of(std::uint32_t home, std::uint32_t shards) {
  return (home + (home / 64)) % shards;
}

}  // namespace detail

/// Lives in the backend's memory, and starts as all zeros.
template <backend Backend>
class epoch_clock {
  // Counts go up in twos, which leaves the low bit of the arrivals to the parity.
  static constexpr std::uint32_t one_pin = 2;
  static constexpr std::uint32_t shards = Backend::on_host ? 4 : 32;

  static constexpr std::size_t sector_bytes = 32;

  struct alignas(sector_bytes) shard {
    std::uint32_t arrivals;
    std::uint32_t departures[2];
    std::byte spacing[Backend::on_host ? 128 : 512];  // An odd number of sectors apart, shards spread over the cache.
  };

 public:
  /// Keeps the clock from moving more than one epoch while it lives.
  class pin {
   public:
    /// For any lanes, which may later unpin apart.
    SLABKIT_INLINE explicit pin(epoch_clock* clock) : together_(0) {
      const tile<Backend> lanes(with_same(clock));
      arrive(clock, lanes, lanes.size());
    }

    /// Collective: all of `lanes` pin together, and must unpin together.
    SLABKIT_INLINE pin(epoch_clock* clock, tile<Backend> lanes) : together_(lanes.mask()) { arrive(clock, lanes, 1); }

    pin(const pin&) = delete;
    pin& operator=(const pin&) = delete;

    SLABKIT_INLINE ~pin() {
      const tile<Backend> lanes(together_ != 0 ? together_ : with_same(departures_));
      lanes.sync();
      if (lanes.leads()) Backend::post_add(departures_, one_pin * (together_ != 0 ? 1 : lanes.size()), release{});
    }

    /// The parity of the epoch that this pin joined, for `epoch_clock::joined`.
    [[nodiscard]] SLABKIT_INLINE std::uint32_t parity() const {
      return reinterpret_cast<std::uintptr_t>(departures_) % sector_bytes == offsetof(shard, departures) ? 0 : 1;
    }

   private:
    SLABKIT_INLINE static lane_mask with_same(const void* address) {
      return tile<Backend>::active().match(reinterpret_cast<std::uintptr_t>(address));
    }

    SLABKIT_INLINE void arrive(epoch_clock* clock, tile<Backend> lanes, std::uint32_t pins) {
      std::uint32_t ticket = 0;
      if (lanes.leads()) {
        const std::uint32_t chosen = detail::shard_of(Backend::home(), shards);
        ticket = (2 * chosen) + (Backend::fetch_add(&clock->shards_[chosen].arrivals, one_pin * pins, acquire{}) % 2);
      }
      lanes.sync();
      ticket = lanes.broadcast(ticket);
      departures_ = &clock->shards_[ticket / 2].departures[ticket % 2];
    }

    std::uint32_t* departures_ = nullptr;
    lane_mask together_;
  };

  [[nodiscard]] SLABKIT_INLINE epoch now() const { return epoch{Backend::load(&now_, acquire{})}; }
  /// May be out of date, and orders nothing.
  [[nodiscard]] SLABKIT_INLINE epoch hint() const { return epoch{Backend::load_hint(&now_)}; }

  /// The epoch of a live pin, from its parity and a reading of the clock taken while it lives.
  SLABKIT_INLINE static epoch joined(std::uint32_t parity, epoch now) {
    return {now.number - ((now.number ^ parity) % 2)};
  }

  /// Moves to the next epoch, unless a pin of the previous one lives or another thread is trying. It never waits.
  SLABKIT_NOINLINE bool try_advance() {
    if (Backend::load(&advancing_, relaxed{}) != 0 || Backend::exchange(&advancing_, 1U, acquire{}) != 0) return false;
    const std::uint32_t current = Backend::load(&now_, relaxed{});
    const bool drained = all_have_left((current - 1) % 2);
    if (drained) open(current + 1);
    Backend::reached(drained ? "epochs.advance" : "epochs.held_back");
    Backend::store(&advancing_, 0U, release{});
    return drained;
  }

 private:
  /// Several accesses are in flight at once, but not so many that they need more registers than the caller does.
  template <class Visit>
  SLABKIT_INLINE void for_each_shard(Visit visit) {
    constexpr std::uint32_t batch = shards < 8 ? shards : 8;
    SLABKIT_ROLLED
    for (std::uint32_t first = 0; first < shards; first += batch) {
      SLABKIT_UNROLL
      for (std::uint32_t i = 0; i < batch; ++i) visit(shards_[first + i]);
    }
  }

  [[nodiscard]] SLABKIT_INLINE bool all_have_left(std::uint32_t parity) {
    std::uint32_t departed = 0;
    for_each_shard([&](const shard& each) { departed += Backend::load(&each.departures[parity], relaxed{}); });
    return departed == Backend::load(&arrived_[parity], relaxed{});
  }

  SLABKIT_INLINE void open(std::uint32_t next) {
    Backend::fence(acquire{});  // Pairs with the unpins that `all_have_left` counted.
    Backend::store(&now_, next, release{});
    Backend::fence(release{});  // Pairs with `arrive`.
    const std::uint32_t closed = (next - 1) % 2;
    std::uint32_t arrived = Backend::load(&arrived_[closed], relaxed{});
    for_each_shard([&](shard& each) { arrived += Backend::exchange(&each.arrivals, next % 2, relaxed{}) - closed; });
    Backend::store(&arrived_[closed], arrived, relaxed{});
  }

  shard shards_[shards];
  alignas(128) std::uint32_t now_;
  std::uint32_t advancing_;
  std::uint32_t arrived_[2];  // By parity, over all closed epochs.
};

}  // namespace slabkit
