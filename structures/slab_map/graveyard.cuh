// Where dead index slabs lie until no shortcut that is still followed can name them.
//
// Each burial takes a turn from a counter, after the slab was marked dead. A shortcut carries the turn that its writer
// read before it found the slab alive, so that slab's burial has this turn or a later one. A slab is retired only once
// the counter is `delay` past its turn, and a shortcut is followed only by a pinned caller that finds the counter less
// than `delay` past the shortcut's.
//
// In a small map the delay is one: a slab is retired at once, and every shortcut lapses with it. A large map gets plots
// for that many more slabs, so that its shortcuts outlast the odd merge.
#pragma once

#include <cstddef>
#include <cstdint>

#include <slabkit/kernels/backend.cuh>
#include <slabkit/structures/slab_map/slab.cuh>

namespace slabkit::detail::slabs {

/// Starts as all zeros.
template <class Backend, std::uint32_t Plots>
class graveyard {
 public:
  /// Turns are compared in this many bits.
  static constexpr int turn_bits = 31;

  struct reading {
    std::uint32_t turn;
    bool has_plots;

    /// Whether a shortcut with the turn `then` may be followed. It may be later than this one.
    [[nodiscard]] SLABKIT_INLINE bool admits(std::uint32_t then) const {
      return since(then, turn) < static_cast<std::int32_t>(has_plots ? Plots : 1);
    }
  };

  /// The caller is pinned. An acquire fence must follow, which pairs with the release in `take_turn`.
  [[nodiscard]] SLABKIT_INLINE reading read() const { return unpack(Backend::load(&counter_, relaxed{})); }

  SLABKIT_INLINE reading take_turn() { return unpack(Backend::fetch_add(&counter_, one_turn, acq_rel{})); }

  /// Gives the slab that may now be retired, if any.
  [[nodiscard]] SLABKIT_HD handle bury(handle dead, reading taken) {
    if (!taken.has_plots) return dead;
    Backend::reached("slab_map.bury");
    std::uint64_t* plot = plots() + (taken.turn % Plots);
    // If this thread has stalled, the plot may have a later turn's slab, which must then go back.
    for (std::uint64_t held = (std::uint64_t{taken.turn} << 32) | dead;;) {
      const std::uint64_t found = Backend::exchange(plot, held, acq_rel{});
      if (found == 0 || since(found >> 32, held >> 32) > 0) return static_cast<handle>(found);
      held = found;
    }
  }

  /// Takes `Plots` zeroed words, once. Slabs buried so far are retired, so their shortcuts must lapse too.
  SLABKIT_HD void open(std::uint64_t* words) {
    Backend::store(&plots_, reinterpret_cast<std::uintptr_t>(words), relaxed{});
    Backend::fetch_add(&counter_, (Plots * one_turn) + 1, release{});
  }

  /// Calls `visit(slab)` for the slabs in some plots of a quiet map.
  SLABKIT_HD void each_between(std::uint32_t first, std::uint32_t end, auto visit) const {
    if (first == end || !read().has_plots) return;
    for (std::uint32_t plot = first; plot < end; ++plot) {
      if (const auto slab = static_cast<handle>(Backend::load(plots() + plot, relaxed{})); slab != 0) visit(slab);
    }
  }

 private:
  static_assert((Plots & (Plots - 1)) == 0, "slabkit: the number of plots is a power of two");
  static constexpr std::uint64_t one_turn = 2;  // The lowest bit says whether there are plots.

  SLABKIT_INLINE static reading unpack(std::uint64_t counter) {
    return {static_cast<std::uint32_t>(counter) / 2, counter % 2 != 0};
  }
  SLABKIT_INLINE static std::int32_t since(std::uint32_t then, std::uint32_t now) {
    return static_cast<std::int32_t>((now - then) * 2) / 2;
  }
  [[nodiscard]] SLABKIT_INLINE std::uint64_t* plots() const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): atomics work on words.
    return reinterpret_cast<std::uint64_t*>(Backend::load(&plots_, relaxed{}));
  }

  std::uint64_t counter_;
  std::uint64_t plots_;
};

}  // namespace slabkit::detail::slabs
