// A table that takes a search straight to an index slab near its key.
//
// The span of the keys is cut into equal buckets, and a bucket's entry names the lowest index slab that, with its
// right neighbour, covers all of it. The table is a cache. A search that it fails fills it, and a search checks the
// slab's own bounds, so a wrong entry costs only time. Where keys are crowded, entries are simply higher in the tree.
// A search for a slab of level 2 or above, which follows a split, has a smaller tier of wider buckets for its level.
//
// What an entry must never do is lead to reused memory. So it carries the generation that its writer saw before it
// found the slab alive, and only an entry of the current generation is followed. Whoever kills an index slab advances
// the generation after marking it dead and before retiring it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

#include <cuda/std/bit>

#include <slabkit/kernels/buffer.cuh>
#include <slabkit/structures/slab_map/slab.cuh>

namespace slabkit::detail::slabs {

struct alignas(32) shortcut_state {
  /// The table's address plus the logarithm of its size; and the first ordinal, with the logarithm of their number,
  /// less one, in its low bits.
  chunk<std::uint64_t> shape;
  std::uint64_t generation;

  static constexpr int table = 0;
  static constexpr int span = 1;
  static constexpr std::uint64_t logarithm_mask = 63;
};

struct shortcut {
  handle slab;  ///< Zero if there is none.
  int level;
};

/// One call's view of the table. Keys are given by their ordinals, and tiers by the level that is sought.
template <class Backend, class Tuning>
class shortcuts {
 public:
  shortcuts() = default;

  /// No table is ever freed, and any span will do, so this need not wait for the caller's pin.
  SLABKIT_INLINE explicit shortcuts(const shortcut_state& state) {
    const chunk<std::uint64_t> shape = Backend::load(&state.shape, relaxed{});
    table_ = shape.words[shortcut_state::table];
    span_ = shape.words[shortcut_state::span];
  }

  /// The caller is now pinned. The fence pairs with the release in `attach`.
  SLABKIT_INLINE void enter(const shortcut_state& state) {
    Backend::fence(acquire{});
    generation_ = static_cast<std::uint32_t>(Backend::load(&state.generation, relaxed{}));
  }

  [[nodiscard]] SLABKIT_INLINE bool exists(int level) const { return logarithm(table_) > coarseness(level); }

  [[nodiscard]] SLABKIT_INLINE std::uint32_t bucket(int level, std::uint64_t ordinal) const {
    const std::uint64_t first = span_ & ~shortcut_state::logarithm_mask;
    const int spare_bits = 63 - static_cast<int>(span_ & shortcut_state::logarithm_mask);
    const std::uint64_t widest = ~std::uint64_t{0} >> spare_bits;
    const std::uint64_t offset = ordinal < first ? 0 : ordinal - first;
    return ((offset < widest ? offset : widest) << spare_bits) >> (64 - logarithm(table_) + coarseness(level));
  }

  /// The least ordinal of a bucket other than the first.
  [[nodiscard]] SLABKIT_INLINE std::uint64_t start_of(int level, std::uint32_t bucket) const {
    const int spare_bits = 63 - static_cast<int>(span_ & shortcut_state::logarithm_mask);
    const std::uint64_t scaled = std::uint64_t{bucket} << (64 - logarithm(table_) + coarseness(level));
    const std::uint64_t offset = (scaled >> spare_bits) + ((scaled >> spare_bits << spare_bits) == scaled ? 0 : 1);
    return (span_ & ~shortcut_state::logarithm_mask) + offset;
  }

  /// The fence pairs with the release in `record`, which followed its writer's acquire of the slab. It also pairs with
  /// that in `invalidate`, for the generation that `enter` read.
  [[nodiscard]] SLABKIT_INLINE shortcut find(int level, std::uint32_t bucket) const {
    const std::uint64_t entry = Backend::load(tier(level) + bucket, relaxed{});
    Backend::fence(acquire{});
    if (entry >> generation_shift != (generation_ & generation_mask)) return {};
    return {static_cast<handle>(entry & ((handle{1} << handle_bits) - 1)),
            static_cast<int>((entry >> handle_bits) & 15)};
  }

  SLABKIT_INLINE void record(int level, std::uint32_t bucket, shortcut to) const {
    const std::uint64_t entry = (std::uint64_t{generation_} << generation_shift) |
                                (static_cast<std::uint64_t>(to.level) << handle_bits) | to.slab;
    Backend::store(tier(level) + bucket, entry, release{});
  }

  /// Each advance also wipes one entry, in turn, so that none lasts until its generation comes round again.
  SLABKIT_HD static void invalidate(shortcut_state& state) {
    const std::uint64_t turn = Backend::fetch_add(&state.generation, 1, release{});
    const std::uint64_t table = Backend::load(&state.shape.words[shortcut_state::table], acquire{});
    const std::size_t size = std::size_t{1} << logarithm(table);
    const std::size_t wiped = turn & ((2 * size) - 1);
    if (table != 0 && wiped < with_tiers(size)) Backend::store(entries(table) + wiped, 0, relaxed{});
  }

  /// The entries of a table whose first tier has `size`.
  SLABKIT_INLINE static std::size_t with_tiers(std::size_t size) { return size + (2 * (size >> coarseness(2))); }

  /// Spreads the buckets over [least, greatest]. The ends are rounded outward, so that most calls change nothing.
  SLABKIT_HD static void cover(shortcut_state& state, std::uint64_t least, std::uint64_t greatest) {
    if (greatest <= least) return;
    const int width = cuda::std::bit_width(greatest - least);
    const std::uint64_t first = least & ~((std::uint64_t{1} << (width > 9 ? width - 3 : 6)) - 1);
    const std::uint64_t span = first | static_cast<std::uint64_t>(cuda::std::bit_width(greatest - first) - 1);
    if (Backend::exchange(&state.shape.words[shortcut_state::span], span, relaxed{}) != span) invalidate(state);
  }

  /// Takes a zeroed table of 2^`size_logarithm` buckets, unless a larger one is in use.
  SLABKIT_HD static void attach(shortcut_state& state, const std::uint64_t* entries, int size_logarithm) {
    std::uint64_t* word = &state.shape.words[shortcut_state::table];
    const std::uint64_t table = reinterpret_cast<std::uintptr_t>(entries) + size_logarithm;
    std::uint64_t seen = 0;
    while (logarithm(seen) < size_logarithm && !Backend::compare_exchange(word, seen, table, release{})) {
    }
  }

 private:
  static constexpr int generation_shift = handle_bits + 4;
  static constexpr std::uint64_t generation_mask = ~std::uint64_t{0} >> generation_shift;

  SLABKIT_INLINE static int logarithm(std::uint64_t table) {
    return static_cast<int>(table & shortcut_state::logarithm_mask);
  }
  SLABKIT_INLINE static std::uint64_t* entries(std::uint64_t table) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address shares a word with the size.
    return reinterpret_cast<std::uint64_t*>(table & ~shortcut_state::logarithm_mask);
  }

  SLABKIT_INLINE static int coarseness(int level) { return level < 2 ? 0 : (Tuning::shortcut_thinning * level) - 1; }
  /// A further tier of `n` buckets starts `n` entries after the first tier.
  [[nodiscard]] SLABKIT_INLINE std::uint64_t* tier(int level) const {
    const std::uint32_t size = 1U << logarithm(table_);
    return entries(table_) + (level < 2 ? 0 : size + (size >> coarseness(level)));
  }

  std::uint64_t table_ = 0;
  std::uint64_t span_ = 0;
  std::uint32_t generation_ = 0;
};

/// The tables' memory. A table that has been outgrown is kept, since a running kernel may still read it.
template <class Backend, class Tuning, bool Enabled>
class shortcut_tables {
  using table_type = shortcuts<Backend, Tuning>;

 public:
  void fit(const auto& core, std::size_t pairs, stream_ref<Backend> stream) {
    const std::size_t buckets = std::min(cuda::std::bit_floor(pairs / Tuning::pairs_a_shortcut), most_buckets);
    if (!Enabled || buckets < Tuning::fewest_shortcuts) return;
    const std::size_t size = table_type::with_tiers(buckets);
    std::uint64_t* entries = nullptr;
    {
      const std::scoped_lock lock(mutex_);
      if (!tables_.empty() && tables_.back().size() >= size) return;
      try {
        entries = tables_.emplace_back(size).data();
      } catch (const out_of_memory&) {
        return;  // The map is right with a smaller table, or with none.
      }
    }
    attach(core.shortcut_words(), entries, size, stream);
  }

  /// The map is quiet.
  void reattach(const auto& core, stream_ref<Backend> stream) {
    if (!tables_.empty()) attach(core.shortcut_words(), tables_.back().data(), tables_.back().size(), stream);
  }

  [[nodiscard]] std::size_t bytes() const {
    const std::scoped_lock lock(mutex_);
    std::size_t entries = 0;
    for (const auto& table : tables_) entries += table.size();
    return entries * sizeof(std::uint64_t);
  }

  SLABKIT_HOLDS_LAMBDA static void attach(shortcut_state* state, std::uint64_t* entries, std::size_t size,
                                          stream_ref<Backend> stream) {
    const int logarithm = cuda::std::bit_width(size - 1) - 1;  // The tiers at most double it.
    Backend::zero(entries, size * sizeof(*entries), stream);
    Backend::launch(1, [=] SLABKIT_HD(std::size_t) { table_type::attach(*state, entries, logarithm); }, stream);
    Backend::wait(stream);
  }

 private:
  static constexpr std::size_t most_buckets = std::size_t{1} << 28;
  static_assert(Tuning::fewest_shortcuts >> (2 * Tuning::shortcut_thinning - 1) != 0,
                "slabkit: the smallest table of shortcuts needs a second tier");

  mutable std::mutex mutex_;
  std::vector<buffer<std::uint64_t, Backend>> tables_;
};

}  // namespace slabkit::detail::slabs
