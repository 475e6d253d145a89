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
  verdict outcome;
  control seen;
  int rank;        ///< How many entries lie before the position. An index slab's first entry always does.
  bool has_last;   ///< Whether the last of those has a key: the first entry of a level's first index slab has none.
  cell<Key> last;  ///< That key.
};

/// How far a search has come.
struct cursor {
  handle at;
  int level;
  /// Steps to the right that are left before the search starts again from the root, where the index may by then have
  /// caught up. Each fresh start allows eight times as many, so that a search always arrives.
  int patience;
  int restarts;
  /// Whether the search is from the root, and so should fill in a shortcut.
  bool records;

  /// Whether the index led so far short of the slab that it must lack an entry for it.
  [[nodiscard]] SLABKIT_INLINE bool lost() const { return restarts > 1; }
  /// For a later look at the same slab, which may by then have split many times.
  SLABKIT_INLINE void rest() { patience = 1, restarts = 0; }
};

template <class Key, class Value, class Backend, class Compare, class Tuning>
class tree {
  template <class Item>
  static constexpr int slots_for = Tuning::slots != 0 ? Tuning::slots : fitting_slots<Key, Item>();

 public:
  using backend_type = Backend;
  using key_type = Key;
  using mapped_type = Value;
  using key_compare = Compare;
  using leaf = slab<Backend, Key, Value, slots_for<Value>, false>;
  using index = slab<Backend, Key, handle, slots_for<handle>, true>;
  static constexpr int levels = Tuning::levels;
  static_assert(levels >= 2 && levels <= 16, "slabkit: a slab map has from 2 to 16 levels");

  /// Whether the order is the library's own, which can be applied to torn keys and cut into buckets.
  static constexpr bool plain_order = has_ordinal<Key, Compare>;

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
    return level == 0 ? visit(get<leaf>(slab)) : visit(get<index>(slab));
  }

  [[nodiscard]] SLABKIT_INLINE int height() const { return static_cast<int>(Backend::load(&state_->height, relaxed{})); }
  SLABKIT_INLINE void raise_to(int level) const {
    if (height() < level) Backend::fetch_max(&state_->height, level, relaxed{});
  }

  /// Where a search for the slab of `level` that covers `position` begins.
  template <class Position>
  [[nodiscard]] SLABKIT_INLINE cursor start(int level, const Position& position) const {
    if constexpr (has_bucket<Position>) {
      if (shortcuts_.exists()) {
        const shortcut found = shortcuts_.find(bucket(position.key));
        if (found.slab != 0 && found.level >= level) {
          Backend::reached("slab_map.shortcut");
          return {.at = found.slab, .level = found.level, .patience = 1, .restarts = 0, .records = false};
        }
      }
    }
    return from_root(level, 0);
  }

  /// Moves the cursor to the slab of `level` that covers `position`. Gives `here` or `busy`.
  template <class Slab, class Position>
  [[nodiscard]] SLABKIT_INLINE sighting<Key> seek(cursor& at, int level, const Position& position) const {
    for (;;) {
      descend(at, level, position);
      const sighting<Key> sight = look<Slab, false>(at, position);
      if (sight.outcome == verdict::here || sight.outcome == verdict::busy) return sight;
      recover(at, level, sight);
    }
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

  [[nodiscard]] SLABKIT_INLINE cursor from_root(int level, int restarts) const {
    const int highest = height();
    const int top = highest > level ? highest : level;
    const int patience = 8 << (3 * (restarts < 9 ? restarts : 9));
    return {.at = first_of(top), .level = top, .patience = patience, .restarts = restarts + 1, .records = level == 0};
  }

  SLABKIT_INLINE void recover(cursor& at, int level, const sighting<Key>& sight) const {
    if (sight.outcome == verdict::busy) {
      Backend::pause(64);
    } else if (sight.outcome == verdict::right && at.patience-- > 0) {
      Backend::reached("slab_map.step_right");
      at.at = sight.seen.next();
    } else {
      Backend::reached("slab_map.restart");
      if (sight.outcome == verdict::astray && at.restarts > 0) Backend::pause(64);  // A writer is in the way.
      at = from_root(level, sight.outcome == verdict::astray && at.restarts > 0 ? at.restarts - 1 : at.restarts);
    }
  }

  /// Follows the index down to `level`. It takes no heed of locks, so a slab may be torn and the child the wrong one;
  /// the child's own bounds then say so. But each slot below the count has held only live children of this level.
  template <class Position>
  SLABKIT_INLINE void descend(cursor& at, int level, const Position& position) const {
    shortcut lowest{};
    while (at.level > level) {
      const sighting<Key> sight = look<index, plain_order>(at, position);
      if (sight.outcome != verdict::here) {
        recover(at, level, sight);
        continue;
      }
      if constexpr (has_bucket<Position>) {
        if (at.records && shortcuts_.exists() && covers(at, sight.seen, bucket(position.key))) lowest = {at.at, at.level};
      }
      at.at = get<index>(at.at).child(sight.rank - 1);
      --at.level;
    }
    if constexpr (has_bucket<Position>) {
      if (lowest.slab != 0) shortcuts_.record(bucket(position.key), lowest);
    }
  }

  [[nodiscard]] SLABKIT_INLINE bool covers(const cursor& at, control seen, std::uint32_t wanted) const {
    const index& slab = get<index>(at.at);
    const cell<Key> low = slab.template key<true>(index::low);
    const cell<Key> high = slab.template key<true>(index::high);
    return (at.at == first_of(at.level) || bucket(low.value()) < wanted) &&
           (seen.next() == 0 || wanted < bucket(high.value()));
  }

  /// With `Hint`, the keys are read through L1 and whether or not the slab is locked.
  template <class Slab, bool Hint, class Position>
  [[nodiscard]] SLABKIT_INLINE sighting<Key> look(const cursor& at, const Position& position) const {
    const Slab& slab = get<Slab>(at.at);
    sighting<Key> sight{};
    sight.seen = slab.observe();
    if (sight.seen.dead()) return {verdict::astray, {}, 0, false, {}};
    sight.outcome = verdict::busy;
    if ((!Hint && sight.seen.locked()) || !bisect<Hint>(slab, position, sight)) return sight;

    // A bound needs reading only if no key stands between it and the position.
    if (!sight.has_last && at.at != first_of(at.level)) {
      sight.last = slab.template key<Hint>(Slab::low);  // It never changes.
      sight.has_last = Slab::is_index;
      if (!position(sight.last.value())) return {verdict::astray, {}, 0, false, {}};
    }
    bool past = false;
    if (sight.rank == sight.seen.count() && sight.seen.next() != 0) {
      const cell<Key> high = slab.template key<Hint>(Slab::high);
      if (!plain_order && !slab.unchanged(sight.seen)) return sight;
      past = position(high.value());
    }
    sight.outcome = past ? verdict::right : verdict::here;
    return sight;
  }

  /// Finds the rank, a window of keys at a time. A user's comparator gets one key at a time, once it is known to be
  /// whole; if it is not, this gives false.
  template <bool Hint, class Slab, class Position>
  SLABKIT_INLINE bool bisect(const Slab& slab, const Position& position, sighting<Key>& sight) const {
    constexpr int width = window<Slab, Hint>();
    constexpr int first_key = Slab::is_index ? 1 : 0;
    int from = first_key;
    for (int to = sight.seen.count(); from < to;) {
      const int base = width == Slab::key_cells ? 0 : (from + to - 1) / 2 / width * width;
      cell<Key> keys[width];
      slab.template read_keys<Hint>(base, keys);
      if (!plain_order && !slab.unchanged(sight.seen)) return false;

      const int begin = base > from ? base : from;
      const int end = base + width < to ? base + width : to;
      int rank = begin;
      SLABKIT_UNROLL
      for (int i = 0; i < width && i < Slab::slots; ++i) {
        if (base + i >= first_key && base + i < end && position(keys[i].value())) {
          ++rank;
          sight.last = keys[i];
        }
      }
      if (rank > begin) from = rank;
      if (rank < end) to = rank;
      if constexpr (width == Slab::key_cells) break;
    }
    sight.rank = from;
    sight.has_last = from > first_key;
    return true;
  }

  template <class Slab, bool Hint>
  SLABKIT_HD static constexpr int window() {
    if (!plain_order || 16 % sizeof(cell<Key>) != 0) return 1;
    const int keys = (Hint ? Tuning::hint_window_bytes : Tuning::window_bytes) / sizeof(cell<Key>);
    return keys > 0 && Slab::key_cells % keys == 0 ? keys : keys_a_chunk<Key>;
  }

  state* state_;
  std::byte* base_;
  shortcuts<Backend> shortcuts_;
  Compare compare_;
};

}  // namespace slabkit::detail::slabs
