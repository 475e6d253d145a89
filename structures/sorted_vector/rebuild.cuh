// The kernels of a rebuild: locate the sorted batch, list its changes, and move every pair to the other side.
//
// Of the old and the new array, one is longer: the new after inserts, and the old before erases. A change *marks* its
// place in the longer one. The unmarked places match the shorter array one for one, so moving compares no keys.
#pragma once

#include <cstddef>
#include <cstdint>

#include <slabkit/kernels/tile.cuh>
#include <slabkit/structures/core/owner.cuh>
#include <slabkit/structures/core/update_kernels.cuh>
#include <slabkit/structures/sorted_vector/layout.cuh>

namespace slabkit::detail::sorted {

enum class update : std::uint8_t { insert, assign, erase };

inline constexpr std::uint64_t no_change = ~std::uint64_t{0};

/// Where an update reports. `done` may be null.
struct report {
  std::uint64_t* done;
  losses* lost;
};

/// What the move is to do.
template <class Key, class Value>
struct plan {
  const side<Key, Value>* from;
  const side<Key, Value>* to;
  std::uint64_t longer;
  std::uint64_t changes;
  bool inserts;
  const std::uint64_t* marks;  ///< Ascending. If null, they run from `first_mark` with no gap.
  std::uint64_t first_mark;
  const Key* new_keys;
  const Value* new_values;

  [[nodiscard]] SLABKIT_INLINE std::uint64_t new_size() const { return inserts ? longer : longer - changes; }

  [[nodiscard]] SLABKIT_INLINE std::uint64_t mark(std::uint64_t change) const {
    if (change >= changes) return no_change;
    return marks != nullptr ? marks[change] : first_mark + change;
  }

  /// Takes as many of the `wanted` changes as fit, and switches the state to the side that the move will write.
  SLABKIT_INLINE void commit(state<Key, Value>& whole, std::uint64_t wanted) {
    const std::uint64_t room = whole.capacity - whole.size;
    changes = inserts && wanted > room ? room : wanted;
    longer = whole.size + (inserts ? changes : 0);
    from = &whole.sides[whole.current];
    if (changes != 0) whole.current ^= 1;
    to = &whole.sides[whole.current];
    whole.size = new_size();
  }
};

/// Gives each key of a sorted batch its rank, or `no_change`, and each warp its number of changes. Assigns in place.
template <class View, class Key, class Value>
struct locate_kernel {
  using backend_type = typename View::backend_type;

  View view;
  batch_view<Key, Value> batch;
  update kind;
  std::uint64_t* ranks;
  std::uint64_t* changes_by_warp;
  losses* lost;

  SLABKIT_INLINE void operator()(tile<backend_type> warp, std::size_t index) const {
    const std::size_t i = (index * backend_type::warp_size) + warp.lane();
    const bool is_valid = i < batch.count && is_valid_key(batch.keys[i]);
    const std::uint64_t rank = is_valid && !batch.superseded(i, view.compare) ? change_at(i) : no_change;
    if (i < batch.count) ranks[i] = rank;
    const int changes = lane_count(warp.ballot(rank != no_change));
    if (warp.leads()) changes_by_warp[index] = changes;
    if constexpr (std::is_floating_point_v<Key>) {
      tally(warp, i < batch.count && !is_valid && kind != update::erase, &lost->invalid);
    }
  }

 private:
  [[nodiscard]] SLABKIT_INLINE std::uint64_t change_at(std::size_t i) const {
    const auto pairs = view.pairs();
    const auto at = pairs.locate(batch.keys[i]);
    if (at.is_present && kind == update::assign) pairs.value(at.rank) = batch.values[i];
    return at.is_present == (kind == update::erase) ? at.rank : no_change;
  }
};

/// Packs the changes together, and commits to them.
template <class Key, class Value, class Backend>
struct list_kernel {
  state<Key, Value>* whole;
  batch_view<Key, Value> batch;
  bool inserts;
  const std::uint64_t* ranks;
  const std::uint64_t* changes_before_warp;  ///< The last warp has no keys, so its entry is the total.
  std::uint64_t* marks;
  Key* new_keys;
  Value* new_values;
  plan<Key, Value>* planned;
  report out;

  SLABKIT_INLINE void operator()(tile<Backend> warp, std::size_t index) const {
    const std::size_t first = index * Backend::warp_size;
    const std::size_t i = first + warp.lane();
    const std::uint64_t rank = i < batch.count ? ranks[i] : no_change;
    const std::uint64_t change =
        changes_before_warp[index] + lane_count(warp.ballot(rank != no_change) & warp.lower_lanes());
    if (first >= batch.count && warp.leads()) commit(change);
    if (rank == no_change) return;
    marks[change] = inserts ? rank + change : rank;
    if (!inserts) return;
    new_keys[change] = batch.keys[i];
    new_values[change] = batch.values[i];
  }

 private:
  SLABKIT_INLINE void commit(std::uint64_t wanted) const {
    plan<Key, Value> next{nullptr, nullptr, 0, 0, inserts, marks, 0, new_keys, new_values};
    next.commit(*whole, wanted);
    *planned = next;
    if (out.done != nullptr) *out.done = next.changes;
    if (next.changes != wanted) Backend::fetch_add(&out.lost->refused, wanted - next.changes, relaxed{});
  }
};

/// Commits to erasing a span of keys.
template <class View, class Span, class Plan>
struct cut_kernel {
  View view;
  Span span;
  Plan* planned;
  std::uint64_t* done;

  SLABKIT_INLINE void operator()(std::size_t /*thread*/) const {
    const auto pairs = view.pairs();
    Plan next{};
    if (span.valid) next.first_mark = pairs.rank_of(span.from);
    next.commit(*view.whole, span.valid ? pairs.count(span.from, span.until) : 0);
    *planned = next;
    if (done != nullptr) *done = next.changes;
  }
};

/// The warps share the longer array evenly, however many they are. Each takes a lane's width at a time, a *row*.
template <class Key, class Value, class Backend>
struct move_kernel {
  using plan_type = plan<Key, Value>;
  static constexpr int width = Backend::warp_size;
  /// A lane loads this many pairs before it stores any, so that enough loads are in flight to fill the memory bus.
  static constexpr int rows = sizeof(Key) + sizeof(Value) <= 8 ? 8 : sizeof(Key) + sizeof(Value) <= 24 ? 4 : 1;

  const plan_type* planned;
  std::size_t warps;

  SLABKIT_INLINE void operator()(tile<Backend> warp, std::size_t index) const {
    const plan_type job = *planned;
    const std::uint64_t share = round_up<std::uint64_t>(ceil_div(job.longer, warps), rows * width);
    const std::uint64_t first = index * share;
    if (job.changes == 0 || first >= job.longer) return;
    const std::uint64_t end = job.longer - first < share ? job.longer : first + share;
    cursor at{.change = marks_below(job, warp, first), .mark = 0};
    at.mark = job.mark(at.change + warp.lane());
    for (std::uint64_t start = first; start < end; start += std::uint64_t{rows} * width) move_rows(job, warp, start, at);
  }

 private:
  /// The first change that is not yet passed, and for each lane the mark of that many changes further on.
  struct cursor {
    std::uint64_t change;
    std::uint64_t mark;
  };

  /// Each round, every lane tries one place.
  SLABKIT_INLINE static std::uint64_t marks_below(const plan_type& job, tile<Backend> warp, std::uint64_t place) {
    std::uint64_t low = 0;
    for (std::uint64_t left = job.changes; left != 0;) {
      const std::uint64_t step = (left / (width + 1)) + 1;
      low += step * lane_count(warp.ballot(job.mark(low + (step * (warp.lane() + 1)) - 1) < place));
      left = step - 1;
    }
    return low;
  }

  /// Which lanes of the row at `start` are marked. Moves the cursor past them.
  SLABKIT_INLINE static lane_mask pass_row(const plan_type& job, tile<Backend> warp, std::uint64_t start, cursor& at) {
    const lane_mask marked = warp.sum(at.mark - start < width ? lane_mask{1} << (at.mark - start) : 0);
    if (marked != 0) {
      at.change += lane_count(marked);
      at.mark = job.mark(at.change + warp.lane());
    }
    return marked;
  }

  SLABKIT_INLINE static void move_rows(const plan_type& job, tile<Backend> warp, std::uint64_t start, cursor& at) {
    const Key* old_keys = job.from->levels[0];
    const Value* old_values = job.from->values;
    cell<Key> keys[rows]{};
    cell<Value> values[rows]{};
    std::uint64_t targets[rows];

    SLABKIT_UNROLL
    for (int row = 0; row < rows; ++row, start += width) {
      const std::uint64_t passed = at.change;
      const lane_mask marked = pass_row(job, warp, start, at);
      const bool is_marked = ((marked >> warp.lane()) & 1) != 0;
      const std::uint64_t change = passed + lane_count(marked & warp.lower_lanes());
      const std::uint64_t in_longer = start + warp.lane();
      const std::uint64_t source = job.inserts ? in_longer - change : in_longer;
      targets[row] = job.inserts ? in_longer : in_longer - change;
      if (in_longer >= job.longer || (is_marked && !job.inserts)) {
        targets[row] = no_change;
      } else {
        keys[row] = cell<Key>::of(Key(*(is_marked ? job.new_keys + change : old_keys + source)));
        values[row] = cell<Value>::of(Value(*(is_marked ? job.new_values + change : old_values + source)));
      }
    }

    Key* keys_out = job.to->levels[0];
    Value* values_out = job.to->values;
    const int level_count = side<Key, Value>::level_count(job.new_size());
    SLABKIT_UNROLL
    for (int row = 0; row < rows; ++row) {
      if (targets[row] == no_change) continue;
      keys_out[targets[row]] = keys[row].value();
      values_out[targets[row]] = values[row].value();
      job.to->for_each_copy(targets[row], level_count, [&](Key& copy) { copy = keys[row].value(); });
    }
  }
};

}  // namespace slabkit::detail::sorted
