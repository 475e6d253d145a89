// Where the slabs are, and how a search finds the one that covers a position.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <slabkit/kernels/backend.cuh>
#include <slabkit/structures/core/keys.cuh>
#include <slabkit/structures/core/position.cuh>
#include <slabkit/structures/slab_map/shortcuts.cuh>
#include <slabkit/structures/slab_map/slab.cuh>

namespace slabkit::detail::slabs {

enum class verdict : std::uint8_t {
  here,    ///< The slab covers the position.
  right,   ///< The position is past the slab's high bound.
  astray,  ///< The slab is dead, or the position is before its low bound.
  busy,    ///< The slab is being written.
};

/// One look at a slab. It is only a guess until the slab is found `unchanged`, or is locked.
template <class Key>
struct sighting {
  handle at;
  control seen;
  verdict outcome;
  bool lost;       ///< Whether the index led so far short of the slab that it must lack an entry for it.
  bool has_last;   ///< Whether `last` is the key of an entry.
  int rank;        ///< How many entries lie before the position. An index slab's first entry always does.
  cell<Key> last;  ///< The key of the last of those, or else the slab's low bound if it has one.
};

/// A position for which a look reads all of a slab's keys at once, if `reads_whole`: more requests, but one trip.
template <class Position>
struct hurried : Position {};

template <class Position>
inline constexpr bool is_hurried = false;
template <class Position>
inline constexpr bool is_hurried<hurried<Position>> = true;

template <class Key, class Value, class Backend, class Compare, class Tuning>
class tree {
  template <class Item>
  static constexpr int slots_for = Tuning::slots != 0 ? Tuning::slots : fitting_slots<Key, Item>();

 public:
  using backend_type = Backend;
  using key_type = Key;
  using mapped_type = Value;
  using key_compare = Compare;
  /// With 32-bit values a leaf and an index slab are one type, and one copy of the code serves both.
  using item_type = std::conditional_t<sizeof(Value) == sizeof(handle), handle, Value>;
  using leaf = slab<Backend, Key, item_type, slots_for<item_type>>;
  using index = slab<Backend, Key, handle, slots_for<handle>>;
  static constexpr bool one_type = std::is_same_v<leaf, index>;
  static constexpr int levels = Tuning::levels;
  static constexpr int keys_a_turn = Backend::warp_size == 1 ? 32 : Tuning::keys_a_turn;
  static_assert(levels >= 2 && levels <= 16, "slabkit: a slab map has from 2 to 16 levels");

  /// Whether the order is the library's own, which can be applied to torn keys and cut into buckets.
  static constexpr bool plain_order = has_ordinal<Key, Compare>;

  template <class Slab>
  static constexpr bool reads_whole = plain_order && Slab::key_cells * sizeof(cell<Key>) <= Tuning::route_bytes;

  /// The first slab of each level never dies, so those of every level that there can be are made at once.
  struct state {
    leaf first_leaf;
    index spine[levels - 1];
    shortcut_state shortcut_words;
    std::uint32_t height;  ///< The highest level in use. It never falls, and any level is a right place to start.
  };

  SLABKIT_HD tree(state* root, std::byte* base, Compare compare) : state_(root), base_(base), compare_(compare) {}

  SLABKIT_HD void set_up() const {
    for (int level = 1; level < levels; ++level) {
      index& first = state_->spine[level - 1];
      first.set_item(0, cell<handle>::of(first_of(level - 1)));
      first.set_control(control::of(1, 0));
    }
  }

  SLABKIT_INLINE void enter() {
    if constexpr (plain_order) shortcuts_ = shortcuts<Backend>(state_->shortcut_words);
  }

  [[nodiscard]] SLABKIT_INLINE shortcut_state* shortcut_words() const { return &state_->shortcut_words; }
  [[nodiscard]] SLABKIT_INLINE Compare order() const { return compare_; }
  [[nodiscard]] SLABKIT_INLINE just_before<Key, Compare> before(const Key& key) const { return {key, compare_}; }
  [[nodiscard]] SLABKIT_INLINE just_after<Key, Compare> after(const Key& key) const { return {key, compare_}; }

  SLABKIT_INLINE static cell<item_type> item_of(const Value& value) {
    return cuda::std::bit_cast<cell<item_type>>(cell<Value>::of(value));
  }
  SLABKIT_INLINE static Value value_of(const cell<item_type>& item) {
    return cuda::std::bit_cast<cell<Value>>(item).value();
  }

  template <class Slab>
  [[nodiscard]] SLABKIT_INLINE Slab& get(handle slab) const {
    return *reinterpret_cast<Slab*>(base_ + (slab * line_bytes));
  }
  [[nodiscard]] SLABKIT_INLINE handle handle_of(const void* block) const {
    return block == nullptr ? 0 : static_cast<handle>((static_cast<const std::byte*>(block) - base_) / line_bytes);
  }
  [[nodiscard]] SLABKIT_INLINE handle first_of(int level) const {
    return handle_of(state_) + (level == 0 ? 0 : (sizeof(leaf) + ((level - 1) * sizeof(index))) / line_bytes);
  }

  /// Calls `visit` with the slab, as the type that its level has.
  template <class Visit>
  SLABKIT_INLINE auto with_slab(handle slab, int level, Visit visit) const {
    return one_type || level == 0 ? visit(get<leaf>(slab)) : visit(get<index>(slab));
  }

  [[nodiscard]] SLABKIT_INLINE int height() const {
    return static_cast<int>(Backend::load(&state_->height, relaxed{}));
  }
  SLABKIT_INLINE void raise_to(int level) const { Backend::fetch_max(&state_->height, level, relaxed{}); }

  /// Looks at the slab of `level` that covers `position`, and gives `here` or `busy`. The search sets out for `guide`.
  template <class Slab, class Position, class Guide>
  [[nodiscard]] SLABKIT_INLINE sighting<Key> seek(int level, const Position& position, const Guide& guide) const {
    for (cursor at = start(level, guide);;) {
      sighting<Key> sight{};
      if (descend(at, level, position, guide, sight)) {
        sight = look<Slab>(at.slab, level, position);
        sight.lost = at.restarts > cursor::from_root;
        if (sight.outcome == verdict::here || sight.outcome == verdict::busy) return sight;
        if (step_right(at, sight)) continue;
      }
      at = restart(at, level, guide, sight.outcome);
    }
  }

  template <class Slab, class Position>
  [[nodiscard]] SLABKIT_INLINE sighting<Key> seek(int level, const Position& position) const {
    return seek<Slab>(level, position, position);
  }

  /// Seeks the position just after `key`. With `Shared` it calls one copy of the code: a kernel whose branches each had
  /// their own would overflow the instruction cache.
  template <class Slab, bool Shared>
  [[nodiscard]] SLABKIT_INLINE sighting<Key> seek_key(int level, const Key& key) const {
    if constexpr (Shared)
      return shared_seek<Slab>(*this, level, key);
    else
      return seek<Slab>(level, after(key));
  }

  /// Looks for `position` in a slab that the caller has locked or made, which now has `count` entries.
  template <class Slab, class Position>
  [[nodiscard]] SLABKIT_INLINE sighting<Key> look_again(handle at, int level, int count,
                                                        const Position& position) const {
    sighting<Key> sight{at, control::of(count, 0), verdict::here, false, false, level > 0 ? 1 : 0, {}};
    bisect<true, false>(get<Slab>(at), position, sight);
    if (!sight.has_last && level > 0 && at != first_of(level)) {
      sight.last = get<Slab>(at).template key<true>(0);
      sight.has_last = true;
    }
    return sight;
  }

  /// Looks at a slab of `level` that may cover `position`. With `Hint`, the keys are read through L1 and whether or not
  /// the slab is locked.
  template <class Slab, bool Hint = false, class Position>
  [[nodiscard]] SLABKIT_INLINE sighting<Key> look(handle at, int level, const Position& position) const {
    return look_since<Slab, Hint>(at, level, get<Slab>(at).observe(), position);
  }

  /// The same, for a slab that the caller has observed.
  template <class Slab, bool Hint = false, class Position>
  [[nodiscard]] SLABKIT_INLINE sighting<Key> look_since(handle at, int level, control seen,
                                                        const Position& position) const {
    const Slab& slab = get<Slab>(at);
    if constexpr (is_hurried<Position> && reads_whole<Slab>) {
      cell<Key> keys[Slab::key_cells];
      slab.template read_keys<false>(0, keys);
      sighting<Key> whole = judge<Slab>(at, level, seen, keys, position);
      if (seen.locked()) whole.outcome = verdict::busy;
      return whole;
    } else {
      return look_by_bisection<Slab, Hint>(at, level, seen, position);
    }
  }

  template <class Slab, bool Hint, class Position>
  [[nodiscard]] SLABKIT_INLINE sighting<Key> look_by_bisection(handle at, int level, control seen,
                                                               const Position& position) const {
    const Slab& slab = get<Slab>(at);
    sighting<Key> sight{at, seen, verdict::astray, false, false, level > 0 ? 1 : 0, {}};
    if (sight.seen.dead()) return sight;
    sight.outcome = verdict::busy;
    if ((!Hint && sight.seen.locked()) || !bisect<Hint, true>(slab, position, sight)) return sight;

    // A bound needs reading only if no key stands between it and the position.
    const bool may_be_astray = !sight.has_last && at != first_of(level);
    const bool may_be_past = sight.rank == sight.seen.count() && sight.seen.next() != 0;
    cell<Key> high{};
    if (may_be_astray) sight.last = slab.template key<Hint>(Slab::low);  // It never changes.
    if (may_be_past) high = slab.template key<Hint>(Slab::high);
    if (!plain_order && may_be_past && !slab.unchanged(sight.seen)) return sight;

    sight.has_last = sight.has_last || (may_be_astray && level > 0);
    sight.outcome = may_be_astray && !position(sight.last.value()) ? verdict::astray : verdict::here;
    if (may_be_past && position(high.value())) sight = {at, sight.seen, verdict::right, false, false, 0, high};
    return sight;
  }

  /// Whether the last entry before a position just after `key` is that of `key` itself.
  [[nodiscard]] SLABKIT_INLINE bool holds(const sighting<Key>& sight, const Key& key) const {
    return sight.has_last && !compare_(sight.last.value(), key);
  }

 private:
  template <class Position>
  static constexpr bool has_bucket = plain_order && requires(Position position) { position.key; };

  [[nodiscard]] SLABKIT_INLINE std::uint32_t bucket(const Key& key) const {
    return shortcuts_.bucket(ordinal<Key, Compare>::of(key));
  }

  template <class Slab>
  SLABKIT_NOINLINE static sighting<Key> shared_seek(tree self, int level, Key key) {
    return self.seek<Slab>(level, self.after(key));
  }

  /// How far a search has come.
  struct cursor {
    static constexpr int from_table = 0;
    static constexpr int from_new_entry = 1;
    static constexpr int from_root = 2;

    handle slab;
    int level;
    int restarts;
    /// Steps to the right that are left before the search starts again, when the index may have caught up. Each start
    /// from the root allows eight times as many as the last, so that a search always arrives.
    int patience;
  };

  template <class Guide>
  [[nodiscard]] SLABKIT_INLINE cursor start(int level, [[maybe_unused]] const Guide& guide) const {
    if constexpr (has_bucket<Guide>) {
      if (shortcuts_.exists()) {
        shortcut found = shortcuts_.find(bucket(guide.key));
        if (found.slab == 0) return {0, levels, cursor::from_table, 0};
        Backend::reached("slab_map.shortcut");
        if (found.level >= level) return {found.slab, found.level, cursor::from_table, 3};
      }
    }
    return root(level, cursor::from_root);
  }

  [[nodiscard]] SLABKIT_INLINE cursor root(int level, int restarts) const {
    const int highest = height();
    const int top = highest > level ? highest : level;
    return {first_of(top), top, restarts, 1 << (3 * (restarts < 10 ? restarts - 1 : 9))};
  }

  template <class Guide>
  [[nodiscard]] SLABKIT_INLINE cursor restart(const cursor& at, int level, [[maybe_unused]] const Guide& guide,
                                              verdict cause) const {
    Backend::reached("slab_map.restart");
    if constexpr (has_bucket<Guide>) {
      if (at.restarts == cursor::from_table) {
        const shortcut found = renew_shortcut(*this, bucket(guide.key));
        if (found.slab != 0 && found.level >= level) return {found.slab, found.level, cursor::from_new_entry, 3};
      }
    }
    if (at.restarts < cursor::from_root) return root(level, cursor::from_root);
    if (cause == verdict::right) return root(level, at.restarts + 1);
    Backend::pause(64);  // A writer is in the way.
    return root(level, at.restarts);
  }

  SLABKIT_INLINE static bool step_right(cursor& at, const sighting<Key>& sight) {
    if (sight.outcome != verdict::right || --at.patience < 0) return false;
    Backend::reached("slab_map.step_right");
    at.slab = sight.seen.next();
    return true;
  }

  /// Follows the index down to `level`, or gives false with the look that failed.
  template <class Position, class Guide>
  SLABKIT_INLINE bool descend(cursor& at, int level, const Position& position, [[maybe_unused]] const Guide& guide,
                              sighting<Key>& sight) const {
    while (at.level > level && at.slab != 0) {
      sight = route(at.slab, at.level, position);
      if (sight.outcome == verdict::here) {
        at.slab = get<index>(at.slab).child(sight.rank - 1);
        --at.level;
      } else if (!step_right(at, sight)) {
        return false;
      } else if constexpr (has_bucket<Guide>) {
        // A split has moved the whole bucket to the right. A slab that an unlocked one points to is alive.
        if (at.restarts == cursor::from_table && !sight.seen.locked() &&
            bucket(sight.last.value()) < bucket(guide.key)) {
          shortcuts_.record(bucket(guide.key), {at.slab, at.level});
        }
      }
    }
    return at.slab != 0;
  }

  /// Finds and records a bucket's entry. It gives up on meeting a writer, with the best that it has found.
  SLABKIT_NOINLINE static shortcut renew_shortcut(tree self, std::uint32_t wanted) {
    const std::uint64_t first = wanted == 0 ? 0 : self.shortcuts_.start_of(wanted);
    const auto position = [first](const Key& key) { return ordinal<Key, Compare>::of(key) < first; };
    const auto reaches_past = [&](const index& slab, control seen) {
      return seen.next() == 0 || self.bucket(slab.template key<true>(index::high).value()) > wanted;
    };
    shortcut found{};
    for (cursor at = self.root(1, cursor::from_root); at.level > 0;) {
      const sighting<Key> sight = self.route(at.slab, at.level, position);
      if (step_right(at, sight)) continue;
      if (sight.outcome != verdict::here) break;
      const index& slab = self.get<index>(at.slab);
      if (!reaches_past(slab, sight.seen)) {
        const index& next = self.get<index>(sight.seen.next());
        if (!reaches_past(next, next.observe())) break;
      }
      found = {at.slab, at.level};
      if (--at.level > 0) at.slab = slab.child(sight.rank - 1);
    }
    if (found.slab != 0) self.shortcuts_.record(wanted, found);
    return found;
  }

  /// A look at an index slab on the way down. With a plain order it reads through L1 and takes no heed of the lock, so
  /// the slab may be torn and the child the wrong one; the child's own bounds then say so. But each slot below the
  /// count has held only live children of this level. With `right`, `last` is the high bound.
  template <class Position>
  [[nodiscard]] SLABKIT_INLINE sighting<Key> route(handle at, int level, const Position& position) const {
    if constexpr (reads_whole<index>) {
      const index& slab = get<index>(at);
      cell<Key> keys[index::key_cells];
      const control seen = slab.peek();
      slab.template read_keys<true>(0, keys);  // They need not wait for the count.
      Backend::fence(acquire{});
      return judge<index>(at, level, seen, keys, position);
    } else {
      return look<index, plain_order>(at, level, position);
    }
  }

  /// A look from all of a slab's keys and its bounds. Its `last` is the high bound.
  template <class Slab, class Position>
  [[nodiscard]] SLABKIT_INLINE sighting<Key> judge(handle at, int level, control seen,
                                                   const cell<Key> (&keys)[Slab::key_cells],
                                                   const Position& position) const {
    std::uint32_t before = level > 0 ? 1 : 0;
    SLABKIT_UNROLL
    for (int i = 0; i < Slab::slots; ++i) before |= position(keys[i].value()) ? 1U << i : 0;
    const int rank = cuda::std::popcount(before & ((1U << seen.count()) - 1));
    sighting<Key> sight{at, seen, verdict::here, false, false, rank, keys[Slab::high]};
    if (seen.next() != 0 && position(keys[Slab::high].value())) sight.outcome = verdict::right;
    if (seen.dead() || (!position(keys[Slab::low].value()) && at != first_of(level))) sight.outcome = verdict::astray;
    return sight;
  }

  /// Finds the rank, a chunk of keys at a time. A user's comparator gets one key at a time, once it is known to be
  /// whole; if it is not, this gives false.
  template <bool Hint, bool MayTear, class Slab, class Position>
  SLABKIT_INLINE bool bisect(const Slab& slab, const Position& position, sighting<Key>& sight) const {
    constexpr int width = plain_order ? cells_a_chunk<Key> : 1;
    const int first_key = sight.rank;
    int from = first_key;
    for (int to = sight.seen.count(); from < to;) {
      const int base = static_cast<int>(static_cast<unsigned>(from + to - 1) / 2 / width * width);
      cell<Key> keys[width];
      slab.template read_keys<Hint>(base, keys);
      if (MayTear && !plain_order && !slab.unchanged(sight.seen)) return false;

      const int begin = base > from ? base : from;
      const int end = base + width < to ? base + width : to;
      int rank = begin;
      SLABKIT_UNROLL
      for (int i = 0; i < width; ++i) {
        if (base + i >= first_key && base + i < end && position(keys[i].value())) {
          ++rank;
          sight.last = keys[i];
        }
      }
      if (rank > begin) from = rank;
      if (rank < end) to = rank;
    }
    sight.rank = from;
    sight.has_last = from > first_key;
    return true;
  }

  state* state_;
  std::byte* base_;
  shortcuts<Backend> shortcuts_;
  Compare compare_;
};

}  // namespace slabkit::detail::slabs
