// Where a lane reads the entries that it rearranges: those of the slab that it has locked, and those of its run.
//
// Merging a run into a leaf reads each entry by an index that differs from lane to lane. From global memory that is a
// request for every word, so small entries are first copied to a `lane_array`, a chunk at a time.
#pragma once

#include <cstdint>
#include <type_traits>

#include <cuda/std/bit>

#include <slabkit/kernels/lane_array.cuh>
#include <slabkit/structures/slab_map/tree.cuh>

namespace slabkit::detail::slabs {

/// What a run has for a leaf. Each field has a bit for each item of the run, or for each place.
struct takings {
  std::uint32_t met;      ///< The items that this turn settles.
  std::uint32_t changed;  ///< Those of them that go in, or come out.
  std::uint64_t places;   ///< Where those are in the leaf's sequence while it has them.
};

template <class Tree>
inline constexpr bool stages = Tree::backend_type::warp_size > 1 && sizeof(typename Tree::leaf::entry) <= 16;

/// A warp's copies then take at most 15 KiB, so that shared memory holds nearly as many warps as the registers do.
template <class Tree>
inline constexpr int longest_run = stages<Tree> && sizeof(typename Tree::leaf::entry) > 8 ? 16 : 32;

template <class Tree, class Work>
class workbench {
  using leaf = typename Tree::leaf;
  using entry = typename leaf::entry;
  static constexpr bool staged = stages<Tree> && Work::is_sorted_run;

 public:
  SLABKIT_INLINE explicit workbench(const Work& work) : work_(work) {
    if constexpr (staged) {
      constexpr int at_once = 8;
      SLABKIT_ROLLED
      for (int first = 0; first < longest_run<Tree> && (work.left() >> first) != 0; first += at_once) {
        entry got[at_once]{};
        SLABKIT_UNROLL
        for (int i = 0; i < at_once; ++i) {
          if (((work.left() >> (first + i)) & 1) != 0) got[i] = from_batch(first + i);
        }
        SLABKIT_UNROLL
        for (int i = 0; i < at_once; ++i) copies_.set(leaf::slots + first + i, got[i]);
      }
    }
  }

  /// Comes after the lock, and before any of the calls below.
  template <class Slab>
  SLABKIT_INLINE void open([[maybe_unused]] const Slab& slab) {
    if constexpr (staged && std::is_same_v<Slab, leaf>)
      slab.each_entry([&](int slot, const entry& held) { copies_.set(slot, held); });
  }

  /// The slab's entry in `slot`, unless `item` is not negative.
  template <class Slab>
  [[nodiscard]] SLABKIT_INLINE typename Slab::entry get(const Slab& slab, int slot,
                                                        [[maybe_unused]] int item = -1) const {
    if constexpr (!Work::is_sorted_run || !std::is_same_v<Slab, leaf>)
      return slab.get(slot);
    else if constexpr (staged)
      return copies_.get(item < 0 ? slot : leaf::slots + item);
    else
      return item < 0 ? slab.get(slot) : from_batch(item);
  }

  /// Walks the run and the leaf side by side. An insertion takes no more than fits two leaves.
  template <bool Inserting>
  [[nodiscard]] SLABKIT_INLINE takings survey(const Tree& tree, const sighting<typename Tree::key_type>& sight) const {
    const leaf& slab = tree.template get<leaf>(sight.at);
    const auto less = [&](const auto& a, const auto& b) { return tree.order()(a.value(), b.value()); };
    const auto high = slab.template key<true>(leaf::high);
    const int count = sight.seen.count();
    takings found{};
    int slot = sight.rank - (sight.exact ? 1 : 0);
    int added = 0;
    for (std::uint32_t rest = work_.left(); rest != 0 && (!Inserting || count + added < 2 * leaf::slots);) {
      const std::uint32_t item = rest & (0 - rest);
      const auto key = get(slab, 0, last_lane(item)).key;
      const auto held = slot < count ? get(slab, slot).key : high;
      const bool bounded = slot < count || sight.seen.next() != 0;
      const bool precedes = !bounded || less(key, held);
      if (!precedes && slot == count) break;
      const bool settled = precedes || !less(held, key);
      if (settled && precedes == Inserting) {
        found.changed |= item;
        found.places |= std::uint64_t{1} << (slot + added);
        added += Inserting ? 1 : 0;
      }
      found.met |= settled ? item : 0;
      rest -= settled ? item : 0;
      slot += precedes ? 0 : 1;
    }
    return found;
  }

 private:
  [[nodiscard]] SLABKIT_INLINE entry from_batch(int item) const {
    return {work_.key_at(item), Tree::item_of(work_.value_at(item))};
  }

  const Work& work_;
  [[no_unique_address]] std::conditional_t<
      staged, lane_array<typename Tree::backend_type, entry, leaf::slots + longest_run<Tree>>, no_value> copies_;
};

}  // namespace slabkit::detail::slabs
