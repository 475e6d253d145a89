// One node of the tree, and its control word.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <cuda/std/bit>

#include <slabkit/structures/slab_map/column.cuh>

namespace slabkit::detail::slabs {

/// A slab's offset in the pool, in lines. Zero is none.
using handle = std::uint32_t;
inline constexpr std::size_t line_bytes = 128;
inline constexpr int handle_bits = 29;

/// Everything about a slab that must change in one step: its right neighbour, count, lock and version.
class control {
 public:
  static constexpr int max_slots = 30;

  control() = default;
  SLABKIT_INLINE explicit control(std::uint64_t bits) : bits_(bits) {}
  SLABKIT_INLINE static control of(int count, handle next) {
    return control((static_cast<std::uint64_t>(count) << count_shift) | next);
  }

  [[nodiscard]] SLABKIT_INLINE std::uint64_t bits() const { return bits_; }
  [[nodiscard]] SLABKIT_INLINE handle next() const { return bits_ & ((handle{1} << handle_bits) - 1); }
  [[nodiscard]] SLABKIT_INLINE int count() const { return static_cast<int>(bits_ >> count_shift) & dead_count; }
  [[nodiscard]] SLABKIT_INLINE bool dead() const { return count() == dead_count; }
  [[nodiscard]] SLABKIT_INLINE bool locked() const { return (bits_ & lock_bit) != 0; }
  [[nodiscard]] SLABKIT_INLINE bool open() const { return !locked() && !dead(); }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t version() const { return bits_ >> version_shift; }

  [[nodiscard]] SLABKIT_INLINE control with_lock() const { return control(bits_ | lock_bit); }
  /// The next version, unlocked.
  [[nodiscard]] SLABKIT_INLINE control revised(int count, handle next) const {
    return control(of(count, next).bits_ | ((std::uint64_t{version()} + 1) << version_shift));
  }
  [[nodiscard]] SLABKIT_INLINE control killed() const { return revised(dead_count, 0); }

 private:
  static constexpr int count_shift = 32;
  static constexpr int dead_count = 31;
  static constexpr std::uint64_t lock_bit = std::uint64_t{1} << handle_bits;
  static constexpr int version_shift = 37;

  std::uint64_t bits_ = 0;
};

template <class Key, class Item>
constexpr std::size_t slab_bytes(int slots) {
  const std::size_t keys = round_up(slots + 2, cells_a_chunk<Key>) * sizeof(cell<Key>);
  const std::size_t items = std::is_empty_v<Item> ? 0 : slots * sizeof(cell<Item>);
  return round_up(round_up(keys, 16) + items, sizeof(control)) + sizeof(control);
}

template <class Key, class Item>
constexpr int fitting_slots() {
  int slots = 12;
  const std::size_t block = cuda::std::bit_ceil(round_up(slab_bytes<Key, Item>(slots), line_bytes));
  while (slots < control::max_slots && slab_bytes<Key, Item>(slots + 1) <= block) ++slots;
  return slots;
}

enum class sweep : std::uint8_t { up, down };

/// Sorted keys in [low, high), each with an item: a value in a leaf, and a child's handle in the index.
/// The first slab of a level has no low bound, and the last no high one. Only `tree` knows when each access is safe.
template <class Backend, class Key, class Item, int Slots>
class alignas(line_bytes) slab {
  static_assert(Slots >= 4 && Slots <= control::max_slots, "slabkit: a slab has from 4 to 30 slots");

 public:
  using item_type = Item;
  static constexpr int slots = Slots;
  using key_type = Key;
  static constexpr bool has_items = !std::is_empty_v<Item>;
  /// The bounds lie after the keys, and are read and written as two more of them.
  static constexpr int low = Slots;
  static constexpr int high = Slots + 1;
  static constexpr int key_cells = round_up(Slots + 2, cells_a_chunk<Key>);

  /// A power of two, which the pool aligns to a line.
  static constexpr std::size_t block_bytes = cuda::std::bit_ceil(round_up(slab_bytes<Key, Item>(Slots), line_bytes));

  struct entry {
    cell<Key> key;
    cell<Item> item;
  };

  [[nodiscard]] SLABKIT_INLINE control peek() const { return control(Backend::load_line(&control_, relaxed{})); }

  /// Pairs with the release in `unlock`.
  [[nodiscard]] SLABKIT_INLINE control observe() const {
    const control seen = peek();
    Backend::fence(acquire{});
    return seen;
  }

  /// Whether everything read since `seen` was observed belongs to that version. Pairs with `begin_writing`.
  [[nodiscard]] SLABKIT_INLINE bool unchanged(control seen) const {
    Backend::fence(acquire{});
    return Backend::load(&control_, relaxed{}) == seen.bits();
  }

  /// Locks the slab if it is still as `seen`, and gives the word that it had. Success also shows that the slab is
  /// `unchanged`, so it has nothing new to acquire.
  [[nodiscard]] SLABKIT_INLINE control bid(control seen) {
    std::uint64_t expected = seen.bits();
    Backend::compare_exchange(&control_, expected, seen.with_lock().bits(), relaxed{});
    return control(expected);
  }
  [[nodiscard]] SLABKIT_INLINE bool try_lock(control seen) { return bid(seen).bits() == seen.bits(); }

  /// Between taking a lock and the first write: whoever reads a write then sees the lock.
  SLABKIT_INLINE static void begin_writing() { Backend::fence(release{}); }

  SLABKIT_INLINE void unlock(control now) { Backend::store(&control_, now.bits(), release{}); }

  /// For a slab that others cannot see yet, or that a later release covers.
  SLABKIT_INLINE void set_control(control now) { Backend::store(&control_, now.bits(), relaxed{}); }

  template <bool Hint = false>
  [[nodiscard]] SLABKIT_INLINE cell<Key> key(int slot) const {
    return keys_.template get<Hint>(slot);
  }
  template <bool Hint = false>
  [[nodiscard]] SLABKIT_INLINE cell<Item> item(int slot) const {
    return items_.template get<Hint>(slot);
  }

  /// From slot `first` on, which is a multiple of `Count`, and at least as far as `to`.
  template <bool Hint, int Count>
  SLABKIT_INLINE void read_keys(int first, cell<Key> (&out)[Count], int to) const {
    keys_.template read<Hint>(first, out, first, to);
  }
  template <bool Hint, int Count>
  SLABKIT_INLINE void read_keys(int first, cell<Key> (&out)[Count]) const {
    read_keys<Hint>(first, out, first + Count);
  }
  template <int Count>
  SLABKIT_INLINE void read_items(int first, cell<Item> (&out)[Count]) const {
    items_.template read<false>(first, out, first, Slots);
  }

  /// Pairs with the release before the handle was written, which followed the child's creation.
  [[nodiscard]] SLABKIT_INLINE handle child(int slot) const { return Backend::load(&items_[slot].words[0], acquire{}); }

  // The rest are for the holder of the lock. They leave the count to `unlock`.

  [[nodiscard]] SLABKIT_INLINE entry get(int slot) const { return {key<true>(slot), item<true>(slot)}; }

  /// Calls `visit(slot, entry)` for every slot, whether in use or not.
  SLABKIT_INLINE void each_entry(auto visit) const {
    SLABKIT_UNROLL
    for (int first = 0; first < Slots; first += stride) {
      cell<Key> keys[stride]{};
      cell<Item> items[stride]{};
      keys_.template read<true>(first, keys, 0, Slots);
      items_.template read<true>(first, items, 0, Slots);
      SLABKIT_UNROLL
      for (int i = 0; i < stride && first + i < Slots; ++i) visit(first + i, entry{keys[i], items[i]});
    }
  }

  SLABKIT_INLINE void set_key(int slot, const cell<Key>& key) { keys_.set(slot, key); }
  SLABKIT_INLINE void set_item(int slot, const cell<Item>& item) { items_.set(slot, item); }
  SLABKIT_INLINE void set(int slot, const entry& to) {
    set_key(slot, to.key);
    set_item(slot, to.item);
  }

  /// Gives the slots [from, to) the entries `entry_at(slot)`. That is called for whole groups of slots, from the last
  /// slot down or from the first up, and may read any slot that is yet to come. What it gives for a slot below `from`
  /// must be what the slot holds, and for one from `to` on may be written too. Its bounds may become those of `model`,
  /// which points to a slab or is the literal `nullptr`.
  template <sweep Sweep, class Model>
  SLABKIT_INLINE void fill(Model model, int from, int to, auto entry_at) {
    if (from >= to) return;
    constexpr bool has_model = !std::is_null_pointer_v<Model>;
    bool in_place = false;
    if constexpr (has_model) in_place = model == this;
    if (is_one_line && !in_place) to = Slots;  // L2 would otherwise fetch the rest of a sector from memory.
    constexpr bool down = Sweep == sweep::down;
    SLABKIT_ROLLED
    for (int first = stride >= Slots ? 0 : (down ? to - 1 : from) / stride * stride;;
         first += down ? -stride : stride) {
      cell<Key> keys[stride]{};
      cell<Item> items[stride]{};
      SLABKIT_UNROLL
      for (int step = 0; step < stride; ++step) {
        const int i = down ? stride - 1 - step : step;
        if (first + i < Slots) {
          const entry next = entry_at(first + i);
          keys[i] = next.key;
          items[i] = next.item;
        } else if constexpr (has_model) {
          if (first + i <= high) keys[i] = model->template key<true>(first + i);
        }
      }
      keys_.write(first, keys, from, to);
      items_.write(first, items, from, to);
      if (stride >= Slots || (down ? first <= from : first + stride >= to)) break;
    }
  }

  /// Closes up the slots that have a bit in `gone`. `held(slot)` is what a slot had before.
  SLABKIT_INLINE void remove(std::uint32_t gone, int count, auto held) {
    const int from = cuda::std::countr_zero(gone);
    if (from >= count) return;
    std::uint32_t kept = ((1U << count) - 1) & ~gone & (~0U << (stride >= Slots ? 0 : from / stride * stride));
    fill<sweep::up>(this, from, count - cuda::std::popcount(gone), [&](int slot) {
      const int origin = kept != 0 ? cuda::std::countr_zero(kept) : slot;
      kept &= kept - 1;
      return held(origin);
    });
  }

  /// Whether the slab is eight parts of four words: the keys with the bounds, and then the items with the control word.
  static constexpr bool is_one_line = Slots == 14 && has_items && sizeof(entry) == 8;

  /// The last part is only two items.
  [[nodiscard]] SLABKIT_INLINE chunk<std::uint32_t> read_part(int part) const {
    if (part < 7) return Backend::load(reinterpret_cast<const chunk<std::uint32_t>*>(this) + part, relaxed{});
    return {{item<true>(12).words[0], item<true>(13).words[0]}};
  }

  SLABKIT_INLINE void write_part(int part, const chunk<std::uint32_t>& given) {
    if (part < 7) return Backend::store(reinterpret_cast<chunk<std::uint32_t>*>(this) + part, given, relaxed{});
    set_item(12, {{given.words[0]}});
    set_item(13, {{given.words[1]}});
  }

  /// The same line as single words, without the control word.
  static constexpr int line_words = 30;

  [[nodiscard]] SLABKIT_INLINE std::uint32_t read_word(int word) const {
    return Backend::load(reinterpret_cast<const std::uint32_t*>(this) + word, relaxed{});
  }
  SLABKIT_INLINE void write_word(int word, std::uint32_t given) {
    Backend::store(reinterpret_cast<std::uint32_t*>(this) + word, given, relaxed{});
  }

  /// How many entries move at a time: few enough to stay in registers, and enough to fill chunks.
  static constexpr int stride = sizeof(entry) <= 8 && Slots > 8 ? 16 : sizeof(entry) <= 16 ? 4 : 2;

 private:
  column<Backend, Key, key_cells> keys_;
  alignas(16) [[no_unique_address]] std::conditional_t<has_items, column<Backend, Item, Slots>,
                                                       no_column<Backend, Item>> items_;
  std::uint64_t control_;
};

}  // namespace slabkit::detail::slabs
