// A table that takes a search straight to an index slab near its key.
//
// The span of the keys is cut into equal buckets, and a bucket's entry names the lowest index slab that, with its
// right neighbour, covers all of it. The table is a cache. A search that it fails fills it, and a search checks the
// slab's own bounds, so a wrong entry costs only time. Where keys are crowded, entries are simply higher in the tree.
// A search for a slab of level 2 or above, which follows a split, has a smaller tier of wider buckets for its level.
//
// What an entry must never do is lead to reused memory. `graveyard.cuh` sees to that.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <utility>
#include <vector>

#include <cuda/std/bit>

#include <slabkit/kernels/buffer.cuh>
#include <slabkit/structures/slab_map/graveyard.cuh>
#include <slabkit/structures/slab_map/slab.cuh>

namespace slabkit::detail::slabs {

struct shortcut {
  handle slab;  ///< Zero if there is none.
  int level;
};

/// One call's view of the table. Keys are given by their ordinals, and tiers by the level that is sought.
template <class Backend, class Tuning>
class shortcuts {
  using graveyard_type = graveyard<Backend, Tuning::plots>;

 public:
  struct alignas(32) state_type {
    /// The table's address plus the logarithm of its size; and the first ordinal, with the logarithm of their number,
    /// less one, in its low bits.
    chunk<std::uint64_t> shape;
    graveyard_type graves;
  };

  shortcuts() = default;

  /// No table is ever freed, and any span will do, so this need not wait for the caller's pin.
  SLABKIT_INLINE explicit shortcuts(const state_type& state) {
    const chunk<std::uint64_t> shape = Backend::load(&state.shape, relaxed{});
    table_ = shape.words[table_word];
    span_ = shape.words[span_word];
  }

  /// Pairs with the release in `attach`.
  SLABKIT_INLINE static void enter() { Backend::fence(acquire{}); }

  [[nodiscard]] SLABKIT_INLINE bool exists(int level) const { return logarithm(table_) > coarseness(level); }

  [[nodiscard]] SLABKIT_INLINE std::uint32_t bucket(int level, std::uint64_t ordinal) const {
    const std::uint64_t first = span_ & ~logarithm_mask;
    const int spare_bits = 63 - static_cast<int>(span_ & logarithm_mask);
    const std::uint64_t widest = ~std::uint64_t{0} >> spare_bits;
    const std::uint64_t offset = ordinal < first ? 0 : ordinal - first;
    return ((offset < widest ? offset : widest) << spare_bits) >> (64 - logarithm(table_) + coarseness(level));
  }

  /// The least ordinal of a bucket other than the first.
  [[nodiscard]] SLABKIT_INLINE std::uint64_t start_of(int level, std::uint32_t bucket) const {
    const int spare_bits = 63 - static_cast<int>(span_ & logarithm_mask);
    const std::uint64_t scaled = std::uint64_t{bucket} << (64 - logarithm(table_) + coarseness(level));
    const std::uint64_t offset = (scaled >> spare_bits) + ((scaled >> spare_bits << spare_bits) == scaled ? 0 : 1);
    return (span_ & ~logarithm_mask) + offset;
  }

  /// The caller is pinned, and has entered. `now` is for a later `record`. The fence pairs with
  /// the release in `record`, which followed its writer's acquire of the slab, and also serves the reading.
  [[nodiscard]] SLABKIT_INLINE shortcut find(const state_type& state, int level, std::uint32_t bucket,
                                             std::uint32_t& now) const {
    const std::uint64_t entry = Backend::load(tier(level) + bucket, relaxed{});
    const auto reading = state.graves.read();
    Backend::fence(acquire{});
    now = reading.turn;
    if (!reading.admits(entry >> turn_shift)) return {};
    return {static_cast<handle>(entry & ((handle{1} << handle_bits) - 1)),
            static_cast<int>((entry >> handle_bits) & 15)};
  }

  SLABKIT_INLINE void record(int level, std::uint32_t bucket, shortcut to, std::uint32_t turn) const {
    const std::uint64_t entry =
        (std::uint64_t{turn} << turn_shift) | (static_cast<std::uint64_t>(to.level) << handle_bits) | to.slab;
    Backend::store(tier(level) + bucket, entry, release{});
  }

  /// For an index slab that has been marked dead. Gives the one that may now be retired, if any.
  [[nodiscard]] SLABKIT_HD static handle bury(state_type& state, handle dead) {
    return state.graves.bury(dead, take_turn(state));
  }

  /// The entries of a table whose first tier has `size`.
  SLABKIT_INLINE static std::size_t with_tiers(std::size_t size) { return size + (2 * (size >> coarseness(2))); }

  /// Spreads the buckets over [least, greatest]. The ends are rounded outward, so that most calls change nothing.
  SLABKIT_HD static void cover(state_type& state, std::uint64_t least, std::uint64_t greatest) {
    if (greatest <= least) return;
    const int width = cuda::std::bit_width(greatest - least);
    const std::uint64_t first = least & ~((std::uint64_t{1} << (width > 9 ? width - 3 : 6)) - 1);
    const std::uint64_t span = first | static_cast<std::uint64_t>(cuda::std::bit_width(greatest - first) - 1);
    if (Backend::exchange(&state.shape.words[span_word], span, relaxed{}) != span) take_turn(state);
  }

  /// Takes a zeroed table of 2^`size_logarithm` buckets, unless a larger one is in use.
  SLABKIT_HD static void attach(state_type& state, const std::uint64_t* entries, int size_logarithm) {
    std::uint64_t* word = &state.shape.words[table_word];
    const std::uint64_t table = reinterpret_cast<std::uintptr_t>(entries) + size_logarithm;
    std::uint64_t seen = 0;
    while (logarithm(seen) < size_logarithm && !Backend::compare_exchange(word, seen, table, release{})) {
    }
  }

 private:
  static constexpr int table_word = 0;
  static constexpr int span_word = 1;
  static constexpr std::uint64_t logarithm_mask = 63;
  static constexpr int turn_shift = 64 - graveyard_type::turn_bits;
  static_assert(turn_shift >= handle_bits + 4);

  /// Each turn also wipes one entry, so that none lasts until its own comes round again.
  SLABKIT_HD static typename graveyard_type::reading take_turn(state_type& state) {
    const auto taken = state.graves.take_turn();
    const std::uint64_t table = Backend::load(&state.shape.words[table_word], acquire{});
    const std::size_t size = std::size_t{1} << logarithm(table);
    const std::size_t wiped = taken.turn & ((2 * size) - 1);
    if (table != 0 && wiped < with_tiers(size)) Backend::store(entries(table) + wiped, 0, relaxed{});
    return taken;
  }

  SLABKIT_INLINE static int logarithm(std::uint64_t table) { return static_cast<int>(table & logarithm_mask); }
  SLABKIT_INLINE static std::uint64_t* entries(std::uint64_t table) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address shares a word with the size.
    return reinterpret_cast<std::uint64_t*>(table & ~logarithm_mask);
  }

  SLABKIT_INLINE static int coarseness(int level) { return level < 2 ? 0 : (Tuning::shortcut_thinning * level) - 1; }
  /// A further tier of `n` buckets starts `n` entries after the first tier.
  [[nodiscard]] SLABKIT_INLINE std::uint64_t* tier(int level) const {
    const std::uint32_t size = 1U << logarithm(table_);
    return entries(table_) + (level < 2 ? 0 : size + (size >> coarseness(level)));
  }

  std::uint64_t table_ = 0;
  std::uint64_t span_ = 0;
};

/// The tables' memory. A table that has been outgrown is kept, since a running kernel may still read it.
template <class Backend, class Tuning, bool Enabled>
class shortcut_tables {
  using table_type = shortcuts<Backend, Tuning>;
  using buffer_type = buffer<std::uint64_t, Backend>;

 public:
  void fit(const auto& core, std::size_t pairs, stream_ref<Backend> stream) {
    const std::size_t buckets = std::min(cuda::std::bit_floor(pairs / Tuning::pairs_a_shortcut), most_buckets);
    if (!Enabled || buckets < Tuning::fewest_shortcuts) return;
    const std::size_t size = table_type::with_tiers(buckets);
    std::uint64_t* entries = nullptr;
    std::uint64_t* plots = nullptr;
    {
      const std::scoped_lock lock(mutex_);
      if (!tables_.empty() && tables_.back().size() >= size) return;
      try {
        if (plots_.size() == 0 && buckets >= Tuning::fewest_shortcuts_with_plots) plots_ = buffer_type(Tuning::plots);
        entries = tables_.emplace_back(size).data();
      } catch (const out_of_memory&) {
        return;  // The map is right with a smaller table, or with none.
      }
      if (!std::exchange(opened_, plots_.size() != 0)) plots = plots_.data();
    }
    attach(core.shortcut_words(), entries, size, plots, stream);
  }

  /// The map is quiet.
  void reattach(const auto& core, stream_ref<Backend> stream) {
    if (tables_.empty()) return;
    attach(core.shortcut_words(), tables_.back().data(), tables_.back().size(), opened_ ? plots_.data() : nullptr,
           stream);
  }

  [[nodiscard]] std::size_t bytes() const {
    const std::scoped_lock lock(mutex_);
    std::size_t entries = plots_.size();
    for (const auto& table : tables_) entries += table.size();
    return entries * sizeof(std::uint64_t);
  }

  SLABKIT_HOLDS_LAMBDA static void attach(typename table_type::state_type* state, std::uint64_t* entries,
                                          std::size_t size, std::uint64_t* plots, stream_ref<Backend> stream) {
    const int logarithm = cuda::std::bit_width(size) - 1;  // The tiers do not double it.
    Backend::zero(entries, size * sizeof(*entries), stream);
    if (plots != nullptr) Backend::zero(plots, Tuning::plots * sizeof(*plots), stream);
    const auto publish = [=] SLABKIT_HD(std::size_t) {
      if (plots != nullptr) state->graves.open(plots);
      table_type::attach(*state, entries, logarithm);
    };
    Backend::launch(1, publish, stream);
    Backend::wait(stream);
  }

 private:
  static constexpr std::size_t most_buckets = std::size_t{1} << 28;
  static_assert(Tuning::shortcut_thinning >= 2, "slabkit: each tier of shortcuts has at most a quarter of the last's");

  mutable std::mutex mutex_;
  std::vector<buffer_type> tables_;
  buffer_type plots_;
  bool opened_ = false;  ///< Whether a call has taken it on itself to hand over the plots.
};

}  // namespace slabkit::detail::slabs
