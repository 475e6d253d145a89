// A sorted vector's memory, and the launches that rebuild it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <slabkit/kernels/buffer.cuh>
#include <slabkit/kernels/primitives/scan.cuh>
#include <slabkit/structures/sorted_vector/rebuild.cuh>

namespace slabkit::detail::sorted {

/// Calls `visit(pairs, rank)` for every rank, with however many threads it is given.
template <class View, class Visit>
struct walk_kernel {
  View view;
  Visit visit;
  std::size_t threads;

  SLABKIT_INLINE void operator()(std::size_t thread) const {
    const auto pairs = view.pairs();
    for (std::uint64_t rank = thread; rank < pairs.size(); rank += threads) visit(pairs, rank);
  }
};

template <class Key, class Value, class Backend, class Compare>
class storage {
  using side_type = side<Key, Value>;
  using state_type = state<Key, Value>;
  using plan_type = plan<Key, Value>;
  using stream_type = stream_ref<Backend>;

 public:
  using view_type = sorted::view<Key, Value, Backend, Compare>;

  storage(std::size_t capacity, Compare compare) : state_(1), view_{state_.data(), compare} {
    state_.zero();
    grow(capacity, {});
  }

  [[nodiscard]] const view_type& view() const { return view_; }
  [[nodiscard]] ledger* books() const { return &state_.data()->books; }
  [[nodiscard]] std::size_t capacity() const { return values_.size() / 2; }
  [[nodiscard]] std::size_t size(stream_type stream) const { return fetch<Backend>(&state_.data()->size, stream); }

  /// Both sides count, since a rebuild needs both.
  static std::size_t bytes_for(std::size_t pairs) {
    return sizeof(state_type) + (2 * ((level_starts(pairs).back() * sizeof(Key)) + (pairs * sizeof(Value))));
  }

  void clear(stream_type stream) { Backend::zero(&state_.data()->size, sizeof(std::uint64_t), stream); }

  /// If it throws, nothing has changed.
  void grow(std::size_t capacity, stream_type stream) {
    const std::vector<std::size_t> starts = level_starts(capacity);
    buffer<Key, Backend> keys(2 * starts.back());
    buffer<Value, Backend> values(2 * capacity);
    const state_type old = fetch<Backend>(state_.data(), stream);
    state_type grown = old;
    grown.capacity = capacity;
    for (int half = 0; half < 2; ++half) {
      for (std::size_t level = 0; level + 1 < starts.size(); ++level) {
        grown.sides[half].levels[level] = keys.data() + (half * starts.back()) + starts[level];
      }
      grown.sides[half].values = values.data() + (half * capacity);
    }

    const side_type& from = old.sides[old.current];
    const side_type& to = grown.sides[old.current];
    for (int level = 0; old.size != 0 && level < side_type::level_count(old.size); ++level) {
      Backend::copy(to.levels[level], from.levels[level], side_type::length(level, old.size) * sizeof(Key), stream);
    }
    Backend::copy(to.values, from.values, old.size * sizeof(Value), stream);
    Backend::copy(state_.data(), &grown, sizeof(grown), stream);
    Backend::wait(stream);
    keys_ = std::move(keys);
    values_ = std::move(values);
  }

  void apply(const batch_view<Key, Value>& batch, update kind, report out, stream_type stream) {
    const bool inserts = kind != update::erase;
    const std::size_t warps = ceil_div(batch.count, Backend::warp_size) + 1;
    const scratch<std::uint64_t, Backend> words((2 * batch.count) + warps, stream);
    std::uint64_t* ranks = words.data();
    std::uint64_t* marks = ranks + batch.count;
    std::uint64_t* changes = marks + batch.count;
    launch_warps<Backend>(warps, locate_kernel<view_type, Key, Value>{view_, batch, kind, ranks, changes, out.lost},
                          stream);
    exclusive_sum<Backend>(changes, changes, warps, stream);

    const scratch<Key, Backend> keys(inserts ? batch.count : 0, stream);
    const scratch<Value, Backend> values(inserts ? batch.count : 0, stream);
    const scratch<plan_type, Backend> planned(1, stream);
    const list_kernel<Key, Value, Backend> list{state_.data(), batch,       inserts,       ranks,          changes,
                                                marks,         keys.data(), values.data(), planned.data(), out};
    launch_warps<Backend>(warps, list, stream);
    if (inserts) return move<true>(planned.data(), stream);
    move<false>(planned.data(), stream);
  }

  template <class Span>
  void cut(const Span& span, std::uint64_t* done, stream_type stream) {
    const scratch<plan_type, Backend> planned(1, stream);
    Backend::launch(1, cut_kernel<view_type, Span, plan_type>{view_, span, planned.data(), done}, stream);
    move<false>(planned.data(), stream);
  }

  template <class Visit>
  void walk(Visit visit, stream_type stream) const {
    const std::size_t threads = std::clamp<std::size_t>(likely_size(stream), 1, most_warps * 8);
    Backend::launch(threads, walk_kernel<view_type, Visit>{view_, visit, threads}, stream);
  }

 private:
  static constexpr std::size_t fewest_pairs_per_warp = 512;
  static constexpr std::size_t most_warps = 1U << 18;

  /// Where each level starts within a side, and last the side's length. Every node is aligned.
  static std::vector<std::size_t> level_starts(std::size_t pairs) {
    std::vector<std::size_t> starts{0};
    for (int level = 0; pairs != 0 && level < side_type::level_count(pairs); ++level) {
      starts.push_back(starts.back() + round_up<std::size_t>(side_type::length(level, pairs), side_type::fanout));
    }
    return starts;
  }

  /// Only to choose the size of a launch. On the GPU, learning the true size would mean waiting.
  [[nodiscard]] std::size_t likely_size(stream_type stream) const {
    return Backend::on_host ? size(stream) : capacity();
  }

  template <bool Inserts>
  void move(const plan_type* planned, stream_type stream) {
    const std::size_t warps = std::min((likely_size(stream) / fewest_pairs_per_warp) + 1, most_warps);
    launch_warps<Backend>(warps, move_kernel<Key, Value, Backend, Inserts>{planned, warps}, stream);
  }

  buffer<state_type, Backend> state_;
  view_type view_;
  buffer<Key, Backend> keys_;
  buffer<Value, Backend> values_;
};

}  // namespace slabkit::detail::sorted
