// From one to millions of vectors, each of which any thread may append to.
//
// `vector_bank/paged_vector.cuh` has the protocol. Pushes are linearizable, so one thread's keep their order. A push
// waits only for pushes to the same vector that are already running. Items never move.
#pragma once

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

#include <slabkit/kernels/moments/reduce_rows.cuh>
#include <slabkit/kernels/primitives/scan.cuh>
#include <slabkit/structures/core/context.cuh>
#include <slabkit/structures/core/owner.cuh>
#include <slabkit/structures/vector_bank/paged_vector.cuh>
#include <slabkit/structures/vector_bank/upkeep.cuh>

namespace slabkit {

template <class T, backend Backend, class Tuning>
class vector_bank;

template <class T, backend Backend = gpu, class Tuning = default_pages>
class vector_bank_ref {
  using vector_type = detail::paged_vector<T, Backend, Tuning>;

 public:
  [[nodiscard]] SLABKIT_INLINE std::size_t count() const { return count_; }

  /// False if the pool is full or there is no such vector. The owner's `wait` reports both.
  [[nodiscard]] SLABKIT_INLINE bool push_back(std::size_t which, const T& item) const {
    const auto lanes = tile<Backend>::active();
    T* slot = which < count_ ? vector(which).append().slot : nullptr;
    if (slot != nullptr) {
      *slot = item;
    } else {
      losses& lost = tree_.books().lost;
      std::uint64_t* counter = which < count_ ? &lost.refused : &lost.invalid;
      tally(callers_of<Backend>(counter), true, counter);
    }
    lanes.sync();  // Lanes that had to wait rejoin the rest, so that their next pushes are combined too.
    return slot != nullptr;
  }

  /// While pushes to this vector are running, it counts them too.
  [[nodiscard]] SLABKIT_INLINE std::size_t size(std::size_t which) const { return vector(which).size(); }

  /// An item whose push has returned: in this thread, or before it synchronized with this one.
  [[nodiscard]] SLABKIT_INLINE T at(std::size_t which, std::size_t index) const {
    const detail::door_word door = vector(which).door();
    assert(index < door.tickets() && "slabkit: the vector has no such item");
    return *tree_.find_item(door.spine(), index);
  }

  /// For the owner's kernels.
  [[nodiscard]] SLABKIT_INLINE vector_type vector(std::size_t which) const {
    assert(which < count_ && "slabkit: the bank has no such vector");
    return {tree_, &headers_[which]};
  }

 private:
  friend class vector_bank<T, Backend, Tuning>;

  vector_bank_ref(typename vector_type::tree_type tree, detail::vector_header* headers, std::size_t count)
      : tree_(tree), headers_(headers), count_(count) {}

  typename vector_type::tree_type tree_;
  detail::vector_header* headers_;
  std::size_t count_;
};

/// `flatten`, `clear`, `validate` and destruction need the bank to be quiet.
template <class T, backend Backend = gpu, class Tuning = default_pages>
class vector_bank {
  static_assert(require_storable<no_value, T>());
  using owner_type = owner<Backend, no_value>;

 public:
  using value_type = T;
  using backend_type = Backend;
  using ref_type = vector_bank_ref<T, Backend, Tuning>;

  /// `count` empty vectors, in a pool of their own.
  explicit vector_bank(std::size_t count) : vector_bank(count, slab_allocator<Backend>()) {}

  vector_bank(std::size_t count, const slab_allocator<Backend>& pool) : owner_(pool), headers_(count) {
    headers_.zero();
    Backend::wait();
  }

  vector_bank(vector_bank&&) noexcept = default;
  vector_bank& operator=(vector_bank&& other) noexcept {
    std::swap(owner_, other.owner_);
    std::swap(headers_, other.headers_);
    return *this;
  }

  ~vector_bank() {
    if (owner_) owner_type::unless_device_failed([this] { clear(); });
  }

  [[nodiscard]] ref_type ref() const { return {{owner_.pool().ref(), owner_.books()}, headers_.data(), count()}; }
  [[nodiscard]] std::size_t count() const { return headers_.size(); }

  /// The items in all the vectors.
  [[nodiscard]] SLABKIT_HOLDS_LAMBDA std::size_t size(stream_ref<Backend> stream = {}) const {
    const auto bank = ref();
    const auto size_of = [bank] SLABKIT_HD(std::size_t i) { return detail::vector_audit{bank.size(i), 0, 0, 0}; };
    return detail::sum_audits<Backend>(count(), size_of, stream).size;
  }

  [[nodiscard]] std::size_t memory_usage(stream_ref<Backend> stream = {}) const {
    return owner_.memory_usage(stream) + (count() * sizeof(detail::vector_header));
  }

  /// Grows the pool so that the bank can hold `items` in all, however they fall among the vectors.
  void reserve(std::size_t items, stream_ref<Backend> stream = {}) {
    detail::reserve_items<detail::page_map<sizeof(T), Tuning>>(owner_, items, count(), stream);
  }

  /// Waits for `stream`. Then throws `out_of_memory` if pushes found the pool full, or `std::out_of_range` if they
  /// named no vector. Each loss is reported once.
  void wait(stream_ref<Backend> stream = {}) const {
    const losses lost = owner_type::take_losses(owner_.books(), stream);
    if (lost.refused != 0) throw out_of_memory(lost.refused);
    if (lost.invalid != 0) {
      throw std::out_of_range("slabkit: " + std::to_string(lost.invalid) + " pushes named a vector past the bank's " +
                              std::to_string(count()));
    }
  }

  /// Writes `count() + 1` offsets and `size()` values. Vector `i` is the values from `offsets[i]` up to
  /// `offsets[i + 1]`, as CUB's segmented calls and `moments` take them.
  template <class Offset, class Values>
  SLABKIT_HOLDS_LAMBDA void flatten_async(Offset* offsets, Values values, stream_ref<Backend> stream = {}) const {
    static_assert(std::is_integral_v<Offset> && sizeof(Offset) == 8, "slabkit: offsets are 64-bit integers");
    require_accessible<Backend>(offsets);
    if constexpr (std::is_pointer_v<Values>) {
      if (values != nullptr) require_accessible<Backend>(values);  // An empty buffer's data is null.
    }
    const ref_type bank = ref();
    Backend::launch(
        count() + 1, [bank, offsets] SLABKIT_HD(std::size_t i) { offsets[i] = i < bank.count() ? bank.size(i) : 0; },
        stream);
    exclusive_sum<Backend>(offsets, offsets, count() + 1, stream);
    const std::size_t warps = ceil_div(Backend::resident_threads(), Backend::warp_size);
    launch_warps<Backend>(warps, gather<Offset, Values>{bank, offsets, values, warps}, stream);
  }

  template <class Offset, class Values>
  void flatten(Offset* offsets, Values values, stream_ref<Backend> stream = {}) const {
    flatten_async(offsets, values, stream);
    Backend::wait(stream);
  }

  /// Empties every vector, and gives its pages back to the pool.
  SLABKIT_HOLDS_LAMBDA void clear(stream_ref<Backend> stream = {}) {
    const auto bank = ref();
    launch_warps<Backend>(
        count(), [bank] SLABKIT_HD(tile<Backend> warp, std::size_t i) { bank.vector(i).truncate(warp, 0); }, stream);
    Backend::wait(stream);
  }

  SLABKIT_HOLDS_LAMBDA void validate(stream_ref<Backend> stream = {}) const {
    const auto bank = ref();
    const auto audit = [bank] SLABKIT_HD(std::size_t i) { return bank.vector(i).audit(); };
    const detail::vector_audit found = detail::sum_audits<Backend>(count(), audit, stream);
    detail::require_sound("vector_bank", found, owner_.totals(stream).bytes);
  }

  /// Gives each warp an equal run of the output, since only the device knows how long that is.
  template <class Offset, class Values>
  struct gather {
    ref_type bank;
    const Offset* offsets;
    Values values;
    std::size_t warps;

    SLABKIT_INLINE void operator()(tile<Backend> lanes, std::size_t warp) const {
      const std::size_t total = offsets[bank.count()];
      const std::size_t share = round_up(ceil_div(total, warps), lanes.size());
      const std::size_t end = std::min(total, (warp + 1) * share);
      std::size_t which = 0;
      for (std::size_t at = (warp * share) + lanes.rank(); at < end; at += lanes.size()) {
        if (at >= static_cast<std::size_t>(offsets[which + 1])) which = detail::segment_at(offsets, bank.count(), at);
        values[at] = bank.at(which, at - offsets[which]);
      }
    }
  };

 private:
  owner_type owner_;
  buffer<detail::vector_header, Backend> headers_;
};

}  // namespace slabkit
