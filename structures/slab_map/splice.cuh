// A whole warp puts one entry into a slab, a word to a lane, and cuts the slab in two if it is full.
//
// Nearly every round of a batch has a split or two, and a lane that makes one by itself holds up its warp for hundreds
// of instructions. This is for slabs that are one line of 32-bit words, and it leaves them as `split.cuh` would.
#pragma once

#include <cstdint>

#include <slabkit/kernels/tile.cuh>
#include <slabkit/structures/slab_map/shift.cuh>

namespace slabkit::detail::slabs {

/// The lower sixteen lanes have the keys and the bounds, and the upper ones the items.
template <class Slab, class Tree>
class splice {
  using backend_type = typename Tree::backend_type;
  using key_cell = cell<typename Tree::key_type>;
  using warp_type = tile<backend_type>;

 public:
  /// Collective, with `own.at` zero in a lane that has nothing to insert. `built` is a block if the slab is full.
  SLABKIT_INLINE splice(const Tree& tree, const shift<Slab>& own, handle built)
      : tree_(tree), own_(own), built_(built) {
    constexpr int turns = 4;  // Loads in flight for each lane.
    SLABKIT_ROLLED
    for (lane_mask owners = warp_.ballot(own.at != 0); owners != 0;) {
      handle slabs[turns]{};
      std::uint32_t words[turns]{};
      lane_mask rest = owners;
      SLABKIT_UNROLL
      for (int turn = 0; turn < turns && rest != 0; ++turn, rest = without_first_lane(rest)) {
        slabs[turn] = warp_.shuffle(own.at, first_lane(rest));
        if (warp_.lane() < Slab::line_words) words[turn] = slab(slabs[turn]).read_word(warp_.lane());
      }
      warp_.sync();  // Each word is read before another lane writes it.
      SLABKIT_UNROLL
      for (int turn = 0; turn < turns && owners != 0; ++turn, owners = without_first_lane(owners))
        serve(first_lane(owners), slab(slabs[turn]), words[turn]);
    }
    warp_.sync();  // Puts the writes before each owner's release.
  }

  /// The low bound of `built`.
  [[nodiscard]] SLABKIT_INLINE key_cell seam() const { return seam_; }

  /// For a lane with an entry. Gives the locked slab's next control word.
  [[nodiscard]] SLABKIT_INLINE control link(control seen) const {
    if (built_ == 0) return seen.revised(seen.count() + 1, seen.next());
    slab(built_).set_control(control::of(Slab::slots + 1 - kept, seen.next()));
    return seen.revised(kept, built_);
  }

 private:
  static constexpr int kept = (Slab::slots + 1) / 2;

  [[nodiscard]] SLABKIT_INLINE Slab& slab(handle at) const { return tree_.template get<Slab>(at); }

  SLABKIT_INLINE void serve(int owner, Slab& locked, std::uint32_t held) {
    const int lane = warp_.lane();
    const int place = lane % 16;
    const int slot = warp_.shuffle(own_.slot, owner);
    const int count = warp_.shuffle(own_.count, owner);
    const handle built = warp_.shuffle(built_, owner);
    const auto added = warp_.shuffle(own_.added, owner);
    std::uint32_t word = warp_.shuffle(held, place > slot ? lane - 1 : lane);
    if (place == slot) word = lane < 16 ? added.key.words[0] : added.item.words[0];

    if (place >= slot && place < (built != 0 ? kept : count + 1)) locked.write_word(lane, word);
    if (built == 0) return;
    const std::uint32_t seam = warp_.shuffle(word, kept);
    const std::uint32_t moved = warp_.shuffle(word, lane - place + kept + (place + kept <= Slab::slots ? place : 0));
    // All of it is written, or L2 would fetch the rest of a sector from memory. The low bound is then the seam.
    if (lane < Slab::line_words) slab(built).write_word(lane, lane == Slab::high ? held : moved);
    if (lane == Slab::high) locked.write_word(lane, seam);
    if (lane == owner) seam_.words[0] = seam;
  }

  const Tree& tree_;
  const shift<Slab>& own_;
  handle built_;
  key_cell seam_{};
  warp_type warp_ = warp_type::warp();
};

}  // namespace slabkit::detail::slabs
