// The kernels behind the bulk updates: one thread an item.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <numeric>
#include <type_traits>

#include <slabkit/kernels/buffer.cuh>
#include <slabkit/kernels/tile.cuh>
#include <slabkit/structures/core/operations.cuh>
#include <slabkit/structures/core/owner.cuh>
#include <slabkit/structures/core/removal.cuh>

namespace slabkit::detail {

/// A flag for each pair of a multimap's batch, in the caller's order. A pair's stamp gives its place.
struct pair_flags {
  bool* flags = nullptr;
  const std::uint64_t* first_stamp = nullptr;

  [[nodiscard]] SLABKIT_INLINE bool& of(const auto& key) const { return flags[key.stamp() - *first_stamp]; }
};

/// Where an insertion kernel reports, and what it is to skip.
struct insertion_log {
  std::uint64_t* done = nullptr;  ///< If not null, gains the number of new keys.
  losses* lost = nullptr;
  lane_mask* refused = nullptr;  ///< If not null, receives the lanes of each warp that found the pool full.
  bool retrying = false;         ///< Whether only the lanes in `refused` take part.
  pair_flags missed{};           ///< If it has flags, those of the pairs that found the pool full are set.

  /// Whether `appended` holds the count of a batch that the core has already taken. The first warp then reports it.
  template <class Backend>
  SLABKIT_INLINE bool is_appended(tile<Backend> warp, std::size_t index, const std::uint64_t* appended) const {
    if (appended == nullptr || *appended == 0) return false;
    if (index == 0 && warp.leads() && done != nullptr) Backend::fetch_add(done, *appended, relaxed{});
    return true;
  }
};

/// A batch as arrays. `values` is null for a set, and for an erase by key.
template <class Key, class Value>
struct batch_view {
  const Key* keys;
  const Value* values;
  std::size_t count;
  bool sorted;

  [[nodiscard]] SLABKIT_INLINE Value value([[maybe_unused]] std::size_t i) const {
    if constexpr (std::is_same_v<Value, no_value>)
      return {};
    else
      return values[i];
  }

  /// Whether a later item has the same key, as far as the batch's order shows.
  template <class Compare>
  [[nodiscard]] SLABKIT_INLINE bool superseded(std::size_t i, Compare compare) const {
    return sorted && i + 1 < count && is_valid_key(keys[i + 1]) && !compare(keys[i], keys[i + 1]);
  }

  template <class Compare>
  [[nodiscard]] SLABKIT_INLINE bool is_to_erase(std::size_t i, Compare compare) const {
    return i < count && is_valid_key(keys[i]) && !superseded(i, compare);
  }

  /// Collective, since it also counts the invalid keys.
  template <class Backend, class Compare>
  [[nodiscard]] SLABKIT_INLINE bool is_to_insert([[maybe_unused]] tile<Backend> warp, std::size_t i, Compare compare,
                                                 [[maybe_unused]] const insertion_log& log) const {
    using form = key_form<Key, Compare>;
    const bool invalid = i < count && !is_valid_key(form::user_key(keys[i]));
    if constexpr (std::is_floating_point_v<typename form::key_type>) tally(warp, invalid, &log.lost->invalid);
    return i < count && !invalid && (form::is_multi || !superseded(i, compare));
  }
};

/// Which items each warp takes. If the batch's keys may be `in_order`, warps that run at once take them from places far
/// apart, so that they do not all want the same few nodes. Warps that start one after another are far apart too: into
/// one gap they would otherwise insert as a queue, and this way each divides those still to come.
template <class Backend>
class work_order {
 public:
  /// Each warp takes `share` consecutive items.
  work_order(std::size_t count, bool in_order, int share = Backend::warp_size)
      : rows_(in_order && Backend::warp_size > 1 ? 8192 : 1),
        columns_(ceil_div(ceil_div(count, share), rows_)),
        share_(share) {
    if (columns_ != 0) rows_ = ceil_div(ceil_div(count, share), columns_);
    stride_ = static_cast<std::uint32_t>(static_cast<double>(rows_) / std::numbers::phi);
    while (std::gcd(stride_, rows_) != 1) ++stride_;
  }

  [[nodiscard]] std::size_t warps() const { return rows_ * columns_; }

  [[nodiscard]] SLABKIT_INLINE int share() const { return share_; }

  [[nodiscard]] SLABKIT_INLINE std::size_t first(std::size_t warp) const {
    const auto row = [&] { return static_cast<std::uint32_t>(warp % rows_) * stride_ % rows_; };
    const std::size_t run = rows_ == 1 ? warp : (row() * columns_) + (warp / rows_);
    return run * share_;
  }

  [[nodiscard]] SLABKIT_INLINE std::size_t item(std::size_t warp) const { return first(warp) + Backend::lane(); }

 private:
  std::uint32_t rows_;
  std::uint32_t stride_;
  std::size_t columns_;
  int share_;
};

template <class Core, bool Assign>
struct insert_kernel {
  using backend_type = typename Core::backend_type;
  using form = key_form<typename Core::key_type, typename Core::key_compare>;

  operations<Core> ops;
  batch_view<typename Core::key_type, typename Core::mapped_type> batch;
  work_order<backend_type> order;
  insertion_log log;
  const std::uint64_t* appended;  ///< If it is not null and holds a count, the core has already taken the batch.

  SLABKIT_INLINE void operator()(tile<backend_type> warp, std::size_t index) const {
    status result = status::present;
    if (!log.is_appended(warp, index, appended)) {
      const bool invited = !log.retrying || ((log.refused[index] >> warp.lane()) & 1) != 0;
      result = insert(warp, order.item(index), invited);
      if (log.done != nullptr) tally(warp, result == status::inserted, log.done);
      tally(warp, result == status::out_of_memory, &log.lost->refused);
      if constexpr (form::is_multi) {
        if (result == status::out_of_memory && log.missed.flags != nullptr)
          log.missed.of(batch.keys[order.item(index)]) = true;
      }
    }
    if (log.refused == nullptr) return;
    const lane_mask refused = warp.ballot(result == status::out_of_memory);
    if (warp.leads()) log.refused[index] = refused;
  }

  [[nodiscard]] SLABKIT_INLINE status insert(tile<backend_type> warp, std::size_t i, bool invited) const {
    const bool wanted = batch.is_to_insert(warp, i, ops.order, log) && invited;
    const tile<backend_type> lanes = warp.partition(wanted);
    if (!wanted) return status::present;
    if constexpr (Assign)
      return ops.insert_or_assign(lanes, batch.keys[i], batch.value(i));
    else
      return ops.insert(lanes, batch.keys[i], batch.value(i)).status;
  }
};

template <class Backend>
SLABKIT_INLINE void add_to(std::uint64_t* total, tile<Backend> lanes, std::size_t amount) {
  if (total == nullptr) return;
  constexpr std::size_t summable = 1U << 26;  // Thirty-two amounts below this fit one 32-bit sum.
  const std::uint32_t sum = lanes.sum(static_cast<std::uint32_t>(amount % summable));
  const std::size_t share = (amount - (amount % summable)) + (lanes.leads() ? sum : 0);
  if (share != 0) Backend::fetch_add(total, share, relaxed{});
}

/// Erases by key, or from a multimap one pair for each key and value.
template <class Core>
struct erase_kernel {
  using backend_type = typename Core::backend_type;
  using form = key_form<typename Core::key_type, typename Core::key_compare>;

  operations<Core> ops;
  batch_view<typename form::key_type, typename Core::mapped_type> batch;
  work_order<backend_type> order;
  std::uint64_t* done;

  SLABKIT_INLINE void operator()(tile<backend_type> warp, std::size_t index) const {
    const std::size_t i = order.item(index);
    const bool wanted = batch.is_to_erase(i, form::user_order(ops.order));
    const std::size_t own = wanted ? i : 0;
    if constexpr (form::is_multi) {
      auto span = intervals<typename Core::key_type, typename Core::key_compare>{ops.order}.equal(batch.keys[own]);
      span.valid = wanted;
      add_to(done, warp, erase_value(ops, warp, span, batch.value(own)) ? 1 : 0);
    } else {
      const tile<backend_type> lanes = warp.partition(wanted);
      if (!wanted) return;
      const bool erased = ops.erase(lanes, batch.keys[own]).has_value();
      if (done != nullptr) tally(lanes, erased, done);
    }
  }
};

/// Where one warp's share of a range begins or ends.
template <class Key>
struct cut {
  cell<Key> key;
  bool exists;  ///< If not, the share reaches to the range's own end.
};

template <class Core>
struct cut_kernel {
  operations<Core> ops;
  cut<typename Core::key_type>* cuts;
  std::size_t parts;

  SLABKIT_HD void operator()(std::size_t part) const {
    cuts[part] = {};
    if constexpr (has_sample<Core>) {
      if (part == 0 || part == parts) return;
      const auto key = ops.read(tile<typename Core::backend_type>::active(),
                                [&](const auto& ask) { return ask.source().core.sample(part, parts); });
      if (key) cuts[part] = {cell<typename Core::key_type>::of(*key), true};
    }
  }
};

/// Each warp erases what lies both in `span` and between two cuts. Whatever the cuts are, the shares cover the span.
template <class Core, class Span>
struct erase_range_kernel {
  using key_type = typename Core::key_type;
  using key_compare = typename Core::key_compare;

  operations<Core> ops;
  Span span;
  const cut<key_type>* cuts;
  std::uint64_t* done;

  SLABKIT_HD void operator()(tile<typename Core::backend_type> warp, std::size_t part) const {
    using from_type = moving_position<decltype(span.from), key_type, key_compare>;
    using until_type = moving_position<decltype(span.until), key_type, key_compare>;
    interval<from_type, until_type> share{{span.from, ops.order}, {span.until, ops.order}, span.valid && warp.leads()};
    const cut<key_type> begin = cuts[part];
    const cut<key_type> end = cuts[part + 1];
    if (part != 0 && !begin.exists) return;  // An earlier share has no end.
    if (begin.exists && !span.from(begin.key.value())) share.from.move_before(begin.key.value());
    if (end.exists && span.until(end.key.value())) share.until.move_before(end.key.value());
    add_to(done, warp, erase_span(ops, warp, share));
  }
};

}  // namespace slabkit::detail
