// A bulk update's items, made ready for its kernel.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <slabkit/kernels/buffer.cuh>
#include <slabkit/kernels/primitives/copy.cuh>
#include <slabkit/kernels/primitives/sort.cuh>
#include <slabkit/structures/core/query_kernels.cuh>
#include <slabkit/structures/core/run_kernels.cuh>
#include <slabkit/structures/core/stamped_batch.cuh>
#include <slabkit/structures/core/update_kernels.cuh>

namespace slabkit::detail {

/// Arrays of a batch's keys and values, with whatever scratch they needed. The kernels see only arrays, so that each
/// is compiled once whatever the iterators.
template <class Key, class Value, class Backend>
class batch {
 public:
  /// `values` may be `discard`.
  template <class Keys, class Values>
  batch(Keys first, Keys last, Values values, stream_ref<Backend> stream)
      : view_{nullptr, nullptr, batch_size(first, last), false}, stream_(stream) {
    if (view_.count == 0) return;
    require_accessible<Backend>(first, values);
    view_.keys = as_array<Key, Backend>(first, view_.count, keys_, stream);
    if constexpr (!std::is_same_v<Values, discard_t>) {
      view_.values = as_array<Value, Backend>(values, view_.count, values_, stream);
    }
  }

  [[nodiscard]] const batch_view<Key, Value>& view() const { return view_; }
  [[nodiscard]] std::size_t size() const { return view_.count; }

  /// Stably, and with the values if `WithValues`.
  template <bool WithValues, class Compare>
  void sort(Compare compare) {
    view_.sorted = true;
    if (view_.count < 2) return;
    scratch<Key, Backend> keys(view_.count, stream_);
    if constexpr (WithValues) {
      scratch<Value, Backend> values(view_.count, stream_);
      sort_pairs<Backend>(view_.keys, keys.data(), view_.values, values.data(), view_.count, compare, stream_);
      values_ = std::move(values);
      view_.values = values_.data();
    } else {
      sort_keys<Backend>(view_.keys, keys.data(), view_.count, compare, stream_);
    }
    keys_ = std::move(keys);
    view_.keys = keys_.data();
  }

 private:
  batch_view<Key, Value> view_;
  stream_ref<Backend> stream_;
  scratch<Key, Backend> keys_;
  scratch<Value, Backend> values_;
};

template <class Kernel>
void launch_update(std::size_t warps, const Kernel& kernel, stream_ref<typename Kernel::backend_type> stream) {
  launch_warps<typename Kernel::backend_type, preferred_threads<decltype(kernel.ops.core)>>(warps, kernel, stream);
}

/// Calls `use` with `sorted` as its template argument.
template <class Use>
void with_order(bool sorted, Use use) {
  if (sorted)
    use.template operator()<true>();
  else
    use.template operator()<false>();
}

/// A batch on its way into a structure.
template <class Core, bool Assign>
class insertion_job {
  using backend_type = typename Core::backend_type;
  using stored_key = typename Core::key_type;
  using mapped_type = typename Core::mapped_type;
  using form = key_form<stored_key, typename Core::key_compare>;

 public:
  using batch_type = batch<typename form::key_type, mapped_type, backend_type>;

  /// `items` must outlive the job. With `Assign` the last of equal keys must win, which takes a sort.
  insertion_job(const operations<Core>& ops, batch_type& items, bool worth_sorting, std::size_t size,
                stream_ref<backend_type> stream)
      : ops_(ops),
        worth_sorting_(worth_sorting),
        size_(size),
        order_(items.size(), ordered_core<Core>),
        stream_(stream) {
    if constexpr (form::is_multi) {
      stamped_.stamp(ops, items.view(), worth_sorting, stream);
      view_ = stamped_.view();
    } else {
      if (worth_sorting || Assign) items.template sort<!std::is_same_v<mapped_type, no_value>>(ops.order);
      view_ = items.view();
    }
  }

  /// The size of `insertion_log::refused`.
  [[nodiscard]] std::size_t refusal_words() const {
    if (!has_runs<Core>) return order_.warps();
    const std::size_t count = view_.count;
    return (view_.sorted ? run_order<Core, true>(count, size_).warps() : run_order<Core, false>(count, size_).warps()) *
           backend_type::warp_size;
  }

  /// A multimap may give `missed`, a flag for each pair, to learn which found the pool full.
  void enqueue(insertion_log log, bool* missed = nullptr) const {
    if (missed != nullptr) backend_type::zero(missed, view_.count, stream_);
    log.missed = stamped_.flags(missed);
    scratch<std::uint64_t, backend_type> appended;
    if constexpr (has_append<Core>) {
      if (worth_sorting_ && !log.retrying) {
        appended = scratch<std::uint64_t, backend_type>(1, stream_);
        appended.zero(stream_);
        ops_.core.append(view_.keys, view_.values, view_.count, ops_.books, appended.data(), stream_);
      }
    }
    if constexpr (has_runs<Core>) {
      with_order(view_.sorted, [&]<bool Sorted>() {
        constexpr bool sorted = Sorted || Assign;  // Such a batch is always sorted, so it needs only one kernel.
        const run_order<Core, sorted> runs(view_.count, size_);
        launch_update(runs.warps(), insert_run_kernel<Core, sorted, Assign>{ops_, view_, runs, log, appended.data()},
                      stream_);
      });
    } else {
      launch_update(order_.warps(), insert_kernel<Core, Assign>{ops_, view_, order_, log, appended.data()}, stream_);
    }
  }

  /// See `withdraw_kernel`. `taken` is what the last `enqueue` had as `missed`.
  void withdraw_if_refused(const receipt* outcome, const insertion_log& log, bool* taken) const {
    stamped_.withdraw_if_refused(ops_, outcome, log, taken, stream_);
  }

 private:
  operations<Core> ops_;
  bool worth_sorting_;
  std::size_t size_;  ///< About that of the structure.
  work_order<backend_type> order_;
  stream_ref<backend_type> stream_;
  stamped_batch<Core> stamped_;
  batch_view<stored_key, mapped_type> view_{};
};

}  // namespace slabkit::detail
