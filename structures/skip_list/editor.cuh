// The link protocol: one lane's insertion, erasure or replacement of one key. `skip_list.cuh` has the argument.
#pragma once

#include <cstdint>

#include <cuda/std/optional>

#include <slabkit/structures/core/context.cuh>
#include <slabkit/structures/core/status.cuh>
#include <slabkit/structures/skip_list/search.cuh>

namespace slabkit::detail::towers {

template <class List>
class editor {
  using backend_type = typename List::backend_type;
  using key_type = typename List::key_type;
  using mapped_type = typename List::mapped_type;

 public:
  using trail = handle[List::tuning::remembered_levels];

  /// `places` starts as zeros.
  SLABKIT_INLINE editor(const List& list, context<backend_type>& call, const key_type& key, trail& places)
      : list_(list), call_(call), cursor_(list, key, places) {}

  editor(const editor&) = delete;
  editor& operator=(const editor&) = delete;

  SLABKIT_INLINE ~editor() {
    if (!spare_) return;
    backend_type::reached("skip_list.node_unused");
    call_.deallocate(list_.block(spare_.node), List::bytes(spare_.height));
  }

  [[nodiscard]] SLABKIT_INLINE window locate() const { return cursor_.locate(0); }

  SLABKIT_INLINE insertion<mapped_type> insert(const mapped_type& value) {
    const window at = locate();
    handle rival = at.match();
    if (rival == no_node) {
      spare_ = list_.allocate(call_, cursor_.key(), at.last);
      if (!spare_) return {status::out_of_memory, value};
      list_.set_pair(spare_.node, cursor_.key(), value);
      rival = join_levels(0);
    }
    if (rival != no_node) return {status::present, list_.value(rival)};
    finish_tower();
    return {status::inserted, value};
  }

  SLABKIT_INLINE cuda::std::optional<mapped_type> erase() {
    for (handle node = no_node; (node = locate().match()) != no_node;) {
      const tower victim = mark_upper_levels(node);
      const link was{backend_type::fetch_or(list_.link_word(node, 0), link::mark, acq_rel{})};
      if (!was.is_marked()) {
        const mapped_type removed = list_.value(node);
        hand_over(victim, was);
        return removed;
      }
      backend_type::reached("skip_list.erase_lost");  // To an erasure, or to a replacement that is now to be erased.
    }
    return {};
  }

  /// Puts a node with `value` in the place of `node`. Gives `absent` if another thread removed `node` first.
  SLABKIT_INLINE status replace(handle node, const mapped_type& value) {
    if (!spare_) spare_ = list_.allocate(call_, cursor_.key(), node);
    if (!spare_) return status::out_of_memory;
    list_.set_pair(spare_.node, list_.key(node), value);

    const tower victim = mark_upper_levels(node);
    for (link was = list_.follow(node, 0); !was.is_marked(); was = list_.follow(node, 0)) {
      list_.set_link(spare_, 0, was);
      const link replaced = was.redirected(cursor_.link_to(spare_.node)).marked();
      if (!backend_type::compare_exchange(list_.link_word(node, 0), was.word, replaced.word, acq_rel{})) continue;
      hand_over(victim, was);
      join_levels(1);
      finish_tower();
      return status::assigned;
    }
    backend_type::reached("skip_list.replace_lost");
    return status::absent;
  }

 private:
  using lanes_type = tile<backend_type>;

  /// The `chosen` lane tries to lead the window's last node to the successor of `to`, which also drops the window's
  /// marked nodes.
  [[nodiscard]] SLABKIT_INLINE bool swing(bool chosen, window at, int level, link to) const {
    const bool swung = chosen && backend_type::compare_exchange(list_.link_word(at.last, level), at.seen.word,
                                                                at.seen.redirected(to).word, release{});
    if (!swung) backend_type::reached("skip_list.retry");
    return swung;
  }

  /// The lanes that want the same link as this one. Only one of them could swing it, so only one tries.
  [[nodiscard]] SLABKIT_INLINE lanes_type rivals_among(lanes_type lanes, window at, int level) const {
    return lanes_type(lanes.match(reinterpret_cast<std::uintptr_t>(list_.link_word(at.last, level))));
  }

  /// Links the spare node from `level` up, and stops early if it turns out to be leaving. If another node has the key
  /// at level 0, it links nothing and gives that node.
  ///
  /// One loop serves all levels, so that a lane builds its tower while others still contend for level 0. If it waited
  /// for them, a burst of insertions would make a long list with nothing above it.
  SLABKIT_INLINE handle join_levels(int level) {
    handle holder = no_node;
    if (level == spare_.height) return holder;
    link own = spare_.blank(level);
    in_step<backend_type>([&] {
      const window at = cursor_.try_locate(level);
      if (at.gave_up()) return false;
      if (level == 0) holder = at.match();
      if (holder != no_node) return true;
      // A node with the same key can now only be a later one, and only a mark can have changed this one's link.
      const link aimed = own.redirected(at.next);
      if (at.found ||
          !backend_type::compare_exchange(list_.link_word(spare_.node, level), own.word, aimed.word, relaxed{})) {
        backend_type::reached("skip_list.tower_abandoned");
        return true;
      }
      own = join(at, level) ? spare_.blank(++level) : aimed;
      return level == spare_.height;
    });
    return holder;
  }

  /// The middle rival tries: if their keys are in order, that halves them. Linking them all at once as a chain would
  /// let level 0 outrun the towers.
  [[nodiscard]] SLABKIT_INLINE bool join(window at, int level) const {
    const lanes_type rivals = rivals_among(lanes_type::active(), at, level);
    return swing(rivals.rank() == rivals.size() / 2, at, level, cursor_.link_to(spare_.node));
  }

  /// The spare node is in the list, and will join no more levels.
  SLABKIT_INLINE void finish_tower() {
    const tower fresh = spare_;
    spare_ = {};
    if (List::levels == 1 || fresh.height == 1) return;
    const link was{backend_type::fetch_and(list_.link_word(fresh.node, 0), ~link::rising, acq_rel{})};
    if (was.is_marked()) dispose(fresh);
  }

  [[nodiscard]] SLABKIT_INLINE tower mark_upper_levels(handle node) const {
    const tower victim = list_.tower_of(node);
    int level = victim.height;
    in_step<backend_type>([&] {
      if (--level > 0) backend_type::fetch_or(list_.link_word(node, level), link::mark, release{});
      return level <= 1;
    });
    return victim;
  }

  /// For the thread that marked level 0, whose link `was` unmarked until then.
  SLABKIT_INLINE void hand_over(tower victim, link was) {
    if (was.is_rising())
      backend_type::reached("skip_list.left_to_inserter");
    else
      dispose(victim);
  }

  /// The node is marked on every level, and will join no more.
  SLABKIT_INLINE void dispose(tower victim) {
    unlink(victim);
    call_.retire(list_.block(victim.node), List::bytes(victim.height));
  }

  /// Wherever the node is still linked, it is in its key's window.
  SLABKIT_INLINE void unlink(tower victim) {
    int level = victim.height - 1;
    in_step<backend_type>([&] {
      const window at = cursor_.try_locate(level);
      if (at.gave_up()) {
        if (level == 0 || victim.seen_whole) bridge(victim.node, level);
        return false;
      }
      if (!at.has_marked_nodes()) backend_type::reached("skip_list.already_unlinked");
      if (!at.has_marked_nodes() || drop(at, level)) --level;
      return level < 0;
    });
  }

  /// Of the first and the last rival, the one with the greater key tries. If their keys are in order, it drops the
  /// nodes of all.
  [[nodiscard]] SLABKIT_INLINE bool drop(window at, int level) const {
    const lanes_type lanes = lanes_type::active();
    const lanes_type rivals = rivals_among(lanes, at, level);
    int chosen = rivals.leader();
    if (lanes.any(rivals.size() > 1)) {
      const int last = last_lane(rivals.mask());
      const key_type first_key = lanes.shuffle(cursor_.key(), chosen);
      if (list_.order()(first_key, lanes.shuffle(cursor_.key(), last))) chosen = last;
    }
    return swing(lanes.lane() == chosen, at, level, at.next);
  }

  /// Leads a marked node's link past the marked nodes after it. When all their removers do so, each step doubles how
  /// far the links reach. The link must have been in the list during this pin, or its successor may have been reused.
  SLABKIT_INLINE void bridge(handle node, int level) const {
    link own = list_.follow(node, level);
    int steps_left = List::tuning::bridging_steps;
    in_step<backend_type>([&] {
      const link onward = own.successor() == no_node ? link{} : list_.follow(own.successor(), level);
      if (!onward.is_marked()) return true;
      backend_type::reached("skip_list.bridge");
      own = own.redirected(onward);
      backend_type::store(list_.link_word(node, level), own.word, release{});
      return --steps_left == 0;
    });
  }

  const List& list_;
  context<backend_type>& call_;
  cursor<List> cursor_;
  tower spare_;  ///< Allocated, and not yet in the list.
};

}  // namespace slabkit::detail::towers
