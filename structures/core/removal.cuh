// Erasing pairs that must first be found by a scan. Every call is collective over `lanes`.
//
// Each round scans and then erases under pins of its own, so that a long removal does not hold back reclamation.
#pragma once

#include <cstddef>

#include <cuda/std/optional>

#include <slabkit/structures/core/operations.cuh>

namespace slabkit::detail {

/// The first keys of a span, as one lane's scan saw them.
template <class Key, int Capacity>
struct hand {
  cell<Key> keys[Capacity];
  int count = 0;
  bool more = false;
};

/// Scans for at most `wanted` keys of `span`; for none if `wanted` is zero.
template <class Ops, class Span>
SLABKIT_INLINE auto draw(const Ops& ops, typename Ops::lanes_type lanes, const Span& span, int wanted) {
  using key_type = typename Ops::key_type;
  hand<key_type, Ops::backend_type::warp_size> drawn{};
  ops.read(lanes, [&](const auto& ask) {
    if (wanted == 0) return;
    scan_interval(ask.source(), span, [&](const key_type& key, const auto& /*value*/) {
      drawn.more = drawn.count == wanted;
      if (!drawn.more) drawn.keys[drawn.count++] = cell<key_type>::of(key);
      return !drawn.more;
    });
  });
  return drawn;
}

/// Gives the lane of rank `i` the `i`th key of the dealer's hand, if it has that many.
template <class Key, int Capacity, class Backend>
SLABKIT_INLINE cuda::std::optional<Key> deal(tile<Backend> lanes, const hand<Key, Capacity>& drawn, int dealer) {
  cuda::std::optional<Key> mine;
  const int count = lanes.shuffle(drawn.count, dealer);
  for (int i = 0; i < count; ++i) {
    const cell<Key> key = lanes.shuffle(drawn.keys[i], dealer);
    if (i == lanes.rank()) mine.emplace(key.value());
  }
  return mine;
}

/// Erases `key` for the lanes that have one.
template <class Ops>
SLABKIT_INLINE cuda::std::optional<typename Ops::mapped_type> erase_if_any(
    const Ops& ops, typename Ops::lanes_type lanes, const cuda::std::optional<typename Ops::key_type>& key) {
  const auto holders = lanes.partition(key.has_value());
  if (!key) return {};
  return ops.erase(holders, *key);
}

inline constexpr int all_rounds = -1;

/// Erases each lane's span for at most `rounds` rounds, and counts what that lane removed. While many lanes have work,
/// each erases one key a round; then all of them help with one span at a time. A span stays valid if it is unfinished.
template <class Ops, class Span>
SLABKIT_HD std::size_t erase_some(const Ops& ops, typename Ops::lanes_type lanes, Span& span, int rounds) {
  using key_type = typename Ops::key_type;
  using position = moving_position<decltype(span.from), key_type, typename Ops::key_compare>;
  interval<position, decltype(span.until)> rest{{span.from, ops.order}, span.until, span.valid};
  std::size_t removed = 0;
  for (lane_mask working = 0; rounds != 0 && (working = lanes.ballot(rest.valid)) != 0;) {
    if (rounds != all_rounds) --rounds;
    const bool together = 4 * lane_count(working) <= lanes.size();
    const int dealer = first_lane(working);
    const int wanted = together ? (lanes.lane() == dealer ? lanes.size() : 0) : (rest.valid ? 1 : 0);
    const auto drawn = draw(ops, lanes, rest, wanted);

    cuda::std::optional<key_type> target;
    if (together)
      target = deal(lanes, drawn, dealer);
    else if (drawn.count != 0)
      target.emplace(drawn.keys[0].value());
    const bool erased = erase_if_any(ops, lanes, target).has_value();
    const int erased_by_all = lane_count(lanes.ballot(erased));

    if (wanted == 0) continue;
    removed += together ? erased_by_all : static_cast<int>(erased);
    rest.valid = drawn.more;
    if (drawn.more) rest.from.move_after(drawn.keys[drawn.count - 1].value());
  }
  span.valid = rest.valid;
  return removed;
}

template <class Ops, class Span>
SLABKIT_INLINE std::size_t erase_span(const Ops& ops, typename Ops::lanes_type lanes, Span span) {
  return erase_some(ops, lanes, span, all_rounds);
}

/// Erases the first pair of each lane's span that has the lane's `value`.
template <class Ops, class Span>
SLABKIT_HD bool erase_value(const Ops& ops, typename Ops::lanes_type lanes, const Span& span,
                            const typename Ops::mapped_type& value) {
  for (;;) {
    cuda::std::optional<typename Ops::key_type> target;
    ops.read(lanes, [&](const auto& ask) {
      scan_interval(ask.source(), span, [&](const auto& key, const auto& candidate) {
        if (candidate == value) target.emplace(key);
        return !target;
      });
    });
    const bool erased = erase_if_any(ops, lanes, target).has_value();
    const bool lost_the_race = target && !erased;
    lanes = lanes.partition(lost_the_race);
    if (!lost_the_race) return erased;
  }
}

/// The lanes share one scan of the front, so that they do not all race for the same key. When they return, every key
/// of that scan below a lane's own is gone.
template <class Ops>
SLABKIT_HD auto pop_front(const Ops& ops, typename Ops::lanes_type lanes) {
  using ask = queries<pinned_core<decltype(ops.core)>>;
  const auto everything = intervals<typename Ops::key_type, typename Ops::key_compare>::everything();
  for (backoff<typename Ops::backend_type> wait;; wait()) {
    const auto drawn = draw(ops, lanes, everything, lanes.leads() ? lanes.size() : 0);
    const auto target = deal(lanes, drawn, lanes.leader());
    const auto removed = erase_if_any(ops, lanes, target);
    const bool lost_the_race = target && !removed;
    lanes = lanes.partition(lost_the_race);
    if (!lost_the_race) return removed ? typename ask::answer(ask::element(*target, *removed)) : typename ask::answer{};
  }
}

}  // namespace slabkit::detail
