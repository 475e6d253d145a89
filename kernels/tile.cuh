// Lanes of one warp that work together.
#pragma once

#include <cstddef>
#include <cstdint>

#include <cuda/std/bit>

#include <slabkit/kernels/backend.cuh>
#include <slabkit/kernels/cell.cuh>

namespace slabkit {

SLABKIT_INLINE int lane_count(lane_mask lanes) { return cuda::std::popcount(lanes); }
SLABKIT_INLINE int first_lane(lane_mask lanes) { return cuda::std::countr_zero(lanes); }
SLABKIT_INLINE int last_lane(lane_mask lanes) { return 31 - cuda::std::countl_zero(lanes); }
SLABKIT_INLINE lane_mask without_first_lane(lane_mask lanes) { return lanes & (lanes - 1); }

/// Any set of a warp's lanes. Every lane of the tile must reach each of its collective calls.
///
/// Tiles with different masks that reach one collective at once may take turns. Where speed matters, keep to one tile
/// and let each lane choose its own source lane.
template <backend Backend>
class tile {
 public:
  SLABKIT_INLINE explicit tile(lane_mask lanes) : lanes_(lanes) {}

  /// The lanes that happen to be here together.
  SLABKIT_INLINE static tile active() { return tile(Backend::active_lanes()); }
  /// A whole warp, as in `launch_warps`.
  SLABKIT_INLINE static tile warp() { return tile(~lane_mask{0} >> (32 - Backend::warp_size)); }
  SLABKIT_INLINE static tile alone() { return tile(lane_mask{1} << lane()); }

  SLABKIT_INLINE static int lane() { return Backend::lane(); }
  SLABKIT_INLINE static lane_mask lower_lanes() { return (lane_mask{1} << lane()) - 1; }

  [[nodiscard]] SLABKIT_INLINE lane_mask mask() const { return lanes_; }
  [[nodiscard]] SLABKIT_INLINE int size() const { return lane_count(lanes_); }
  [[nodiscard]] SLABKIT_INLINE int rank() const { return lane_count(lanes_ & lower_lanes()); }
  [[nodiscard]] SLABKIT_INLINE int leader() const { return first_lane(lanes_); }
  [[nodiscard]] SLABKIT_INLINE bool leads() const { return (lanes_ & lower_lanes()) == 0; }

  // The rest are collective.

  [[nodiscard]] SLABKIT_INLINE lane_mask ballot(bool vote) const { return Backend::ballot(lanes_, vote); }
  [[nodiscard]] SLABKIT_INLINE bool any(bool vote) const { return ballot(vote) != 0; }
  [[nodiscard]] SLABKIT_INLINE bool all(bool vote) const { return ballot(vote) == lanes_; }

  /// The lanes that passed the same value as this one.
  [[nodiscard]] SLABKIT_INLINE lane_mask match(word auto value) const { return Backend::match(lanes_, value); }

  /// The lanes that passed the same `side` as this one.
  [[nodiscard]] SLABKIT_INLINE tile partition(bool side) const {
    const lane_mask votes = ballot(side);
    return tile(side ? votes : lanes_ & ~votes);
  }

  /// The `value` of lane `source`, which is a lane of the warp and not a rank, and must be in the tile.
  template <class T>
  [[nodiscard]] SLABKIT_INLINE T shuffle(const T& value, int source) const {
    cell<T> moved = cell<T>::of(value);
    SLABKIT_UNROLL
    for (auto& part : moved.words) {
      const std::uint32_t low = Backend::shuffle(lanes_, static_cast<std::uint32_t>(part), source);
      if constexpr (sizeof(part) == 8) {
        part = (std::uint64_t{Backend::shuffle(lanes_, static_cast<std::uint32_t>(part >> 32), source)} << 32) | low;
      } else {
        part = low;
      }
    }
    return moved.value();
  }

  /// The leader's `value`.
  template <class T>
  [[nodiscard]] SLABKIT_INLINE T broadcast(const T& value) const {
    return shuffle(value, leader());
  }

  template <word T>
    requires(sizeof(T) == 4)
  [[nodiscard]] SLABKIT_INLINE T sum(T value) const {
    return static_cast<T>(Backend::sum(lanes_, static_cast<std::uint32_t>(value)));
  }

  /// Orders the lanes' memory accesses, which votes and shuffles do not.
  SLABKIT_INLINE void sync() const { Backend::sync(lanes_); }

 private:
  lane_mask lanes_;
};

namespace detail {

template <class Backend, class Body>
struct warp_body {
  Body body;
  SLABKIT_INLINE void operator()(std::size_t thread) const { body(tile<Backend>::warp(), thread / Backend::warp_size); }
};

}  // namespace detail

/// Runs `body(tile, i)` on all lanes of a warp, for each `i` below `warps`.
template <backend Backend, int ThreadsPerProcessor = 0, class Body>
void launch_warps(std::size_t warps, Body body, stream_ref<Backend> stream = {}) {
  Backend::template launch<ThreadsPerProcessor>(warps * Backend::warp_size, detail::warp_body<Backend, Body>{body},
                                                stream);
}

}  // namespace slabkit
