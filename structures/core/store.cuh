// The host's side of a map, a set or a multimap: everything but the shape of the public calls.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include <slabkit/structures/core/batch.cuh>
#include <slabkit/structures/core/erase_equal.cuh>
#include <slabkit/structures/core/owner.cuh>
#include <slabkit/structures/core/walks.cuh>

namespace slabkit::detail {

struct no_annex {
  void fit(const auto& /*core*/, std::size_t /*pairs*/, auto /*stream*/) {}
  void reattach(const auto& /*core*/, auto /*stream*/) {}
  [[nodiscard]] static std::size_t bytes() { return 0; }
};

template <class Core>
struct annex_of {
  using type = no_annex;
};
template <has_annex Core>
struct annex_of<Core> {
  using type = typename Core::annex;
};

template <class Core>
struct set_up_kernel {
  Core core;
  SLABKIT_HD void operator()(std::size_t /*thread*/) const { Core(core).set_up(); }
};

/// Never moved, so that host threads can share it. Its owner holds it by pointer.
template <class Core>
class store {
  using backend_type = typename Core::backend_type;
  using stream_type = stream_ref<backend_type>;
  using owner_type = owner<backend_type, typename Core::state>;
  using order_type = typename Core::key_compare;
  using form = key_form<typename Core::key_type, order_type>;

 public:
  using batch_type = batch<typename form::key_type, typename Core::mapped_type, backend_type>;

  store(const slab_allocator<backend_type>& pool, order_type order)
      : owner_(pool), ops_{Core(owner_.state(), pool.ref(), order), pool.ref(), owner_.books(), order} {
    backend_type::launch(1, set_up_kernel<Core>{ops_.core});
    backend_type::wait();
  }

  store(const store&) = delete;
  store& operator=(const store&) = delete;
  ~store() {
    owner_type::unless_device_failed([this] { free_nodes({}); });
  }

  [[nodiscard]] const operations<Core>& ops() const { return ops_; }

  std::size_t size(stream_type stream) { return recent_size_ = owner_.size(stream); }

  std::size_t memory_usage(stream_type stream) { return owner_.memory_usage(stream) + annex_.bytes(); }

  void wait(stream_type stream) { owner_.wait(stream); }
  void validate(stream_type stream) { check_structure(ops_.core, owner_.totals(stream), stream); }

  void reserve(std::size_t pairs, stream_type stream) {
    if (pairs > max_pairs) throw out_of_memory("no pool can hold " + std::to_string(pairs) + " pairs");
    owner_.make_room(bytes_to_reach(pairs, stream), stream);
    expect(pairs, stream);
  }

  void clear(stream_type stream) {
    free_nodes(stream);
    owner_.reset(stream);
    backend_type::launch(1, set_up_kernel<Core>{ops_.core}, stream);
    annex_.reattach(ops_.core, stream);
    backend_type::wait(stream);
    recent_size_ = 0;
  }

  template <class Keys, class Values>
  void copy_to(Keys keys, Values values, stream_type stream) {
    const std::size_t at_least = backend_type::on_host ? 0 : 1 << 16;  // Ref calls may have added unseen pairs.
    copy_out(walker<Core>(ops_.core, std::max(recent_size_.load(), at_least), stream), keys, values, stream);
  }

  template <bool Assign>
  void insert_async(batch_type items, std::uint64_t* added, stream_type stream,
                    [[maybe_unused]] bool* taken = nullptr) {
    start_count(added, stream);
    if (items.size() == 0) return;
    const insertion_job<Core, Assign> job(ops_, items, worth_sorting(items), recent_size_, stream);
    const insertion_log log{.done = added, .lost = &ops_.books->lost};
    if constexpr (form::is_multi) {
      if (taken != nullptr) require_accessible<backend_type>(taken);
      scratch<receipt, backend_type> outcome(1, stream);
      outcome.zero(stream);
      job.enqueue({.done = &outcome.data()->done, .lost = &outcome.data()->lost}, taken);
      job.withdraw_if_refused(outcome.data(), log, taken);
    } else {
      job.enqueue(log);
    }
    recent_size_ += items.size();
  }

  template <bool Assign>
  std::size_t insert(batch_type items, stream_type stream) {
    const bool sorts = worth_sorting(items);
    const insertion_job<Core, Assign> job(ops_, items, sorts, recent_size_, stream);
    // An item is tried again only if it was refused: another thread may since have erased one that was not.
    const scratch<lane_mask, backend_type> refused(job.refusal_words(), stream);
    scratch<receipt, backend_type> withdrawal(form::is_multi ? 2 : 0, stream);  // Growth may leave no room for these.
    const scratch<bool, backend_type> taken(form::is_multi ? items.size() : 0, stream);
    if (sorts && items.size() > expected_) {  // Otherwise a large load would go in by instalments.
      static_cast<void>(owner_.pool().make_room(bytes_to_reach(recent_size_ + items.size(), stream), stream));
    }
    bool retrying = false;
    receipt outcome = owner_.growing(
        [&](receipt* out) {
          job.enqueue({&out->done, &out->lost, refused.data(), std::exchange(retrying, true)}, taken.data());
        },
        stream);

    if constexpr (form::is_multi) {
      if (outcome.lost.refused != 0) {
        const receipt both[] = {outcome, {}};
        backend_type::copy(withdrawal.data(), both, sizeof(both), stream);
        job.withdraw_if_refused(withdrawal.data(), {.lost = &withdrawal.data()[1].lost}, taken.data());
        throw out_of_memory(fetch<backend_type>(withdrawal.data() + 1, stream).lost.refused, taken.to_vector(stream));
      }
    }
    if (const std::size_t estimate = recent_size_ += outcome.done; estimate > expected_) expect(size(stream), stream);
    throw_if_any(outcome.lost);
    return outcome.done;
  }

  template <bool ByValue>
  void erase_async(batch_type items, std::uint64_t* removed, stream_type stream) {
    start_count(removed, stream);
    if (items.size() == 0) return;
    if constexpr (!ByValue) {
      if (worth_sorting(items)) items.template sort<false>(form::user_order(ops_.order));
    }
    [[maybe_unused]] const std::size_t size = recent_size_;
    forget(items.size());
    if constexpr (form::is_multi && !ByValue) {
      erase_equal(ops_, items.view(), removed, stream);
    } else if constexpr (has_runs<Core> && !form::is_multi) {
      with_order(items.view().sorted, [&]<bool Sorted>() {
        const run_order<Core, Sorted> runs(
            items.size(), size,
            Sorted ? longest_sorted_run<Core> : 4);  // Unsorted erasures seldom need a second round.
        launch_update(runs.warps(), erase_run_kernel<Core, Sorted>{ops_, items.view(), runs, removed}, stream);
      });
    } else {
      const work_order<backend_type> order(items.size(), ordered_core<Core>);
      launch_update(order.warps(), erase_kernel<Core>{ops_, items.view(), order, removed}, stream);
    }
  }

  template <class Span>
  void erase_range_async(const Span& span, std::uint64_t* removed, stream_type stream) {
    start_count(removed, stream);
    const std::size_t parts = !has_sample<Core> ? 1 : backend_type::on_host ? 4 : 8192;
    const scratch<cut<typename Core::key_type>, backend_type> cuts(parts + 1, stream);
    backend_type::launch(parts + 1, cut_kernel<Core>{ops_, cuts.data(), parts}, stream);
    launch_warps<backend_type>(parts, erase_range_kernel<Core, Span>{ops_, span, cuts.data(), removed}, stream);
  }

  /// The plain form of an erase: runs `enqueue(count_out)`, waits, and gives the count.
  template <class Enqueue>
  std::size_t counting_erased(Enqueue enqueue, stream_type stream) {
    const scratch<std::uint64_t, backend_type> count(1, stream);
    const std::size_t before = recent_size_;
    enqueue(count.data());
    const std::size_t removed = fetch<backend_type>(count.data(), stream);
    recent_size_ = before;
    forget(removed);
    return removed;
  }

 private:
  static constexpr std::size_t max_pairs = std::size_t{1} << 40;

  static void start_count(std::uint64_t* count, stream_type stream) {
    if (count == nullptr) return;
    require_accessible<backend_type>(count);
    backend_type::zero(count, sizeof(*count), stream);
  }

  void forget(std::size_t pairs) { recent_size_ = std::max(recent_size_.load(), pairs) - pairs; }

  [[nodiscard]] bool worth_sorting([[maybe_unused]] const batch_type& items) const {
    if (form::is_multi && items.size() > stamped_batch<Core>::longest_sorted) return false;
    if constexpr (likes_sorted_batches<Core>)
      return Core::sorts(items.size(), recent_size_);
    else
      return false;
  }

  /// The free bytes that surely take the structure to `pairs` pairs.
  std::size_t bytes_to_reach(std::size_t pairs, stream_type stream) {
    const std::size_t size = this->size(stream);
    if (pairs <= size) return 0;
    if constexpr (has_growth_bound<Core>)
      return Core::bytes_to_add(size, pairs - size);
    else
      return Core::bytes_for(pairs - size);
  }

  void expect(std::size_t pairs, stream_type stream) {
    annex_.fit(ops_.core, pairs, stream);
    expected_ = std::max(expected_.load(), pairs);
  }

  void free_nodes(stream_type stream) {
    walker<Core>(ops_.core, owner_.size(stream), stream).run(freeing_visitor<backend_type>{{}, ops_.pool});
  }

  owner_type owner_;
  operations<Core> ops_;
  typename annex_of<Core>::type annex_;
  std::atomic<std::size_t> expected_ = 0;     ///< The most pairs that have been reserved or seen.
  std::atomic<std::size_t> recent_size_ = 0;  ///< A guess, which affects only the speed.
};

}  // namespace slabkit::detail
