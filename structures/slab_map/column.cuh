// A slab's keys or its items: an array of cells that moves in 16-byte chunks where it can.
#pragma once

#include <slabkit/kernels/cell.cuh>

namespace slabkit::detail::slabs {

/// How many cells fill a chunk, or one if they do not fit evenly.
template <class T>
inline constexpr int cells_a_chunk = 16 % sizeof(cell<T>) == 0 ? 16 / sizeof(cell<T>) : 1;

/// With `Hint`, a read goes through L1. That is exact as long as the slab has not changed since it was observed.
template <class Backend, class T, int Size>
class column {
  using piece = chunk<typename cell<T>::word_type>;
  static constexpr int width = cells_a_chunk<T>;
  static constexpr bool in_chunks = width * sizeof(cell<T>) % 16 == 0;
  static constexpr int pieces = width * cell<T>::size / piece::size;

 public:
  [[nodiscard]] SLABKIT_INLINE const cell<T>& operator[](int slot) const { return cells_[slot]; }

  template <bool Hint>
  [[nodiscard]] SLABKIT_INLINE cell<T> get(int slot) const {
    if constexpr (Hint)
      return cells_[slot].template load_hint<Backend>();
    else
      return cells_[slot].template load<Backend>(relaxed{});
  }

  SLABKIT_INLINE void set(int slot, const cell<T>& value) { cells_[slot].template store<Backend>(value, relaxed{}); }

  /// Reads the `Count` cells from `first`, a multiple of `Count`, on; but only the chunks that meet [from, to).
  template <bool Hint, int Count>
  SLABKIT_INLINE void read(int first, cell<T> (&out)[Count], int from = 0, int to = Size) const {
    each_part<Count>(
        first, from, to, [&](int i) { read_chunks<Hint>(first + i, out + i); },
        [&](int i) { out[i] = get<Hint>(first + i); });
  }

  /// Writes the cells that `read` would read.
  template <int Count>
  SLABKIT_INLINE void write(int first, const cell<T> (&in)[Count], int from, int to) {
    each_part<Count>(
        first, from, to, [&](int i) { write_chunks(first + i, in + i); }, [&](int i) { set(first + i, in[i]); });
  }

 private:
  template <int Count>
  SLABKIT_INLINE static void each_part(int first, int from, int to, auto whole, auto single) {
    constexpr int step = in_chunks && Count % width == 0 ? width : 1;
    SLABKIT_UNROLL
    for (int i = 0; i < Count; i += step) {
      if (first + i + step <= from || first + i >= to) continue;
      if constexpr (!in_chunks || step != width) {
        single(i);
      } else if (Size % width == 0 || first + i + width <= Size) {
        whole(i);
      } else {
        SLABKIT_UNROLL
        for (int j = 0; j < Size % width; ++j) single(i + j);
      }
    }
  }

  template <bool Hint>
  SLABKIT_INLINE void read_chunks(int slot, cell<T>* out) const {
    SLABKIT_UNROLL
    for (int p = 0; p < pieces; ++p) {
      const piece* address = reinterpret_cast<const piece*>(cells_ + slot) + p;
      const piece got = Hint ? Backend::load_hint(address) : Backend::load(address, relaxed{});
      SLABKIT_UNROLL
      for (int i = 0; i < piece::size; ++i) word_of(out, (p * piece::size) + i) = got.words[i];
    }
  }

  SLABKIT_INLINE void write_chunks(int slot, const cell<T>* in) {
    SLABKIT_UNROLL
    for (int p = 0; p < pieces; ++p) {
      piece given;
      SLABKIT_UNROLL
      for (int i = 0; i < piece::size; ++i) given.words[i] = word_of(in, (p * piece::size) + i);
      Backend::store(reinterpret_cast<piece*>(cells_ + slot) + p, given, relaxed{});
    }
  }

  template <class Cell>
  SLABKIT_INLINE static auto& word_of(Cell* cells, int word) {
    return cells[word / Cell::size].words[word % Cell::size];
  }

  cell<T> cells_[Size];
};

/// The items of a set.
template <class Backend, class T>
struct no_column {
  template <bool Hint>
  [[nodiscard]] SLABKIT_INLINE static cell<T> get(int /*slot*/) {
    return {};
  }
  SLABKIT_INLINE static void set(int /*slot*/, const cell<T>& /*value*/) {}
  template <bool Hint>
  SLABKIT_INLINE static void read(const auto&... /*arguments*/) {}
  SLABKIT_INLINE static void write(const auto&... /*arguments*/) {}
};

}  // namespace slabkit::detail::slabs
