// A sorted batch that lies beyond every key of the map, as a load into an empty map does, skips the locks.
//
// Its slabs are built side by side where nobody can see them, as a tree of their own. One thread then locks the last
// slab of each level, checks that the batch still lies beyond it, and links each new level to the old. If any step
// fails, the slabs are freed and the batch goes in by the ordinary path. Each decision is made on the device, so that
// the host never waits.
#pragma once

#include <cstddef>
#include <cstdint>

#include <slabkit/kernels/buffer.cuh>
#include <slabkit/structures/core/stamped.cuh>
#include <slabkit/structures/slab_map/merge.cuh>
#include <slabkit/structures/slab_map/read.cuh>

namespace slabkit::detail::slabs {

template <class Tree>
class appender {
  using backend_type = typename Tree::backend_type;
  using key_type = typename Tree::key_type;
  using mapped_type = typename Tree::mapped_type;
  using leaf = typename Tree::leaf;
  using index = typename Tree::index;
  using pool_type = slab_allocator_ref<backend_type>;

 public:
  static void append(const Tree& tree, pool_type pool, const key_type* keys, const mapped_type* values,
                     std::size_t count, ledger* books, std::uint64_t* taken, stream_ref<backend_type> stream) {
    appender job(tree, pool, keys, values, count);
    if (job.levels_ == Tree::levels) return;
    const scratch<handle, backend_type> slabs(job.firsts_[job.levels_], stream);
    const scratch<progress, backend_type> shared(1, stream);
    job.slabs_ = slabs.data();
    job.shared_ = shared.data();
    job.books_ = books;
    job.taken_ = taken;

    run(stage<step::check_ends>{job}, 1, stream);
    run(stage<step::allocate>{job}, slabs.size(), stream);
    run(stage<step::fill>{job}, job.firsts_[1] + slabs.size() - 1, stream);
    run(stage<step::publish>{job}, 1, stream);
    run(stage<step::free>{job}, slabs.size(), stream);
  }

  enum class step : std::uint8_t { check_ends, allocate, fill, publish, free };

  /// The grid is capped, so that a step that has been called off costs next to nothing.
  template <step Step>
  struct stage {
    appender job;
    std::size_t items = 0;
    std::size_t threads = 0;

    SLABKIT_INLINE void operator()(std::size_t thread) const {
      if (!job.is_due(Step)) return;
      for (std::size_t item = thread; item < items; item += threads) {
        if constexpr (Step == step::check_ends)
          job.check_ends();
        else if constexpr (Step == step::allocate)
          job.allocate(item);
        else if constexpr (Step == step::fill)
          job.fill(item);
        else if constexpr (Step == step::publish)
          job.publish();
        else
          job.free(item);
      }
    }
  };

 private:
  struct progress {
    std::uint32_t started;    ///< Whether the slabs were asked for.
    std::uint32_t abandoned;  ///< Whether a step has failed.
    std::uint64_t repeats;
  };

  // Some room is left, so that the first insertions do not all split.
  static constexpr int leaf_fill = leaf::slots - (leaf::slots / 7);
  static constexpr int index_fill = index::slots - (index::slots / 7);

  appender(const Tree& tree, pool_type pool, const key_type* keys, const mapped_type* values, std::size_t count)
      : tree_(tree), pool_(pool), keys_(keys), values_(values), count_(count) {
    for (std::size_t slabs = ceil_div(count, leaf_fill); levels_ < Tree::levels; slabs = ceil_div(slabs, index_fill)) {
      firsts_[levels_ + 1] = firsts_[levels_] + slabs;
      ++levels_;
      if (slabs == 1) break;
    }
  }

  static void run(auto kernel, std::size_t items, stream_ref<backend_type> stream) {
    // On the host a thread runs consecutive indices, so there a capped grid would stride through memory.
    kernel.threads = backend_type::on_host || items < (1U << 20) ? items : 1U << 20;
    kernel.items = items;
    backend_type::launch(kernel.threads, kernel, stream);
  }

  [[nodiscard]] SLABKIT_INLINE bool is_due(step next) const {
    if (next == step::check_ends) return true;
    if (next == step::fill || next == step::publish) return !abandoned();
    return shared_->started != 0 && *taken_ == 0;
  }

  [[nodiscard]] SLABKIT_INLINE bool abandoned() const { return backend_type::load_hint(&shared_->abandoned) != 0; }
  SLABKIT_INLINE void abandon() const { backend_type::store(&shared_->abandoned, 1, relaxed{}); }
  [[nodiscard]] SLABKIT_INLINE std::size_t bytes_of(std::size_t slab) const {
    return slab < firsts_[1] ? leaf::block_bytes : index::block_bytes;
  }

  /// Only the ends of a sorted batch can be NaN.
  SLABKIT_HD void check_ends() const {
    using form = key_form<key_type, typename Tree::key_compare>;
    const context<backend_type> pinned(tile<backend_type>::alone(), pool_);
    const auto last = last_before(tree_, after_all{});
    const bool beyond = is_valid_key(form::user_key(keys_[0])) && is_valid_key(form::user_key(keys_[count_ - 1])) &&
                        (!last || tree_.order()(last->first, keys_[0]));
    *shared_ = {.started = beyond ? 1U : 0U, .abandoned = beyond ? 0U : 1U, .repeats = 0};
  }

  SLABKIT_INLINE void allocate(std::size_t slab) const {
    const handle allocated = abandoned() ? 0 : tree_.handle_of(pool_.allocate(bytes_of(slab)));
    slabs_[slab] = allocated;
    if (allocated == 0) abandon();
  }

  /// One item for each leaf, and then one for each slab but the top one, which it enters in its parent.
  SLABKIT_INLINE void fill(std::size_t item) const {
    if (item < firsts_[1])
      fill_leaf(item);
    else
      fill_index(item - firsts_[1]);
  }

  /// A leaf takes a fixed share of the batch, less its repeats. A batch with many of those would leave leaves too thin.
  SLABKIT_INLINE void fill_leaf(std::size_t number) const {
    const std::size_t first = number * leaf_fill;
    const int share = count_ - first < leaf_fill ? static_cast<int>(count_ - first) : leaf_fill;
    const int with_successor = count_ - first <= leaf_fill ? share - 1 : share;
    std::uint32_t kept = (1U << share) - 1;
    SLABKIT_UNROLL
    for (int i = 0; i < leaf_fill; ++i) {
      const bool repeats =
          !tree_.order()(keys_[first + (i < share ? i : 0)], keys_[first + (i < with_successor ? i + 1 : 0)]);
      if (repeats && i < with_successor) kept -= 1U << i;
    }

    const int count = cuda::std::popcount(kept);
    leaf& slab = tree_.template get<leaf>(slabs_[number]);
    slab.template fill<sweep::up>(nullptr, 0, count, [&](int /*slot*/) -> typename leaf::entry {
      const std::size_t pair = first + (kept != 0 ? cuda::std::countr_zero(kept) : 0);
      kept &= kept - 1;
      if constexpr (leaf::has_items)
        return {cell<key_type>::of(keys_[pair]), Tree::item_of(values_[pair])};
      else
        return {cell<key_type>::of(keys_[pair]), {}};
    });
    seal(slab, 0, number, leaf_fill, count);
    if (2 * count < share)
      abandon();
    else if (count < share)
      backend_type::fetch_add(&shared_->repeats, share - count, relaxed{});
  }

  SLABKIT_INLINE void fill_index(std::size_t child) const {
    int level = 0;
    std::size_t pairs_each = leaf_fill;
    for (; child >= firsts_[level + 1]; ++level) pairs_each *= index_fill;
    const std::size_t number = child - firsts_[level];
    const int slot = static_cast<int>(number % index_fill);
    index& parent = tree_.template get<index>(slabs_[firsts_[level + 1] + (number / index_fill)]);
    parent.set(slot, {cell<key_type>::of(keys_[number * pairs_each]), cell<handle>::of(slabs_[child])});
    if (slot + 1 == index_fill || child + 1 == firsts_[level + 1]) {
      seal(parent, level + 1, number / index_fill, pairs_each * index_fill, slot + 1);
    }
  }

  template <class Slab>
  SLABKIT_INLINE void seal(Slab& slab, int level, std::size_t number, std::size_t pairs_each, int count) const {
    const bool last = (number + 1) * pairs_each >= count_;
    slab.set_key(Slab::low, cell<key_type>::of(keys_[number * pairs_each]));
    slab.set_key(Slab::high, cell<key_type>::of(keys_[last ? 0 : (number + 1) * pairs_each]));
    slab.set_control(control::of(count, last ? 0 : slabs_[firsts_[level] + number + 1]));
  }

  SLABKIT_HD void publish() const {
    context<backend_type> call(tile<backend_type>::alone(), pool_);
    tree_.raise_to(levels_);
    merger outcome = merger::contended;
    for (backoff<backend_type> wait; (outcome = try_link()) == merger::contended;) wait();
    if (outcome == merger::declined) return;

    backend_type::reached("slab_map.append");
    post(tree_, call, slabs_[firsts_[levels_ - 1]], levels_ - 1, keys_[0]);
    if (levels_ > 1) refit_shortcuts(tree_);
    call.settle(*books_, 0);
    const std::size_t bytes = (firsts_[1] * leaf::block_bytes) + ((firsts_[levels_] - firsts_[1]) * index::block_bytes);
    *taken_ = count_ - shared_->repeats;
    books_->template add<backend_type>(static_cast<std::int64_t>(*taken_), static_cast<std::int64_t>(bytes));
  }

  /// The index's keys are the low bounds of leaves, so if the batch is beyond the last leaf it is beyond them all.
  [[nodiscard]] SLABKIT_HD merger try_link() const {
    handle ends[Tree::levels];
    control seen[Tree::levels];
    for (int level = 0; level < levels_; ++level) {
      const auto sight = Tree::one_type || level == 0 ? tree_.template seek<leaf>(level, after_all{})
                                                      : tree_.template seek<index>(level, after_all{});
      if (sight.outcome == verdict::busy) return merger::contended;
      ends[level] = sight.at;
      seen[level] = sight.seen;
      if (level == 0 &&
          (sight.has_last || sight.at != tree_.first_of(0))) {  // In an empty leaf, `last` is the low bound.
        if (!tree_.template get<leaf>(sight.at).unchanged(sight.seen)) return merger::contended;
        if (!tree_.order()(sight.last.value(), keys_[0])) return merger::declined;
      }
    }

    int locked = 0;
    const auto try_lock = [&](auto& slab) { return slab.try_lock(seen[locked]); };
    while (locked < levels_ && tree_.with_slab(ends[locked], locked, try_lock)) ++locked;
    const bool links = locked == levels_;
    leaf::begin_writing();
    for (int level = 0; level < locked; ++level) {
      tree_.with_slab(ends[level], level, [&](auto& slab) {
        if (links) slab.set_key(slab.high, cell<key_type>::of(keys_[0]));
        slab.unlock(links ? seen[level].revised(seen[level].count(), slabs_[firsts_[level]]) : seen[level]);
      });
    }
    return links ? merger::done : merger::contended;
  }

  SLABKIT_INLINE void free(std::size_t slab) const {
    if (slab == 0) backend_type::reached("slab_map.append_abandoned");
    if (slabs_[slab] != 0) pool_.deallocate(&tree_.template get<std::byte>(slabs_[slab]));
  }

  Tree tree_;
  pool_type pool_;
  const key_type* keys_;
  const mapped_type* values_;
  std::size_t count_;
  int levels_ = 0;
  std::size_t firsts_[Tree::levels + 1]{};  ///< Where each level's slabs begin in `slabs_`.
  handle* slabs_ = nullptr;
  progress* shared_ = nullptr;
  ledger* books_ = nullptr;
  std::uint64_t* taken_ = nullptr;
};

}  // namespace slabkit::detail::slabs
