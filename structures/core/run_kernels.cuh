// The kernels behind the bulk updates of a core that takes a run of keys for each lane.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <slabkit/structures/core/key_run.cuh>
#include <slabkit/structures/core/update_kernels.cuh>

namespace slabkit::detail {

/// A batch cut into runs, one for each lane. A sorted run is consecutive items; otherwise a warp's lanes share theirs.
template <class Core, bool Sorted>
class run_order {
  using backend_type = typename Core::backend_type;
  using run_type = std::conditional_t<Sorted, key_run<typename Core::key_type, typename Core::mapped_type>,
                                      key_queue<typename Core::key_type, typename Core::mapped_type, backend_type>>;

 public:
  /// Longer runs share more work, but there must be enough of them to fill the device. `size` is about that of
  /// the structure.
  run_order(std::size_t count, std::size_t size, int longest = Sorted ? longest_sorted_run<Core> : run_type::longest)
      : length_(static_cast<int>(std::clamp<std::size_t>(
            backend_type::on_host ? count / host_runs() : ceil_div(count, backend_type::resident_threads() / 4), 1,
            longest))),
        order_(count, count > 1024,
               length_ == 1 && !Sorted ? thin_share(count, size) : backend_type::warp_size * length_) {}

  [[nodiscard]] std::size_t warps() const { return order_.warps(); }

  /// The items of the lane's run that are `wanted`.
  [[nodiscard]] SLABKIT_INLINE std::uint32_t select(tile<backend_type> warp, std::size_t index, auto wanted) const {
    const std::size_t first = order_.first(index);
    const int offset = warp.lane() * length_;
    std::uint32_t chosen = 0;
    for (int step = 0; step < length_ * backend_type::warp_size; step += backend_type::warp_size) {
      const bool vote =
          wanted(warp.lane() < order_.share() ? first + step + warp.lane() : no_item);  // Reads are side by side.
      if constexpr (Sorted) {
        const std::uint64_t votes = warp.ballot(vote);
        if (step > offset - 32 && step < offset + 32)
          chosen |= step < offset ? votes >> (offset - step) : votes << (step - offset);
      } else {
        chosen |= vote ? 1U << (step / backend_type::warp_size) : 0;
      }
    }
    return chosen & (~std::uint32_t{0} >> (32 - length_));
  }

  template <class Batch>
  [[nodiscard]] SLABKIT_INLINE run_type run(const Batch& batch, std::size_t index, std::uint32_t chosen) const {
    const std::size_t own = order_.first(index) + (Sorted ? backend_type::lane() * length_ : 0);
    const std::size_t first = own < batch.count ? own : 0;
    return {batch.keys + first, batch.values == nullptr ? nullptr : batch.values + first, chosen};
  }

 private:
  static constexpr std::size_t no_item = ~std::size_t{0};

  /// A launch on the CPU gives each thread at least 256 indices. The simulator needs only a few warps.
  static std::size_t host_runs() { return backend_type::warp_size == 1 ? 256 * backend_type::resident_threads() : 64; }

  /// A warp's time is that of every path that any of its lanes takes. So a small batch is spread over many warps,
  /// unless they would contend for the few nodes of a small structure.
  static int thin_share(std::size_t count, std::size_t size) {
    constexpr std::size_t pairs_a_warp = 256;
    const std::size_t warps = backend_type::on_host ? 4 : backend_type::resident_threads() / 128;
    return static_cast<int>(std::clamp<std::size_t>(ceil_div(count, std::min(warps, 1 + (size / pairs_a_warp))), 1,
                                                    backend_type::warp_size));
  }

  int length_;
  work_order<backend_type> order_;
};

/// As `insert_kernel`, but `log.refused` has a word for each lane.
template <class Core, bool Sorted, bool Assign>
struct insert_run_kernel {
  using backend_type = typename Core::backend_type;
  using form = key_form<typename Core::key_type, typename Core::key_compare>;

  operations<Core> ops;
  batch_view<typename Core::key_type, typename Core::mapped_type> batch;
  run_order<Core, Sorted> order;
  insertion_log log;
  const std::uint64_t* appended;

  SLABKIT_INLINE void operator()(tile<backend_type> warp, std::size_t index) const {
    const std::size_t thread = (index * backend_type::warp_size) + warp.lane();
    const std::uint32_t refused = log.is_appended(warp, index, appended) ? 0 : insert(warp, index, thread);
    if (log.refused != nullptr) log.refused[thread] = refused;
  }

  [[nodiscard]] SLABKIT_INLINE std::uint32_t insert(tile<backend_type> warp, std::size_t index,
                                                    std::size_t thread) const {
    std::uint32_t chosen =
        order.select(warp, index, [&](std::size_t i) { return batch.is_to_insert(warp, i, ops.order, log); });
    if (log.retrying) chosen &= log.refused[thread];
    auto work = order.run(batch, index, chosen);
    ops.insert_run(warp, work);
    if constexpr (Assign) {
      work.retry_present();
      for (tile<backend_type> lanes = warp; lanes = lanes.partition(work.empty()), !work.empty();) {
        work.finish(ops.insert_or_assign(lanes, work.key(), work.value()));
      }
    }
    add_to(log.done, warp, work.changed());
    add_to(&log.lost->refused, warp, cuda::std::popcount(work.refused()));
    const std::uint32_t refused = work.refused();
    if constexpr (form::is_multi) {
      if (log.missed.flags != nullptr && warp.any(refused != 0)) flag_refused(warp, work);
    }
    return refused;
  }

  SLABKIT_INLINE void flag_refused(tile<backend_type> warp, auto& work) const {
    for (work.retry_refused(); work.deal(true), warp.any(!work.empty());) {
      if (work.empty()) continue;
      log.missed.of(work.key()) = true;
      work.finish(status::present);
    }
  }
};

template <class Core, bool Sorted>
struct erase_run_kernel {
  using backend_type = typename Core::backend_type;

  operations<Core> ops;
  batch_view<typename Core::key_type, typename Core::mapped_type> batch;
  run_order<Core, Sorted> order;
  std::uint64_t* done;

  SLABKIT_INLINE void operator()(tile<typename Core::backend_type> warp, std::size_t index) const {
    auto work = order.run(batch, index,
                          order.select(warp, index, [&](std::size_t i) { return batch.is_to_erase(i, ops.order); }));
    ops.erase_run(warp, work);
    add_to(done, warp, work.changed());
  }
};

}  // namespace slabkit::detail
