// Erasing all the values of many keys of a multimap.
#pragma once

#include <cstddef>
#include <cstdint>

#include <slabkit/structures/core/batch.cuh>
#include <slabkit/structures/core/long_runs.cuh>
#include <slabkit/structures/core/removal.cuh>

namespace slabkit::detail {

/// Both kernels of the call, in one copy of the code. Lanes with no span stay, to help with a long one.
template <class Core, class Key>
struct erase_equal_kernel {
  using backend_type = typename Core::backend_type;
  using runs_type = long_runs<Key, backend_type>;
  using form = key_form<typename Core::key_type, typename Core::key_compare>;

  operations<Core> ops;
  batch_view<Key, typename Core::mapped_type> batch;
  work_order<backend_type> order;
  runs_type rest;
  bool takes_pieces;
  std::uint64_t* done;

  SLABKIT_INLINE void operator()(tile<backend_type> warp, std::size_t index) const {
    const std::size_t i = order.item(index);
    const bool wanted = !takes_pieces && batch.is_to_erase(i, form::user_order(ops.order));
    auto span = takes_pieces ? rest.span_of(i, ops.order)
                             : stamped_between(batch.keys[wanted ? i : 0], 0, last_stamp, ops.order, wanted);
    std::size_t removed = 0;
    SLABKIT_ROLLED
    for (int rounds = takes_pieces ? all_rounds : runs_type::rounds_alone; warp.any(span.valid); rounds = all_rounds) {
      removed += erase_some(ops, warp, span, rounds);
      if (warp.any(span.valid)) hand_over(warp, span, i);
    }
    add_to(done, warp, removed);
  }

  /// Leaves `span` valid only if it is still this lane's to erase.
  SLABKIT_INLINE void hand_over(tile<backend_type> warp, auto& span, std::size_t i) const {
    ops.read(warp, [&](const auto& ask) {
      scan_interval(ask.source(), span, [&](const stamped<Key>& stored, const auto& /*value*/) {
        span.from.key = stored;
        return false;
      });
      long_run<Key>* const handed = span.valid ? rest.claim() : nullptr;
      if (handed == nullptr) return;
      *handed = runs_type::measure(ask, i, span.from.key.key, span.from.key.stamp());
      span.valid = false;
    });
  }
};

template <class Core, class Key>
void erase_equal(const operations<Core>& ops, const batch_view<Key, typename Core::mapped_type>& batch,
                 std::uint64_t* done, stream_ref<typename Core::backend_type> stream) {
  using kernel = erase_equal_kernel<Core, Key>;
  using order_type = work_order<typename Core::backend_type>;
  const long_run_list<Key, typename Core::backend_type> list(batch.count, stream);
  const order_type keys(batch.count, true);
  launch_update(keys.warps(), kernel{ops, batch, keys, list.view(), false, done}, stream);
  if (!list.may_have_runs()) return;
  const order_type pieces(kernel::runs_type::pieces, true);
  launch_update(pieces.warps(), kernel{ops, batch, pieces, list.view(), true, done}, stream);
}

}  // namespace slabkit::detail
