// A multimap's batch: stamping it on the way in, and withdrawing it if the pool refuses a part.
//
// Repeating a batch must not store any pair twice. So a batch that is partly refused is erased again, by its stamps.
// Another thread may have erased some of its pairs first. Those were delivered, and the call says which they are.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>

#include <slabkit/kernels/buffer.cuh>
#include <slabkit/kernels/primitives/sort.cuh>
#include <slabkit/structures/core/update_kernels.cuh>

namespace slabkit::detail {

/// Passes `outcome` on to `log`, and if it shows a refusal, erases the batch. Each of `taken`, which arrives set for
/// the pairs that were refused, leaves set for those that the call has delivered. Those are not losses.
template <class Core>
struct withdraw_kernel {
  using backend_type = typename Core::backend_type;

  operations<Core> ops;
  batch_view<typename Core::key_type, typename Core::mapped_type> batch;
  const receipt* outcome;
  insertion_log log;
  pair_flags taken;
  std::size_t warps;

  SLABKIT_INLINE void operator()(tile<backend_type> warp, std::size_t index) const {
    const bool failed = outcome->lost.refused != 0;
    if (index == 0 && warp.leads()) {
      if (failed)
        backend_type::fetch_add(&log.lost->refused, outcome->lost.refused, relaxed{});
      else if (log.done != nullptr)
        backend_type::fetch_add(log.done, outcome->done, relaxed{});
      backend_type::fetch_add(&log.lost->invalid, outcome->lost.invalid, relaxed{});
    }
    if (!failed && taken.flags == nullptr) return;
    for (std::size_t run = index; run * backend_type::warp_size < batch.count; run += warps) {
      const std::size_t i = (run * backend_type::warp_size) + warp.lane();
      const bool valid = i < batch.count && is_valid_key(batch.keys[i].key);
      const tile<backend_type> lanes = warp.partition(valid);
      if (!valid) continue;
      const bool withdrawn = failed && ops.erase(lanes, batch.keys[i]).has_value();
      tally(lanes, withdrawn, &log.lost->refused);
      if (taken.flags != nullptr) taken.of(batch.keys[i]) = !withdrawn && !taken.of(batch.keys[i]);
    }
  }
};

/// Pair `i` of the caller's batch gets the `i`th of a run of stamps, so the batch's order is that of its equal keys.
template <class Core>
class stamped_batch {
  using backend_type = typename Core::backend_type;
  using stored_key = typename Core::key_type;
  using mapped_type = typename Core::mapped_type;
  using form = key_form<stored_key, typename Core::key_compare>;
  using key_type = typename form::key_type;
  using stream_type = stream_ref<backend_type>;

 public:
  /// The most pairs that may be sorted, which is as many as any pool holds.
  static constexpr std::size_t longest_sorted = std::numeric_limits<std::uint32_t>::max();

  /// The arrays of `given` must outlive this.
  SLABKIT_HOLDS_LAMBDA void stamp(const operations<Core>& ops, batch_view<key_type, mapped_type> given, bool sorts,
                                  stream_type stream) {
    first_ = scratch<std::uint64_t, backend_type>(1, stream);
    keys_ = scratch<stored_key, backend_type>(given.count, stream);
    std::uint64_t* const first = first_.data();
    stored_key* const out = keys_.data();
    backend_type::launch(1, [=] SLABKIT_HD(std::size_t) { *first = ops.take_stamps(given.count); }, stream);
    view_ = {out, given.values, given.count, sorts};
    if (sorts) return stamp_in_order(given, form::user_order(ops.order), stream);
    backend_type::launch(
        given.count, [=] SLABKIT_HD(std::size_t i) { out[i] = stored_key::of(given.keys[i], *first + i); }, stream);
  }

  [[nodiscard]] const batch_view<stored_key, mapped_type>& view() const { return view_; }
  [[nodiscard]] pair_flags flags(bool* array) const { return {array, first_.data()}; }

  /// See `withdraw_kernel`. `taken` may be null.
  void withdraw_if_refused(const operations<Core>& ops, const receipt* outcome, const insertion_log& log, bool* taken,
                           stream_type stream) const {
    const std::size_t warps = std::min<std::size_t>(ceil_div(view_.count, backend_type::warp_size), 2048);
    launch_warps<backend_type>(warps, withdraw_kernel<Core>{ops, view_, outcome, log, flags(taken), warps}, stream);
  }

  /// Sorts the keys with their places, and then fetches the values. It is public because it launches lambdas.
  SLABKIT_HOLDS_LAMBDA void stamp_in_order(batch_view<key_type, mapped_type> given, typename form::key_compare order,
                                           stream_type stream) {
    const scratch<key_type, backend_type> sorted(given.count, stream);
    const scratch<std::uint32_t, backend_type> places(2 * given.count, stream);
    values_ = scratch<mapped_type, backend_type>(given.count, stream);
    view_.values = values_.data();
    const key_type* const keys = sorted.data();
    std::uint32_t* const before = places.data();
    std::uint32_t* const after = before + given.count;
    const std::uint64_t* const first = first_.data();
    stored_key* const keys_out = keys_.data();
    mapped_type* const values_out = values_.data();

    backend_type::launch(
        given.count, [=] SLABKIT_HD(std::size_t i) { before[i] = static_cast<std::uint32_t>(i); }, stream);
    sort_pairs<backend_type>(given.keys, sorted.data(), before, after, given.count, order, stream);
    const auto gather = [=] SLABKIT_HD(std::size_t i) {
      keys_out[i] = stored_key::of(keys[i], *first + after[i]);
      values_out[i] = given.value(after[i]);
    };
    backend_type::launch(given.count, gather, stream);
  }

 private:
  scratch<std::uint64_t, backend_type> first_;
  scratch<stored_key, backend_type> keys_;
  scratch<mapped_type, backend_type> values_;
  batch_view<stored_key, mapped_type> view_{};
};

}  // namespace slabkit::detail
