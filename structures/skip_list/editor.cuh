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

  /// Starts with `node`, which a search found under this pin.
  SLABKIT_INLINE cuda::std::optional<mapped_type> erase(handle node) {
    for (; node != no_node; node = locate().match()) {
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
  /// Tries to lead the window's last node to the successor of `to`, which also drops the window's marked nodes.
  ///
  /// Of the lanes that want one link only one could succeed, so only one tries. It is the middle one: when their keys
  /// are in order, that halves the contenders.
  [[nodiscard]] SLABKIT_INLINE bool swing(window at, int level, link to) const {
    std::uint64_t* const word = list_.link_word(at.last, level);
    const in_step<backend_type> together;
    const tile<backend_type> rivals(together.lanes().match(reinterpret_cast<std::uintptr_t>(word)));
    const bool swung = rivals.rank() == rivals.size() / 2 &&
                       backend_type::compare_exchange(word, at.seen.word, at.seen.redirected(to).word, release{});
    if (!swung) backend_type::reached("skip_list.retry");
    return swung;
  }

  /// Links the spare node from `level` up, and stops early if it turns out to be leaving. If another node has the key
  /// at level 0, it links nothing and gives that node.
  ///
  /// One loop serves all levels, so that a lane builds its tower while others still contend for level 0. If it waited
  /// for them, a burst of insertions would make a long list with nothing above it.
  SLABKIT_INLINE handle join_levels(int level) {
    const in_step<backend_type> together;
    for (link own = spare_.blank(level); level < spare_.height;) {
      const window at = cursor_.try_locate(level);
      if (at.gave_up()) continue;
      if (at.found && level == 0) return at.match();
      // A node with the same key can now only be a later one, and only a mark can have changed this one's link.
      const link aimed = own.redirected(at.next);
      if (at.found ||
          !backend_type::compare_exchange(list_.link_word(spare_.node, level), own.word, aimed.word, relaxed{})) {
        backend_type::reached("skip_list.tower_abandoned");
        break;
      }
      own = swing(at, level, cursor_.link_to(spare_.node)) ? spare_.blank(++level) : aimed;
    }
    return no_node;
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
    const in_step<backend_type> together;
    const tower victim = list_.tower_of(node);
    together.lanes().sync();
    SLABKIT_ROLLED
    for (int level = victim.height - 1; level > 0; --level) {
      backend_type::fetch_or(list_.link_word(node, level), link::mark, release{});
    }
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
    const in_step<backend_type> together;
    for (int level = victim.height - 1; level >= 0;) {
      const window at = cursor_.try_locate(level);
      if (at.gave_up()) continue;
      if (!at.has_marked_nodes()) backend_type::reached("skip_list.already_unlinked");
      if (!at.has_marked_nodes() || swing(at, level, at.next)) --level;
    }
  }

  const List& list_;
  context<backend_type>& call_;
  cursor<List> cursor_;
  tower spare_;  ///< Allocated, and not yet in the list.
};

}  // namespace slabkit::detail::towers
