// One node of the tree, and its control word.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <cuda/std/bit>

#include <slabkit/kernels/cell.cuh>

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

template <class Item, int Slots>
struct item_array {
  cell<Item> at[Slots];
};
template <class Item, int Slots>
  requires std::is_empty_v<Item>
struct item_array<Item, Slots> {};

/// How many keys fill a 16-byte chunk, or one if they do not fit evenly.
template <class Key>
inline constexpr int keys_a_chunk = 16 % sizeof(cell<Key>) == 0 ? 16 / sizeof(cell<Key>) : 1;

template <class Key, class Item>
constexpr std::size_t slab_bytes(int slots) {
  const std::size_t keys = round_up(slots + 2, keys_a_chunk<Key>) * sizeof(cell<Key>);
  const std::size_t items = std::is_empty_v<Item> ? 0 : slots * sizeof(cell<Item>);
  return round_up(round_up(keys, alignof(cell<Item>)) + items, sizeof(control)) + sizeof(control);
}

template <class Key, class Item>
constexpr int fitting_slots() {
  int slots = 12;
  const std::size_t block = cuda::std::bit_ceil(round_up(slab_bytes<Key, Item>(slots), line_bytes));
  while (slots < control::max_slots && slab_bytes<Key, Item>(slots + 1) <= block) ++slots;
  return slots;
}

/// Sorted keys in [low, high), each with an item: a value in a leaf, and a child's handle in the index.
/// The first slab of a level has no low bound, and the last no high one. Only `tree` knows when each access is safe.
template <class Backend, class Key, class Item, int Slots, bool Index>
class alignas(line_bytes) slab {
  static_assert(Slots >= 4 && Slots <= control::max_slots, "slabkit: a slab has from 4 to 30 slots");

 public:
  using item_type = Item;
  static constexpr int slots = Slots;
  static constexpr bool is_index = Index;
  /// The bounds lie after the keys, and are read and written as two more of them.
  static constexpr int low = Slots;
  static constexpr int high = Slots + 1;
  static constexpr int key_cells = round_up(Slots + 2, keys_a_chunk<Key>);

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

  /// Success also shows that the slab is `unchanged`, so it has nothing new to acquire.
  [[nodiscard]] SLABKIT_INLINE bool try_lock(control seen) {
    std::uint64_t expected = seen.bits();
    return Backend::compare_exchange(&control_, expected, seen.with_lock().bits(), relaxed{});
  }

  /// Between taking a lock and the first write: whoever reads a write then sees the lock.
  SLABKIT_INLINE static void begin_writing() { Backend::fence(release{}); }

  SLABKIT_INLINE void unlock(control now) { Backend::store(&control_, now.bits(), release{}); }

  /// For a slab that others cannot see yet, or that a later release covers.
  SLABKIT_INLINE void set_control(control now) { Backend::store(&control_, now.bits(), relaxed{}); }

  /// With `Hint`, through L1. That is exact as long as the slab has not changed since it was observed.
  template <bool Hint = false>
  [[nodiscard]] SLABKIT_INLINE cell<Key> key(int slot) const {
    return read<Hint>(keys_[slot]);
  }

  template <bool Hint = false>
  [[nodiscard]] SLABKIT_INLINE cell<Item> item([[maybe_unused]] int slot) const {
    if constexpr (std::is_empty_v<Item>) return {};
    else return read<Hint>(items_.at[slot]);
  }

  /// `Count` keys from slot `first` on, which is a multiple of `Count`.
  template <bool Hint, int Count>
  SLABKIT_INLINE void read_keys(int first, cell<Key> (&out)[Count]) const {
    read_run<Hint>(keys_ + first, out);
  }

  template <int Count>
  SLABKIT_INLINE void read_items([[maybe_unused]] int first, [[maybe_unused]] cell<Item> (&out)[Count]) const {
    if constexpr (!std::is_empty_v<Item>) {
      if constexpr (sizeof(keys_) % 16 == 0 && round_up(Slots, Count) * sizeof(cell<Item>) + sizeof(keys_) <= block_bytes &&
                    sizeof(out) % 16 == 0 && !Backend::on_host) {
        read_run<false>(items_.at + first, out);  // It may run past the last item, but not past the block.
      } else {
        SLABKIT_UNROLL
        for (int i = 0; i < Count; ++i) out[i] = first + i < Slots ? item(first + i) : cell<Item>{};
      }
    }
  }

  /// Pairs with the release before the handle was written, which followed the child's creation.
  [[nodiscard]] SLABKIT_INLINE handle child(int slot) const { return Backend::load(&items_.at[slot].words[0], acquire{}); }

  /// For the holder of the lock.
  [[nodiscard]] SLABKIT_INLINE entry get(int slot) const { return {key<true>(slot), item<true>(slot)}; }

  SLABKIT_INLINE void set_key(int slot, const cell<Key>& key) { keys_[slot].template store<Backend>(key, relaxed{}); }
  SLABKIT_INLINE void set_item([[maybe_unused]] int slot, [[maybe_unused]] const cell<Item>& item) {
    if constexpr (!std::is_empty_v<Item>) items_.at[slot].template store<Backend>(item, relaxed{});
  }
  SLABKIT_INLINE void set(int slot, const entry& to) {
    set_key(slot, to.key);
    set_item(slot, to.item);
  }

 private:
  template <bool Hint, class T>
  SLABKIT_INLINE static cell<T> read(const cell<T>& from) {
    if constexpr (Hint) return from.template load_hint<Backend>();
    else return from.template load<Backend>(relaxed{});
  }

  template <bool Hint, class T, int Count>
  SLABKIT_INLINE static void read_run(const cell<T>* from, cell<T> (&out)[Count]) {
    if constexpr (sizeof(out) % 16 == 0) {
      using piece = chunk<typename cell<T>::word_type>;
      piece pieces[sizeof(out) / 16];
      SLABKIT_UNROLL
      for (std::size_t i = 0; i < sizeof(out) / 16; ++i) {
        const piece* address = reinterpret_cast<const piece*>(from) + i;
        pieces[i] = Hint ? Backend::load_hint(address) : Backend::load(address, relaxed{});
      }
      SLABKIT_UNROLL
      for (int i = 0; i < Count * cell<T>::size; ++i) {
        out[i / cell<T>::size].words[i % cell<T>::size] = pieces[i / piece::size].words[i % piece::size];
      }
    } else {
      SLABKIT_UNROLL
      for (int i = 0; i < Count; ++i) out[i] = read<Hint>(from[i]);
    }
  }

  cell<Key> keys_[key_cells];
  [[no_unique_address]] item_array<Item, Slots> items_;
  std::uint64_t control_;
};

}  // namespace slabkit::detail::slabs
