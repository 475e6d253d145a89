// Insertion into a slab of any level, with the splits that it causes.
#pragma once

#include <slabkit/structures/core/context.cuh>
#include <slabkit/structures/core/status.cuh>
#include <slabkit/structures/slab_map/crew.cuh>
#include <slabkit/structures/slab_map/tree.cuh>

namespace slabkit::detail::slabs {

/// One lane's entry on its way into a level.
template <class Slab>
struct request {
  bool pending;
  int level;
  typename Slab::entry entry;  ///< If the key is present, it gets the item that is stored.
  cursor at;
  status outcome;
};

/// The slabs that one slab's entries are spread over: itself, and new ones to its right.
template <class Slab>
struct pieces {
  static constexpr int most = 4;
  handle slabs[most];
  int count;
  int entries_each;

  /// Without a variable index, which would move the array out of registers.
  [[nodiscard]] SLABKIT_INLINE handle operator[](int piece) const {
    handle chosen = slabs[0];
    SLABKIT_UNROLL
    for (int i = 1; i < most; ++i) chosen = piece == i ? slabs[i] : chosen;
    return chosen;
  }

  template <class Tree>
  SLABKIT_INLINE void put(const Tree& tree, int place, const typename Slab::entry& entry) const {
    handle chosen = slabs[0];
    int slot = place;
    SLABKIT_UNROLL
    for (int i = 1; i < most; ++i) {
      if (place >= i * entries_each) chosen = slabs[i], slot = place - (i * entries_each);
    }
    tree.template get<Slab>(chosen).set(slot, entry);
  }
};

/// Where a lane's key stands among those of its crew.
struct standing {
  bool distinct;  ///< False if an earlier lane has the same key, or if this one is in no crew.
  int order;      ///< How many of the crew's distinct keys are smaller.
  int keys;       ///< How many there are in all.
  int run_end;    ///< The rank of the next larger one in the slab, or the slab's count.
};

template <class Tree, class Crew>
SLABKIT_INLINE standing compare_keys(const Tree& tree, const Crew& team, const typename Tree::key_type& key,
                                     const sighting<typename Tree::key_type>& sight) {
  struct offer {
    cell<typename Tree::key_type> key;
    int rank;
  };
  lane_mask smaller = 0;
  standing place{.distinct = team.joined(), .order = 0, .keys = 0, .run_end = sight.seen.count()};
  team.meet_each(offer{decltype(offer::key)::of(key), sight.rank}, [&](int lane, const offer& theirs) {
    if (tree.order()(theirs.key.value(), key)) smaller |= lane_mask{1} << lane;
    else if (tree.order()(key, theirs.key.value())) place.run_end = theirs.rank < place.run_end ? theirs.rank : place.run_end;
    else if (lane < Tree::backend_type::lane()) place.distinct = false;
  });
  const lane_mask distinct = team.ballot(place.distinct);
  place.order = lane_count(smaller & distinct);
  place.keys = lane_count(distinct);
  return place;
}

/// Gets as many of the slabs for `entries` as it can. The lane of order `i` allocates piece `i + 1`.
template <class Slab, class Tree, class Crew>
SLABKIT_INLINE pieces<Slab> allocate_pieces(const Tree& tree, context<typename Tree::backend_type>& call,
                                            const Crew& team, const standing& place, handle own, int entries) {
  pieces<Slab> spread{{own}, 1, Slab::slots};
  const bool allocates = place.distinct && place.order + 1 < pieces<Slab>::most && (place.order + 1) * Slab::slots < entries;
  if (!call.lanes.any(allocates)) return spread;

  void* block = allocates ? call.allocate(Slab::block_bytes) : nullptr;
  SLABKIT_UNROLL
  for (int piece = 1; piece < pieces<Slab>::most; ++piece) {
    const lane_mask provider = team.ballot(block != nullptr && place.order + 1 == piece);
    spread.slabs[piece] = team.from(provider, tree.handle_of(block));
    if (provider != 0 && spread.count == piece) ++spread.count;
  }
  if (block != nullptr && place.order + 1 >= spread.count) call.deallocate(block, Slab::block_bytes);
  return spread;
}

/// Gives a new piece its bounds and its link, once its entries are in place. `old_high` is the split slab's bound.
template <class Slab, class Tree>
SLABKIT_INLINE void seal(const Tree& tree, const pieces<Slab>& spread, int piece, int entries, control seen,
                         const cell<typename Tree::key_type>& old_high) {
  Slab& slab = tree.template get<Slab>(spread[piece]);
  const auto low = slab.key(0);
  const bool last = piece + 1 == spread.count;
  slab.set_key(Slab::low, low);
  tree.template get<Slab>(spread[piece - 1]).set_key(Slab::high, low);
  if (last) slab.set_key(Slab::high, old_high);
  slab.set_control(last ? control::of(entries - (piece * spread.entries_each), seen.next())
                        : control::of(spread.entries_each, spread[piece + 1]));
}

/// Merges the crews' keys into their slabs, and unlocks them. Gives a new slab to one lane each.
template <class Slab, class Tree, class Crew>
SLABKIT_INLINE handle merge_in(const Tree& tree, context<typename Tree::backend_type>& call, const Crew& team,
                               request<Slab>& wanted, const sighting<typename Tree::key_type>& sight) {
  const Slab& slab = tree.template get<Slab>(wanted.at.at);
  const int count = sight.seen.count();
  const standing place = compare_keys(tree, team, wanted.entry.key.value(), sight);
  pieces<Slab> spread = allocate_pieces<Slab>(tree, call, team, place, wanted.at.at, count + place.keys);

  const int room = (spread.count * Slab::slots) - count;
  const int admitted = place.keys < room ? place.keys : room;
  const int entries = count + admitted;
  const bool inserts = place.distinct && place.order < admitted;
  const bool splits = spread.count > 1;
  const bool seals = inserts && place.order + 1 < spread.count;
  // Keys that arrive in ascending order will not come back, so they leave full slabs behind.
  const bool appends = team.ballot(sight.rank < count) == 0 && sight.seen.next() == 0;
  if (splits && !appends) spread.entries_each = ceil_div(entries, spread.count);

  // Each lane moves the entries between its key and the next lane's. The first also moves those that a split evicts.
  const int from = place.order == 0 && spread.entries_each < sight.rank ? spread.entries_each : sight.rank;
  const run<Slab> moved(slab, from, !inserts ? 0 : place.order + 1 == admitted ? count : place.run_end);
  cell<typename Tree::key_type> old_high{};
  if (seals) old_high = slab.template key<true>(Slab::high);
  team.begin_writing();
  moved.move([&](int slot, const auto& entry) { spread.put(tree, slot < sight.rank ? slot : slot + place.order + 1, entry); });
  if (inserts) spread.put(tree, sight.rank + place.order, wanted.entry);
  call.lanes.sync();
  if (seals) seal(tree, spread, place.order + 1, entries, sight.seen, old_high);
  team.unlock(splits ? sight.seen.revised(spread.entries_each, spread.slabs[1]) : sight.seen.revised(entries, sight.seen.next()));

  if (inserts || (team.joined() && admitted == 0)) {
    wanted.pending = false;
    wanted.outcome = inserts ? status::inserted : status::out_of_memory;
  }
  if (!seals) return 0;
  Tree::backend_type::reached(Slab::is_index ? "slab_map.split_index" : "slab_map.split");
  return spread[place.order + 1];
}

/// One attempt by every pending lane. A lane that finishes may get back a slab that the level above should point to.
template <class Slab, class Tree>
SLABKIT_INLINE handle try_insert(const Tree& tree, context<typename Tree::backend_type>& call, request<Slab>& wanted) {
  const bool was_pending = wanted.pending;
  sighting<typename Tree::key_type> sight{};
  bool ready = false;
  if (wanted.pending) {
    const auto key = wanted.entry.key.value();
    sight = tree.template seek<Slab>(wanted.at, wanted.level, tree.after(key));
    ready = sight.outcome == verdict::here;
    bool needless = ready && tree.holds(sight, key);
    if constexpr (Slab::is_index) {
      // A slab dies only under its parent's lock, so if it is alive now it is alive when this version is locked.
      const auto dead = [](const auto& child) { return child.peek().dead(); };
      needless = needless || (ready && tree.with_slab(wanted.entry.item.value(), wanted.level - 1, dead));
    }
    if (needless) {
      const Slab& slab = tree.template get<Slab>(wanted.at.at);
      const auto stored = slab.item(sight.rank - 1);
      ready = false;
      if (slab.unchanged(sight.seen)) wanted = {false, wanted.level, {wanted.entry.key, stored}, wanted.at, status::present};
    }
  }

  const crew<typename Tree::backend_type, Slab> team(call.lanes, ready, wanted.at.at, tree.template get<Slab>(wanted.at.at), sight.seen);
  handle unposted = team.any() ? merge_in(tree, call, team, wanted, sight) : 0;
  if (was_pending && !wanted.pending && unposted == 0 && wanted.at.lost() && wanted.at.at != tree.first_of(wanted.level)) {
    Tree::backend_type::reached("slab_map.adopt");
    unposted = wanted.at.at;
  }
  wanted.at.rest();
  return unposted;
}

/// Spreads the shortcuts over the keys that the lowest level of the index now spans.
template <class Tree>
SLABKIT_NOINLINE void refit_shortcuts(Tree tree) {
  if constexpr (Tree::plain_order) {
    using index = typename Tree::index;
    using ordinals = ordinal<typename Tree::key_type, typename Tree::key_compare>;
    cursor last = tree.start(1, after_all{});
    static_cast<void>(tree.template seek<index>(last, 1, after_all{}));
    const auto least = tree.template get<index>(tree.first_of(1)).key(index::high);
    const auto greatest = tree.template get<index>(last.at).key(index::low);
    shortcuts<typename Tree::backend_type>::cover(*tree.shortcut_words(), ordinals::of(least.value()), ordinals::of(greatest.value()));
  }
}

/// Enters each lane's `slab`, if it has one, in the level above, and so on up for as long as that splits. If the pool
/// is full the slab stays out of the index, and is found through its left neighbour until a later insertion adopts it.
template <class Tree>
SLABKIT_NOINLINE void post(Tree tree, context<typename Tree::backend_type>& call, handle slab, int level) {
  using index = typename Tree::index;
  request<index> wanted{};
  wanted.level = level;
  bool at_an_end = false;
  for (backoff<typename Tree::backend_type> wait;;) {
    if (slab != 0 && wanted.level + 1 < Tree::levels) {
      const auto low = tree.with_slab(slab, wanted.level, [](const auto& child) { return child.key(child.low); });
      tree.raise_to(++wanted.level);
      wanted = {true, wanted.level, {low, cell<handle>::of(slab)}, tree.start(wanted.level, tree.after(low.value())), {}};
    }
    if (!call.lanes.any(wanted.pending)) break;
    const lane_mask pending = call.lanes.ballot(wanted.pending);
    slab = try_insert(tree, call, wanted);
    if (slab != 0 && wanted.level == 1) {
      at_an_end = at_an_end || wanted.at.at == tree.first_of(1) || tree.template get<index>(slab).peek().next() == 0;
    }
    if (call.lanes.ballot(wanted.pending) == pending) wait();
  }
  if (at_an_end) refit_shortcuts(tree);
}

template <class Tree>
SLABKIT_INLINE insertion<typename Tree::mapped_type> insert(const Tree& tree, context<typename Tree::backend_type>& call,
                                                            const typename Tree::key_type& key,
                                                            const typename Tree::mapped_type& value) {
  using leaf = typename Tree::leaf;
  request<leaf> wanted{true, 0, {cell<typename Tree::key_type>::of(key), cell<typename Tree::mapped_type>::of(value)}, tree.start(0, tree.after(key)), {}};
  in_rounds(call.lanes, wanted.pending, [&] {
    const handle unposted = try_insert(tree, call, wanted);
    if (call.lanes.any(unposted != 0)) post(tree, call, unposted, 0);
  });
  return {wanted.outcome, wanted.entry.item.value()};
}

}  // namespace slabkit::detail::slabs
