// Where the slabs are, and how a search finds the one that covers a position.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <slabkit/kernels/tile.cuh>
#include <slabkit/structures/core/keys.cuh>
#include <slabkit/structures/core/position.cuh>
#include <slabkit/structures/slab_map/compare.cuh>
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
  handle above;  ///< The index slab that led here, if there was one.
  control seen;
  verdict outcome;
  bool lost;       ///< Whether the index led so far short of the slab that it must lack an entry for it.
  bool exact;      ///< After `seek_key`, whether the last entry before the position has that key.
  bool has_last;   ///< Whether `last` is the key of an entry.
  int rank;        ///< How many entries lie before the position. An index slab's first entry always does.
  cell<Key> last;  ///< The key of the last of those, or else the slab's low bound if it has one. Not if `hurried`.
};

/// A position for which a look reads all of a slab's keys at once, if `reads_whole`.
template <class Position>
struct hurried : Position {
  static constexpr bool is_hurried = true;
};

/// The position just after a key, for a look that also says whether the key is there.
template <class Key, class Compare>
struct wanted_key : hurried<just_after<Key, Compare>> {
  bool together;  ///< Whether lanes should help each other when all 32 are at it. If so, it is so for all of them.

  /// For a key that is before the position.
  [[nodiscard]] SLABKIT_INLINE bool matches(const Key& other) const { return !this->compare(other, this->key); }
};

template <class Position>
concept is_hurried = Position::is_hurried;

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
  using shortcut_table = shortcuts<Backend, Tuning>;
  static constexpr bool one_type = std::is_same_v<leaf, index>;
  static constexpr int levels = Tuning::levels;
  static constexpr std::uint32_t plots = Tuning::plots;
  static_assert(levels >= 2 && levels <= 16, "slabkit: a slab map has from 2 to 16 levels");

  /// Whether the order is the library's own, which can be applied to torn keys and cut into buckets.
  static constexpr bool plain_order = has_ordinal<Key, Compare>;

  template <class Slab>
  static constexpr bool reads_whole = plain_order && Slab::key_cells * sizeof(cell<Key>) <= Tuning::route_bytes;

  /// The first slab of each level never dies, so those of every level that there can be are made at once.
  struct state {
    leaf first_leaf;
    index spine[levels - 1];
    typename shortcut_table::state_type shortcut_words;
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

  SLABKIT_INLINE void approach() {
    if constexpr (plain_order) shortcuts_ = shortcut_table(state_->shortcut_words);
  }
  SLABKIT_INLINE void enter() {
    if constexpr (plain_order) shortcuts_.enter();
  }

  [[nodiscard]] SLABKIT_INLINE auto* shortcut_words() const { return &state_->shortcut_words; }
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

  /// Looks at the slab of `level` that covers `position`, and gives `here` or `busy`. The search sets out for `guide`,
  /// or from `near`, which is a slab of that level that the caller has come across while pinned.
  template <class Slab, class Position, class Guide>
  [[nodiscard]] SLABKIT_INLINE sighting<Key> seek(int level, const Position& position, const Guide& guide,
                                                  handle near = 0) const {
    cursor at = near != 0 ? cursor{near, level, cursor::from_new_entry, 3} : start(level, guide);
    handle above = 0;
    for (auto together = tile<Backend>::active();; together = tile<Backend>::alone()) {
      while (at.level > level) above = descend(at, level, position, guide);
      together.sync();  // Lanes that took a longer way would otherwise wait for their slabs after the rest.
      sighting<Key> sight{};
      do {
        sight = look<Slab>(at.slab, level, position);
      } while (step_right(at, sight));
      sight.above = above;
      sight.lost = at.restarts > cursor::from_root;
      if (sight.outcome == verdict::here || sight.outcome == verdict::busy) return sight;
      at = restart(at, level, guide, sight.outcome);
    }
  }

  template <class Slab, class Position>
  [[nodiscard]] SLABKIT_INLINE sighting<Key> seek(int level, const Position& position) const {
    return seek<Slab>(level, position, position);
  }

  /// Seeks the position just after `key`. With `Shared` it calls one copy of the code: a kernel whose branches each had
  /// their own would overflow the instruction cache, and lanes from different branches tend to meet there.
  template <class Slab, bool Shared>
  [[nodiscard]] SLABKIT_INLINE sighting<Key> seek_key(int level, const Key& key, handle near, bool together) const {
    if constexpr (Shared) return shared_seek<Slab>(*this, level, key, near, together);
    sighting<Key> sight = seek<Slab>(level, wanted_key<Key, Compare>{{after(key)}, together}, after(key), near);
    if (!reads_whole<Slab>)
      sight.exact = sight.has_last && sight.outcome == verdict::here && !compare_(sight.last.value(), key);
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
    if constexpr (is_hurried<Position> && reads_whole<Slab>) {
      sighting<Key> whole = judge<Slab>(at, level, seen, compare_all<false, Backend>(get<Slab>(at), position));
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
    sighting<Key> sight{at, 0, seen, verdict::astray, false, false, false, level > 0 ? 1 : 0, {}};
    if (sight.seen.dead()) return sight;
    sight.outcome = verdict::busy;
    if ((!Hint && sight.seen.locked()) || !bisect<Hint>(slab, position, sight)) return sight;

    // A bound needs reading only if no key stands between it and the position.
    const bool may_be_astray = !sight.has_last && at != first_of(level);
    const bool may_be_past = sight.rank == sight.seen.count() && sight.seen.next() != 0;
    cell<Key> high{};
    if (may_be_astray) sight.last = slab.template key<Hint>(Slab::low);  // It never changes.
    if (may_be_past) high = slab.template key<Hint>(Slab::high);
    if (!plain_order && may_be_past && !slab.unchanged(sight.seen)) return sight;

    sight.has_last = sight.has_last || (may_be_astray && level > 0);
    sight.outcome = may_be_astray && !position(sight.last.value()) ? verdict::astray : verdict::here;
    if (may_be_past && position(high.value())) sight.outcome = verdict::right;
    return sight;
  }

 private:
  template <class Position>
  static constexpr bool has_bucket = plain_order && requires(Position position) { position.key; };

  [[nodiscard]] SLABKIT_INLINE std::uint32_t bucket(int level, const Key& key) const {
    return shortcuts_.bucket(level, ordinal<Key, Compare>::of(key));
  }

  template <class Slab>
  SLABKIT_NOINLINE static sighting<Key> shared_seek(tree self, int level, Key key, handle near, bool together) {
    // A pause lets the warp's other branches run, and lanes that then stand at one instruction go on as one.
    if (level == 0 && tile<Backend>::active().size() < Backend::warp_size) Backend::pause(0);
    return self.seek_key<Slab, false>(level, key, near, together);
  }

  struct before_ordinal {
    std::uint64_t bound;
    SLABKIT_INLINE bool operator()(const Key& key) const { return ordinal<Key, Compare>::of(key) < bound; }
  };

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
    std::uint32_t turn = 0;  ///< The graveyard's, if it started from the table.
  };

  template <class Guide>
  [[nodiscard]] SLABKIT_INLINE cursor start(int level, [[maybe_unused]] const Guide& guide) const {
    if constexpr (has_bucket<Guide>) {
      if (shortcuts_.exists(level)) {
        std::uint32_t turn = 0;
        const shortcut found = shortcuts_.find(state_->shortcut_words, level, bucket(level, guide.key), turn);
        if (found.slab == 0) return {0, levels, cursor::from_table, 0, turn};
        Backend::reached(level < 2 ? "slab_map.shortcut" : "slab_map.high_shortcut");
        return {found.slab, found.level, cursor::from_table, 3, turn};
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
        const shortcut found = renew_shortcut(*this, level, bucket(level, guide.key), at.turn);
        if (found.slab != 0) return {found.slab, found.level, cursor::from_new_entry, 3};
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

  /// Goes down one level and gives the slab that it left, or else starts again.
  template <class Position, class Guide>
  SLABKIT_INLINE handle descend(cursor& at, int level, const Position& position, const Guide& guide) const {
    sighting<Key> sight{};
    sight.outcome = verdict::astray;
    for (bool goes_on = at.slab != 0; goes_on;) {
      sight = route(at.slab, at.level, position);
      goes_on = step_right(at, sight);
      if constexpr (has_bucket<Guide>) {
        // A split has moved the whole bucket to the right. A slab that an unlocked one points to is alive.
        if (goes_on && at.restarts == cursor::from_table && !sight.seen.locked() &&
            bucket(level, get<index>(sight.at).template key<true>(index::high).value()) < bucket(level, guide.key)) {
          shortcuts_.record(level, bucket(level, guide.key), {at.slab, at.level}, at.turn);
        }
      }
    }
    if (sight.outcome != verdict::here) {
      at = restart(at, level, guide, sight.outcome);
      return 0;
    }
    at.slab = get<index>(at.slab).child(sight.rank - 1);
    --at.level;
    return sight.at;
  }

  /// Finds and records a bucket's entry. It gives up on meeting a writer, with the best that it has found.
  SLABKIT_NOINLINE static shortcut renew_shortcut(tree self, int level, std::uint32_t wanted, std::uint32_t turn) {
    const std::uint64_t first = wanted == 0 ? 0 : self.shortcuts_.start_of(level, wanted);
    const before_ordinal position{first};
    const auto reaches_past = [&](const index& slab, control seen) {
      return seen.next() == 0 || self.bucket(level, slab.template key<true>(index::high).value()) > wanted;
    };
    const int lowest = level > 1 ? level : 1;
    shortcut found{};
    for (cursor at = self.root(lowest, cursor::from_root); at.level >= lowest;) {
      const sighting<Key> sight = self.route(at.slab, at.level, position);
      if (step_right(at, sight)) continue;
      if (sight.outcome != verdict::here) break;
      const index& slab = self.get<index>(at.slab);
      if (!reaches_past(slab, sight.seen)) {
        const index& next = self.get<index>(sight.seen.next());
        if (!reaches_past(next, next.observe())) break;
      }
      found = {at.slab, at.level};
      if (--at.level >= lowest) at.slab = slab.child(sight.rank - 1);
    }
    if (found.slab != 0) self.shortcuts_.record(level, wanted, found, turn);
    return found;
  }

  /// A look at an index slab on the way down. With a plain order it reads through L1 and takes no heed of the lock, so
  /// the slab may be torn and the child the wrong one; the child's own bounds then say so. But each slot below the
  /// count has held only live children of this level.
  template <class Position>
  [[nodiscard]] SLABKIT_INLINE sighting<Key> route(handle at, int level, const Position& position) const {
    if constexpr (reads_whole<index>) {
      const index& slab = get<index>(at);
      const control seen = slab.peek();
      const standing keys = compare_all<true, Backend>(slab, position);  // They need not wait for the count.
      Backend::fence(acquire{});
      return judge<index>(at, level, seen, {keys.before, 0});
    } else {
      return look<index, plain_order>(at, level, position);
    }
  }

  /// A look from all of a slab's keys and its bounds.
  template <class Slab>
  [[nodiscard]] SLABKIT_INLINE sighting<Key> judge(handle at, int level, control seen, standing keys) const {
    const std::uint32_t used = (1U << seen.count()) - 1;
    const bool first = at == first_of(level);
    const int rank = cuda::std::popcount((keys.before | (level > 0 ? 1 : 0)) & used);
    const bool exact = (keys.before & keys.equal & used & (level > 0 && first ? ~1U : ~0U)) != 0;
    sighting<Key> sight{at, 0, seen, verdict::here, false, exact, false, rank, {}};
    if (seen.next() != 0 && ((keys.before >> Slab::high) & 1) != 0) sight.outcome = verdict::right;
    if (seen.dead() || (((keys.before >> Slab::low) & 1) == 0 && !first)) sight.outcome = verdict::astray;
    return sight;
  }

  /// Finds the rank, a chunk of keys at a time. A user's comparator gets one key at a time, once it is known to be
  /// whole; if it is not, this gives false.
  template <bool Hint, class Slab, class Position>
  SLABKIT_INLINE bool bisect(const Slab& slab, const Position& position, sighting<Key>& sight) const {
    constexpr int width = plain_order ? cells_a_chunk<Key> : 1;
    const int first_key = sight.rank;
    int from = first_key;
    for (int to = sight.seen.count(); from < to;) {
      const int base = static_cast<int>(static_cast<unsigned>(from + to - 1) / 2 / width * width);
      cell<Key> keys[width];
      slab.template read_keys<Hint>(base, keys);
      if (!plain_order && !slab.unchanged(sight.seen)) return false;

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
  shortcut_table shortcuts_;
  Compare compare_;
};

}  // namespace slabkit::detail::slabs
