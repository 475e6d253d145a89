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
    if (!inserts || drops_nothing()) return;
    new_keys[change] = batch.keys[i];
    new_values[change] = batch.values[i];
  }

 private:
  /// Then the batch itself is the list of new pairs.
  [[nodiscard]] SLABKIT_INLINE bool drops_nothing() const {
    return changes_before_warp[ceil_div(batch.count, Backend::warp_size)] == batch.count;
  }

  SLABKIT_INLINE void commit(std::uint64_t wanted) const {
    plan<Key, Value> next{nullptr, nullptr, 0, 0, inserts, marks, 0, new_keys, new_values};
    if (drops_nothing()) {
      next.new_keys = batch.keys;
      next.new_values = batch.values;
    }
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

/// A warp's way along the marks. Its lanes hold a window of them, so that most rows need no load.
template <class Plan, class Backend>
class mark_cursor {
  static constexpr int width = Backend::warp_size;

 public:
  /// At the first mark from `place` on. In each round of the search, every lane tries one mark.
  SLABKIT_INLINE mark_cursor(const Plan& job, tile<Backend> warp, std::uint64_t place) : job_(job), warp_(warp) {
    for (std::uint64_t left = job.changes; left != 0;) {
      const std::uint64_t step = (left / (width + 1)) + 1;
      passed_ += step * lane_count(warp.ballot(job.mark(passed_ + (step * (warp.lane() + 1)) - 1) < place));
      left = step - 1;
    }
    held_ = passed_ + warp.lane();
    mark_ = job.mark(held_);
  }

  [[nodiscard]] SLABKIT_INLINE std::uint64_t passed() const { return passed_; }

  /// Sets the marked lanes of each row from `start` on. The rows follow those of the last call.
  template <int Rows>
  SLABKIT_INLINE void pass_rows(std::uint64_t start, lane_mask (&marked)[Rows]) {
    for (bool more = true; more;) {
      const bool is_inside = mark_ - start < Rows * width;
      const auto place = static_cast<std::uint32_t>(mark_ - start);
      if (const lane_mask inside = warp_.ballot(is_inside); inside != 0) {
        const lane_mask bit = is_inside ? lane_mask{1} << (place % width) : 0;
        SLABKIT_UNROLL
        for (std::uint32_t row = 0; row < Rows; ++row) marked[row] |= warp_.sum(place / width == row ? bit : 0);
        passed_ += lane_count(inside);
      }
      more = warp_.all(held_ < passed_);
      if (more) mark_ = job_.mark(held_ += width);
    }
  }

 private:
  const Plan& job_;
  tile<Backend> warp_;
  std::uint64_t passed_ = 0;
  std::uint64_t held_ = 0;  ///< The change whose mark this lane holds.
  std::uint64_t mark_ = 0;
};

/// The warps share the longer array evenly, however many they are. Each takes a pair a lane at a time: a *row*.
template <class Key, class Value, class Backend, bool Inserts>
struct move_kernel {
  using plan_type = plan<Key, Value>;
  using side_type = side<Key, Value>;
  using cursor = mark_cursor<plan_type, Backend>;
  static constexpr int width = Backend::warp_size;
  /// A lane loads this many pairs before it stores any, so that enough loads are in flight to fill the memory bus.
  static constexpr int rows = ceil_div(64, static_cast<int>(sizeof(cell<Key>) + sizeof(cell<Value>)));

  const plan_type* planned;
  std::size_t warps;

  SLABKIT_INLINE void operator()(tile<Backend> warp, std::size_t index) const {
    const plan_type job = *planned;
    const std::uint64_t share = round_up<std::uint64_t>(ceil_div(job.longer, warps), rows * width);
    const std::uint64_t first = index * share;
    if (job.changes == 0 || first >= job.longer) return;
    const std::uint64_t end = job.longer - first < share ? job.longer : first + share;

    cursor marks(job, warp, first);
    const std::uint64_t first_target = Inserts ? first : first - marks.passed();
    for (std::uint64_t start = first; start < end; start += std::uint64_t{rows} * width) {
      move_rows(job, warp, start, marks);
    }
    warp.sync();
    index_keys(job, first_target, Inserts ? end : end - marks.passed());
  }

 private:
  SLABKIT_INLINE static void move_rows(const plan_type& job, tile<Backend> warp, std::uint64_t start, cursor& marks) {
    constexpr std::uint32_t nowhere = ~0U;
    const std::uint64_t passed = marks.passed();
    const std::uint64_t source = Inserts ? start - passed : start;
    const std::uint64_t target = Inserts ? start : start - passed;
    const Key* old_keys = job.from->levels[0] + source;
    const Value* old_values = job.from->values + source;
    const Key* new_keys = job.new_keys + (Inserts ? passed : 0);
    const Value* new_values = job.new_values + (Inserts ? passed : 0);
    const auto length =
        static_cast<std::uint32_t>(job.longer - start < rows * width ? job.longer - start : rows * width);
    lane_mask marked[rows]{};
    marks.pass_rows(start, marked);

    // No branch may come between these loads, or each would wait for the last. An idle lane reads within the
    // arrays, and drops what it gets.
    cell<Key> keys[rows];
    cell<Value> values[rows];
    std::uint32_t targets[rows];
    std::uint32_t in_earlier_rows = 0;
    SLABKIT_UNROLL
    for (int row = 0; row < rows; ++row) {
      const std::uint32_t place = (row * width) + warp.lane();
      const std::uint32_t before = in_earlier_rows + lane_count(marked[row] & warp.lower_lanes());
      const bool is_marked = ((marked[row] >> warp.lane()) & 1) != 0;
      const bool is_idle = place >= length || (!Inserts && is_marked);
      const bool is_new = Inserts && is_marked;
      const std::uint32_t from = is_new ? before : place - (Inserts ? before : 0);
      keys[row] = cell<Key>::of(Key((is_new ? new_keys : old_keys)[is_idle ? 0 : from]));
      values[row] = cell<Value>::of(Value((is_new ? new_values : old_values)[is_idle ? 0 : from]));
      targets[row] = is_idle ? nowhere : place - (Inserts ? 0 : before);
      in_earlier_rows += lane_count(marked[row]);
    }

    Key* keys_out = job.to->levels[0] + target;
    Value* values_out = job.to->values + target;
    SLABKIT_UNROLL
    for (int row = 0; row < rows; ++row) {
      if (targets[row] == nowhere) continue;
      keys_out[targets[row]] = keys[row].value();
      values_out[targets[row]] = values[row].value();
    }
  }

  /// Copies to the upper levels those that they repeat of the keys that this warp has written.
  SLABKIT_INLINE static void index_keys(const plan_type& job, std::uint64_t first, std::uint64_t end) {
    const int level_count = side_type::level_count(job.new_size());
    std::uint64_t node = ceil_div(first, side_type::fanout) + tile<Backend>::lane();
    for (; node * side_type::fanout < end; node += width) {
      const Key key = job.to->levels[0][node * side_type::fanout];
      job.to->for_each_copy(node * side_type::fanout, level_count, [&](Key& copy) { copy = key; });
    }
  }
};

}  // namespace slabkit::detail::sorted
