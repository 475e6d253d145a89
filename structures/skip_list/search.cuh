// The one traversal that every operation uses, and the queries. Nothing here writes to the list.
#pragma once

#include <cstdint>
#include <type_traits>

#include <cuda/std/optional>
#include <cuda/std/utility>

#include <slabkit/structures/core/position.cuh>
#include <slabkit/structures/skip_list/nodes.cuh>

namespace slabkit::detail::towers {

/// A position to search for. Keys whose digests are below `least` lie before it, and those above `most` after it.
template <class Position>
struct goal {
  Position before;
  digest least;
  digest most;

  /// Whether the link's successor may be before the position, or at it.
  [[nodiscard]] SLABKIT_INLINE bool may_follow(link onward) const {
    return onward.successor() != no_node && onward.successor_digest() <= most;
  }

  /// For a key that is not before the position.
  [[nodiscard]] SLABKIT_INLINE bool is_at([[maybe_unused]] const auto& key) const {
    if constexpr (requires { before.key; })
      return !before.compare(before.key, key);
    else
      return false;
  }
};

template <class List, class Position>
SLABKIT_INLINE goal<Position> goal_at(const Position& position) {
  if constexpr (requires { position.key; }) {
    const digest own = digest_of<typename List::key_compare>(position.key);
    return {position, own, own};
  } else {
    return {position, 0, std::is_same_v<Position, before_all> ? 0 : greatest_digest};
  }
}

template <class List>
using key_goal = goal<just_before<typename List::key_type, typename List::key_compare>>;

template <class List>
SLABKIT_INLINE key_goal<List> goal_for(const List& list, const typename List::key_type& key) {
  return goal_at<List>(just_before<typename List::key_type, typename List::key_compare>{key, list.order()});
}

/// Where a goal lies on one level. Whatever is between `last` and the successor of `next` is marked.
struct window {
  handle last;  ///< The last node before the goal that was seen unmarked, on this level or one above.
  link seen;    ///< Its link.
  link next;    ///< A link to the first node that is not before the goal.
  bool found;   ///< Whether that node has the goal's key, and was unmarked.

  [[nodiscard]] SLABKIT_INLINE bool gave_up() const { return last == no_node; }
  [[nodiscard]] SLABKIT_INLINE handle match() const { return found ? next.successor() : no_node; }
  [[nodiscard]] SLABKIT_INLINE bool has_marked_nodes() const { return seen.successor() != next.successor(); }
};

/// What a search does besides searching. This kind goes to the end, and remembers nothing.
struct plain_search {
  static constexpr bool stops_at_match = false;
  static constexpr bool stops_at_mark = false;  ///< On finding that the window's last node is marked.
  SLABKIT_INLINE static void leave(int /*level*/, handle /*last*/) {}
  SLABKIT_INLINE static bool gives_up() { return false; }
};

/// A pair never changes, and a node that is unmarked on any level is unmarked on level 0. So any level will do.
struct lookup_search : plain_search {
  static constexpr bool stops_at_match = true;
};

/// Searches from `node` on `level` down to `bottom`, unless `style` gives up.
///
/// Each turn of the one loop reads one node, so lanes that are on different levels still wait for memory together.
/// A turn that would only step down goes on with the link below, if the same access has brought it.
template <class List, class Goal, class Style>
SLABKIT_INLINE window seek(const List& list, const Goal& wanted, handle node, int level, int bottom, Style&& style) {
  window at{node, {}, {}, false};
  bool undecided = false;  // Whether the digest left it open which side of the goal `node` is on.
  in_step<typename List::backend_type>([&] {
    cell<typename List::key_type> key{};
    if (undecided) key = list.key_cell(node);
    const link_pair read = list.follow_pair(node, level);
    link onward = read.own;
    if (read.has_lower && level > bottom && !undecided && !onward.is_marked() && !wanted.may_follow(onward)) {
      at.last = node;
      style.leave(level--, node);
      onward = read.lower;
    }

    const bool arrived = undecided && !onward.is_marked() && !wanted.before(key.value());
    at.found = arrived && wanted.is_at(key.value());
    if (!arrived) {
      if (node == at.last || !onward.is_marked()) {
        at.last = node;
        at.seen = onward;
      }
      at.next = onward;
    }
    if (style.stops_at_mark && at.seen.is_marked()) return true;

    if (!arrived && wanted.may_follow(onward)) {
      node = onward.successor();
      undecided = onward.successor_digest() >= wanted.least;
      if (!style.gives_up()) return false;
      at.last = no_node;
      return true;
    }
    style.leave(level, at.last);
    node = at.last;
    undecided = false;
    return level-- == bottom || (style.stops_at_match && at.found);
  });
  return at;
}

template <class Style, class List, class Goal>
SLABKIT_INLINE window seek_from_head(const List& list, const Goal& wanted) {
  return seek(list, wanted, list.head(), list.highest_level(), 0, Style{});
}

/// An update's searches for one key. Each starts where the one before left that level, if that is still of use.
template <class List>
class cursor {
  using tuning = typename List::tuning;

 public:
  SLABKIT_INLINE cursor(const List& list, const typename List::key_type& key,
                        handle (&trail)[tuning::remembered_levels])
      : list_(list), wanted_(goal_for(list, key)), trail_(trail) {}

  /// A window whose `seen` is unmarked, so that a CAS from it changes the list.
  [[nodiscard]] SLABKIT_INLINE window locate(int level) const { return locate_within(no_limit, level); }

  /// The same, but it may give up, and is then twice as patient the next time. It is for lanes that are changing towers
  /// side by side. If one lane's long search held up the others' towers, every search would grow longer in turn.
  [[nodiscard]] SLABKIT_INLINE window try_locate(int level) {
    const window at = locate_within(steps_from_head_, level);
    if (at.gave_up()) {
      List::backend_type::reached("skip_list.search_postponed");
      steps_from_head_ *= 2;  // In the end this wraps round to `no_limit`.
    }
    return at;
  }

  [[nodiscard]] SLABKIT_INLINE const typename List::key_type& key() const { return wanted_.before.key; }
  [[nodiscard]] SLABKIT_INLINE link link_to(handle node) const { return link::to(node, wanted_.least); }

 private:
  static constexpr std::uint32_t no_limit = 0;

  struct remembering_search {
    static constexpr bool stops_at_match = false;
    static constexpr bool stops_at_mark = true;
    handle* trail;
    std::uint32_t steps_left;

    SLABKIT_INLINE void leave(int level, handle last) const {
      if (level < tuning::remembered_levels) trail[level] = last;
    }
    SLABKIT_INLINE bool gives_up() { return steps_left != no_limit && --steps_left == 0; }
  };

  /// A remembered node that is leaving the list sends the search to the one remembered on the level above.
  [[nodiscard]] SLABKIT_INLINE window locate_within(std::uint32_t steps_from_head, int level) const {
    window at{};
    int top = level;
    in_step<typename List::backend_type>([&] {
      const handle from = top < tuning::remembered_levels ? trail_[top] : no_node;
      const bool resumes = from != no_node;
      const int highest = resumes ? top : list_.highest_level();
      at = seek(list_, wanted_, resumes ? from : list_.head(), highest < level ? level : highest, level,
                remembering_search{trail_, resumes ? tuning::steps_from_trail : steps_from_head});
      if (at.gave_up() ? !resumes : !at.seen.is_marked()) return true;
      List::backend_type::reached(at.gave_up() ? "skip_list.left_behind" : "skip_list.restart");
      top = resumes && !at.gave_up() ? top + 1 : tuning::remembered_levels;
      return false;
    });
    return at;
  }

  const List& list_;
  key_goal<List> wanted_;
  std::uint32_t steps_from_head_ = tuning::steps_from_head;
  handle*
      trail_;  // Not a member array: one that is indexed by a variable would keep the whole cursor out of registers.
};

template <class List>
SLABKIT_INLINE cuda::std::optional<typename List::mapped_type> find(const List& list,
                                                                    const typename List::key_type& key) {
  const window at = seek_from_head<lookup_search>(list, goal_for(list, key));
  if (!at.found) return {};
  return list.value(at.match());
}

template <class List, class Position, class Reader>
SLABKIT_INLINE void scan(const List& list, const Position& position, Reader reader) {
  for (handle node = seek_from_head<plain_search>(list, goal_at<List>(position)).next.successor(); node != no_node;) {
    const auto key = list.key(node);
    const auto value = list.value(node);
    const link onward = list.follow(node, 0);
    if (!onward.is_marked() && !reader(key, value)) return;
    node = onward.successor();
  }
}

template <class List, class Position>
SLABKIT_INLINE cuda::std::optional<cuda::std::pair<typename List::key_type, typename List::mapped_type>> last_before(
    const List& list, const Position& position) {
  const handle last = seek_from_head<plain_search>(list, goal_at<List>(position)).last;
  if (last == list.head()) return {};
  return cuda::std::pair{list.key(last), list.value(last)};
}

}  // namespace slabkit::detail::towers
