// Sharing out the keys of a multimap that have many values, in a bulk call.
//
// A call's first kernel gives each key a thread. One that finds a long run of values hands the rest of it over, and the
// second kernel's threads each take a *piece* of such a run: an equal range of its stamps. The pieces cover every later
// stamp exactly once whatever the bounds are, so updates beside the call can only make them uneven.
#pragma once

#include <cstddef>
#include <cstdint>

#include <slabkit/kernels/buffer.cuh>
#include <slabkit/structures/core/queries.cuh>

namespace slabkit::detail {

inline constexpr std::uint64_t last_stamp = ~std::uint64_t{0};

/// The pairs of `key` whose stamps lie from `first` to `last`, with both.
template <class Key, class Order>
SLABKIT_INLINE auto stamped_between(const Key& key, std::uint64_t first, std::uint64_t last, Order order, bool valid) {
  using spans = intervals<stamped<Key>, Order>;
  return interval<typename spans::before, typename spans::after>{
      {stamped<Key>::of(key, first), order}, {stamped<Key>::of(key, last), order}, valid};
}

template <class Key>
struct long_run {
  cell<Key> key;
  std::uint64_t item;   ///< The key's place in the batch.
  std::uint64_t first;  ///< The first stamp that was handed over.
  std::uint64_t last;   ///< The last that was seen then.
  std::uint64_t pairs;  ///< For the call's own use.
};

/// What the kernels see of `long_run_list`.
template <class Key, class Backend>
struct long_runs {
  /// By the backend: a CPU thread starts slowly and then reads fast, and the simulator should reach every path.
  static constexpr int sized(int for_gpu, int for_cpu, int for_simulator) {
    return !Backend::on_host ? for_gpu : Backend::warp_size == 1 ? for_cpu : for_simulator;
  }
  /// A thread reads this many values, or erases for this many rounds, before it hands a run over.
  static constexpr int values_alone = sized(64, 8192, 4);
  static constexpr int rounds_alone = sized(16, 1024, 2);
  /// The second kernel's threads, and so also the most runs. A thread that finds no room keeps its run.
  static constexpr std::size_t pieces = sized(1 << 16, 2048, 32);
  static constexpr std::uint64_t fewest_stamps = sized(8, 256, 2);

  long_run<Key>* runs;
  std::uint64_t* claims;

  /// Null if there is no room.
  [[nodiscard]] SLABKIT_INLINE long_run<Key>* claim() const {
    const std::uint64_t number = Backend::fetch_add(claims, 1, relaxed{});
    Backend::reached(number < pieces ? "multimap.long_run" : "multimap.long_run_kept");
    return number < pieces ? runs + number : nullptr;
  }

  /// What to put in a claimed place.
  SLABKIT_INLINE static long_run<Key> measure(const auto& ask, std::size_t item, const Key& key, std::uint64_t first) {
    const stamped<Key> from = stamped<Key>::of(key, first);
    const auto found = ask.source().last_before(ask.spans().above(key));
    const stamped<Key> last = found ? found->first : from;
    return {cell<Key>::of(key), item, first, ask.spans().order(last, from) ? first : last.stamp(), 0};
  }

  // The rest is for later kernels.

  [[nodiscard]] SLABKIT_INLINE std::size_t size() const { return *claims < pieces ? *claims : pieces; }
  [[nodiscard]] SLABKIT_INLINE std::size_t pieces_a_run() const { return pieces / size(); }
  [[nodiscard]] SLABKIT_INLINE bool has(std::size_t piece) const {
    return size() != 0 && piece / pieces_a_run() < size();
  }
  [[nodiscard]] SLABKIT_INLINE long_run<Key>& run_of(std::size_t piece) const { return runs[piece / pieces_a_run()]; }

  /// It is not valid if the piece is not needed.
  template <class Order>
  [[nodiscard]] SLABKIT_INLINE auto span_of(std::size_t piece, Order order) const {
    if (!has(piece)) return stamped_between(cell<Key>{}.value(), 0, 0, order, false);
    const long_run<Key>& run = run_of(piece);
    const std::uint64_t width = fewest_stamps + ((run.last - run.first) / pieces_a_run());
    const std::uint64_t first = run.first + (width * (piece % pieces_a_run()));
    const std::uint64_t last = first + width > run.last ? last_stamp : first + width - 1;
    return stamped_between(run.key.value(), first, last, order, first <= run.last);
  }
};

/// Empty at first, and for one call in one stream.
template <class Key, class Backend>
class long_run_list {
 public:
  using view_type = long_runs<Key, Backend>;

  long_run_list(std::size_t keys, stream_ref<Backend> stream)
      : runs_(keys < view_type::pieces ? keys : view_type::pieces, stream), claims_(1, stream) {
    claims_.zero(stream);
  }

  [[nodiscard]] view_type view() const { return {runs_.data(), claims_.data()}; }
  [[nodiscard]] std::size_t capacity() const { return runs_.size(); }

  /// After the first kernel's launch. On the host it has then finished, so a second with no work can be left out.
  [[nodiscard]] bool may_have_runs() const { return !Backend::on_host || *claims_.data() != 0; }

 private:
  scratch<long_run<Key>, Backend> runs_;
  scratch<std::uint64_t, Backend> claims_;
};

}  // namespace slabkit::detail
