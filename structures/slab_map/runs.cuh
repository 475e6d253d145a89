// Applying a sorted run's keys to a locked leaf, all at once.
//
// A lane that did so by itself would make a request to memory for each word. So a whole warp serves each of its lanes
// in turn, with one lane for each key. A warp of one lane simply walks both sequences.
#pragma once

#include <cstdint>

#include <cuda/std/bit>

#include <slabkit/kernels/tile.cuh>
#include <slabkit/structures/slab_map/tree.cuh>

namespace slabkit::detail::slabs {

/// What a run has for a leaf. Each field has a bit for each item of the run, or for each place.
struct findings {
  std::uint32_t met;      ///< The items that this turn settles.
  std::uint32_t changed;  ///< Those of them that go in, or come out.
  std::uint32_t places;   ///< Where those are in the leaf's sequence while it has them.
};

/// The most entries that a leaf and a run may come to in one turn.
template <class Leaf>
inline constexpr int most_merged = 2 * Leaf::slots < 32 ? 2 * Leaf::slots : 32;

/// For each of `owners`, all lanes call `read(owner)` and later `use(owner, what was read)`. The reads of several
/// owners are in flight at once.
template <class Backend, class Read, class Use>
SLABKIT_INLINE void serve(lane_mask owners, Read read, Use use) {
  using held_type = decltype(read(0));
  constexpr int at_once = sizeof(held_type) <= 16 ? 6 : sizeof(held_type) <= 64 ? 2 : 1;
  const auto warp = tile<Backend>::warp();
  warp.sync();  // Passes on each owner's lock.
  while (owners != 0) {
    held_type held[at_once];
    lane_mask ahead = owners;
    SLABKIT_UNROLL
    for (int i = 0; i < at_once; ++i, ahead = without_first_lane(ahead))
      held[i] = read(first_lane(ahead != 0 ? ahead : owners));
    warp.sync();
    SLABKIT_UNROLL
    for (int i = 0; i < at_once; ++i, owners = without_first_lane(owners)) {
      if (owners != 0) use(first_lane(owners), held[i]);
    }
  }
  warp.sync();
}

/// Collective over the warp. Only a lane that `runs` gets findings.
template <bool Inserting, class Tree, class Work>
SLABKIT_INLINE findings survey(const Tree& tree, bool runs, const sighting<typename Tree::key_type>& sight,
                               const Work& work) {
  using backend_type = typename Tree::backend_type;
  using leaf = typename Tree::leaf;
  using key_cell = cell<typename Tree::key_type>;
  const auto less = [&](const key_cell& a, const key_cell& b) { return tree.order()(a.value(), b.value()); };
  findings own{};
  if constexpr (backend_type::warp_size == 1) {
    const leaf& slab = tree.template get<leaf>(sight.at);
    const int count = sight.seen.count();
    int rank = sight.rank;
    for (std::uint32_t rest = runs ? work.left() : 0; rest != 0; rest &= rest - 1) {
      const std::uint32_t item = rest & (0 - rest);
      const key_cell key = work.items().key(cuda::std::countr_zero(rest));
      while (rank < count && !less(key, slab.key(rank))) ++rank;
      if (rank == count && sight.seen.next() != 0 && !less(key, slab.key(leaf::high))) break;
      if (const bool present = rank > 0 && !less(slab.key(rank - 1), key); present != Inserting) {
        const int earlier = cuda::std::popcount(own.changed);
        if (Inserting && count + earlier == most_merged<leaf>) break;
        own.changed |= item;
        own.places |= 1U << (Inserting ? rank + earlier : rank - 1);
      }
      own.met |= item;
    }
  } else {
    struct keys {
      key_cell item;
      key_cell held;
    };
    const auto warp = tile<backend_type>::warp();
    const int lane = warp.lane();
    const auto has_item = [&](int owner) { return ((warp.shuffle(work.left(), owner) >> lane) & 1) != 0; };
    const auto read = [&](int owner) {
      const leaf& slab = tree.template get<leaf>(warp.shuffle(sight.at, owner));
      const auto items = warp.shuffle(work.items(), owner);
      keys got{};
      if (has_item(owner)) got.item = items.key(lane);
      if (lane <= leaf::high) got.held = slab.template key<true>(lane);
      return got;
    };
    serve<backend_type>(warp.ballot(runs), read, [&](int owner, const keys& got) {
      const control seen = warp.shuffle(sight.seen, owner);
      const key_cell high = warp.shuffle(got.held, leaf::high);
      const bool covered = has_item(owner) && (seen.next() == 0 || less(got.item, high));
      int rank = 0;
      key_cell last{};
      SLABKIT_UNROLL
      for (int step = cuda::std::bit_floor(unsigned{leaf::slots}); step > 0; step /= 2) {
        const key_cell probe = warp.shuffle(got.held, rank + step - 1);
        if (covered && rank + step <= seen.count() && !less(got.item, probe)) {
          rank += step;
          last = probe;
        }
      }
      const bool changes = covered && (rank > 0 && !less(last, got.item)) != Inserting;
      const lane_mask changers = warp.ballot(changes);
      const int earlier = lane_count(changers & warp.lower_lanes());
      const bool met = covered && (!Inserting || seen.count() + earlier < most_merged<leaf>);
      const lane_mask all_met = warp.ballot(met);
      const std::uint32_t places = warp.sum(met && changes ? 1U << (Inserting ? rank + earlier : rank - 1) : 0);
      if (lane == owner) own = {all_met, changers & all_met, places};
    });
  }
  return own;
}

/// A leaf and a run, merged into one sequence and cut in two.
struct blend {
  handle left;
  handle right;  ///< Zero if all of it fits `left`.
  std::uint32_t places;
  std::uint32_t items;  ///< Those that go to `places`.
  std::uint16_t cut;
  std::uint16_t total;

  [[nodiscard]] SLABKIT_INLINE bool moves(int place) const {
    return place < total && (place >= cut || place >= cuda::std::countr_zero(places));
  }
  [[nodiscard]] SLABKIT_INLINE bool is_new(int place) const { return ((places >> place) & 1) != 0; }
  [[nodiscard]] SLABKIT_INLINE int new_before(int place) const {
    return cuda::std::popcount(places & ((1U << place) - 1));
  }

  [[nodiscard]] SLABKIT_INLINE int item_at(int place) const {
    const int first = cuda::std::countr_zero(items);
    if ((items & (items + (1U << first))) == 0) return first + new_before(place);  // They are consecutive.
    std::uint32_t rest = items;
    SLABKIT_ROLLED
    for (int i = new_before(place); i > 0; --i) rest &= rest - 1;
    return cuda::std::countr_zero(rest);
  }
};

/// Collective over the warp. Writes the entries of each lane's blend, if it has `places`.
template <class Tree, class Items>
SLABKIT_INLINE void write_blends(const Tree& tree, const blend& own, const Items& own_items) {
  using backend_type = typename Tree::backend_type;
  using leaf = typename Tree::leaf;
  struct sources {  // Choosing between them at once would wait for the loads.
    typename leaf::entry kept;
    typename leaf::entry added;
  };
  const auto read = [&](const blend& plan, const Items& items, int place) {
    sources got{};
    const int item = plan.item_at(place);
    if (plan.moves(place) && plan.is_new(place)) got.added = {items.key(item), Tree::item_of(items.value(item))};
    if (plan.moves(place) && !plan.is_new(place))
      got.kept = tree.template get<leaf>(plan.left).get(place - plan.new_before(place));
    return got;
  };
  const auto write = [&](const blend& plan, int place, const sources& got) {
    if (!plan.moves(place)) return;
    const bool stays = place < plan.cut;
    tree.template get<leaf>(stays ? plan.left : plan.right)
        .set(stays ? place : place - plan.cut, either(plan.is_new(place), got.added, got.kept));
  };

  if constexpr (backend_type::warp_size == 1) {
    for (int place = own.places != 0 ? own.total - 1 : -1; place >= 0; --place)
      write(own, place, read(own, own_items, place));
  } else {
    const auto warp = tile<backend_type>::warp();
    serve<backend_type>(
        warp.ballot(own.places != 0),
        [&](int owner) { return read(warp.shuffle(own, owner), warp.shuffle(own_items, owner), warp.lane()); },
        [&](int owner, const sources& got) { write(warp.shuffle(own, owner), warp.lane(), got); });
  }
}

}  // namespace slabkit::detail::slabs
