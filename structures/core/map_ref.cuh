// The calls that a thread makes on a map, a set or a multimap.
#pragma once

#include <cstddef>
#include <cstdint>

#include <cuda/std/optional>

#include <slabkit/structures/core/operations.cuh>
#include <slabkit/structures/core/removal.cuh>

namespace slabkit {

/// Trivially copyable, and valid for as long as its owner. Any subset of a warp's lanes may call, from any branch;
/// lanes that call together share the work. A function passed in must not wait for other lanes.
template <point_core Core>
class map_ref : public map_types<typename Core::key_type, typename Core::mapped_type, typename Core::key_compare> {
  using stored_key = typename Core::key_type;
  using types = map_types<stored_key, typename Core::mapped_type, typename Core::key_compare>;

 public:
  using backend_type = typename Core::backend_type;
  using typename types::key_type;
  using typename types::mapped_type;
  using typename types::value_type;
  using types::is_multi;
  using types::is_set;
  static constexpr bool is_ordered = ordered_core<Core>;
  /// If not zero, a kernel of updates is faster with launch bounds that fit this many threads on a processor.
  static constexpr int threads_per_processor = preferred_threads<Core>;
  /// Whether `apply` is faster than a branch for each action.
  static constexpr bool applies_together = has_apply<Core> && !is_multi && !is_set;

  SLABKIT_HD explicit map_ref(detail::operations<Core> ops) : ops_(ops) {}

  /// `inserted`, `present`, `invalid_key` or `out_of_memory`. A multimap never gives `present`.
  [[nodiscard]] SLABKIT_INLINE status insert(const key_type& key, const mapped_type& value) const {
    return change(key, [&](lanes_type lanes) { return ops_.insert(lanes, stamp(lanes, key), value).status; });
  }

  [[nodiscard]] SLABKIT_INLINE status insert(const key_type& key) const
    requires(is_set)
  {
    return insert(key, {});
  }

  /// As `insert`, with the value that the key then has.
  [[nodiscard]] SLABKIT_INLINE insertion<mapped_type> find_or_insert(const key_type& key,
                                                                     const mapped_type& value) const
    requires(!is_multi && !is_set)
  {
    return change_giving(key, value, [&](lanes_type lanes) { return ops_.insert(lanes, key, value); });
  }

  /// `find`, `find_or_insert` or `erase`, for lanes that differ in which they want. A key that was there is `present`,
  /// with the value that it had. A find or an erase of any other is `absent`.
  [[nodiscard]] SLABKIT_INLINE insertion<mapped_type> apply(action what, const key_type& key,
                                                            const mapped_type& value) const
    requires(!is_multi && !is_set)
  {
    if (!is_valid_key(key) && what != action::insert) return {status::absent, value};
    return change_giving(key, value, [&](lanes_type lanes) { return ops_.apply(lanes, what, key, value); });
  }

  /// `inserted`, `assigned`, `invalid_key` or `out_of_memory`.
  [[nodiscard]] SLABKIT_INLINE status insert_or_assign(const key_type& key, const mapped_type& value) const
    requires(has_update<Core> && !is_multi && !is_set)
  {
    return change(key, [&](lanes_type lanes) { return ops_.insert_or_assign(lanes, key, value); });
  }

  /// Atomically replaces the key's value `v` by `function(v)`, which is pure and may run more than once.
  /// `assigned`, `absent`, `invalid_key` or `out_of_memory`.
  template <class Function>
  [[nodiscard]] SLABKIT_INLINE status update(const key_type& key, Function function) const
    requires(has_update<Core> && !is_multi && !is_set)
  {
    return change(key, [&](lanes_type lanes) { return ops_.update(lanes, key, function); });
  }

  SLABKIT_INLINE bool erase(const key_type& key) const
    requires(!is_multi)
  {
    const lanes_type lanes = with_valid_keys(callers(), key);
    return is_valid_key(key) && ops_.erase(lanes, key).has_value();
  }

  /// Erases all of the key's pairs, and counts them.
  SLABKIT_INLINE std::size_t erase(const key_type& key) const
    requires(is_multi)
  {
    return detail::erase_span(ops_, callers(), spans().equal(key));
  }

  /// Erases the first pair that has this key and this value.
  SLABKIT_INLINE bool erase(const key_type& key, const mapped_type& value) const
    requires(is_multi)
  {
    return detail::erase_value(ops_, callers(), spans().equal(key), value);
  }

  /// In a multimap, the first of the key's values.
  [[nodiscard]] SLABKIT_INLINE cuda::std::optional<mapped_type> find(const key_type& key) const {
    return ops_.read(callers(), [&](const auto& ask) { return ask.find(key); });
  }

  [[nodiscard]] SLABKIT_INLINE bool contains(const key_type& key) const { return find(key).has_value(); }

  [[nodiscard]] SLABKIT_INLINE std::size_t count(const key_type& key) const {
    if constexpr (is_multi)
      return ops_.read(callers(), [&](const auto& ask) { return ask.count(spans().equal(key)); });
    else
      return contains(key) ? 1 : 0;
  }

  /// Calls `function(value)` for each of the key's values, in the order in which they were inserted.
  template <class Function>
  SLABKIT_INLINE void for_each_equal(const key_type& key, Function function) const
    requires(is_multi)
  {
    visit(spans().equal(key), [&](const key_type& /*key*/, const mapped_type& value) { function(value); });
  }

  // The rest need an ordered structure. A range is [low, high), and `high` may be `slabkit::unbounded`.

  using answer = cuda::std::optional<value_type>;

  /// The first element that is not below `key`.
  [[nodiscard]] SLABKIT_INLINE answer lower_bound(const key_type& key) const
    requires(is_ordered)
  {
    return ops_.read(callers(), [&](const auto& ask) { return ask.lower_bound(key); });
  }

  /// The first element above `key`.
  [[nodiscard]] SLABKIT_INLINE answer upper_bound(const key_type& key) const
    requires(is_ordered)
  {
    return ops_.read(callers(), [&](const auto& ask) { return ask.upper_bound(key); });
  }

  /// The last element that is not above `key`.
  [[nodiscard]] SLABKIT_INLINE answer floor(const key_type& key) const
    requires(is_ordered)
  {
    return ops_.read(callers(), [&](const auto& ask) { return ask.floor(key); });
  }

  /// The last element below `key`.
  [[nodiscard]] SLABKIT_INLINE answer predecessor(const key_type& key) const
    requires(is_ordered)
  {
    return ops_.read(callers(), [&](const auto& ask) { return ask.predecessor(key); });
  }

  [[nodiscard]] SLABKIT_INLINE answer front() const
    requires(is_ordered)
  {
    return ops_.read(callers(), [](const auto& ask) { return ask.front(); });
  }

  [[nodiscard]] SLABKIT_INLINE answer back() const
    requires(is_ordered)
  {
    return ops_.read(callers(), [](const auto& ask) { return ask.back(); });
  }

  template <class High>
  [[nodiscard]] SLABKIT_INLINE std::size_t count_range(const key_type& low, const High& high) const
    requires(is_ordered)
  {
    return ops_.read(callers(), [&](const auto& ask) { return ask.count(spans().between(low, high)); });
  }

  /// Calls `function(key, value)`, or for a set `function(key)`, in order. If it returns a `bool`, false ends the scan.
  template <class High, class Function>
  SLABKIT_INLINE void for_each(const key_type& low, const High& high, Function function) const
    requires(is_ordered)
  {
    visit(spans().between(low, high), [&](const key_type& key, [[maybe_unused]] const mapped_type& value) {
      if constexpr (is_set)
        return function(key);
      else
        return function(key, value);
    });
  }

  template <class High>
  SLABKIT_INLINE std::size_t erase_range(const key_type& low, const High& high) const
    requires(is_ordered)
  {
    return detail::erase_span(ops_, callers(), spans().between(low, high));
  }

  /// Erases and returns the first element.
  [[nodiscard]] SLABKIT_INLINE answer pop_min() const
    requires(is_ordered)
  {
    return detail::pop_front(ops_, callers());
  }

 private:
  using lanes_type = tile<backend_type>;

  [[nodiscard]] SLABKIT_INLINE lanes_type callers() const { return callers_of<backend_type>(ops_.books); }
  [[nodiscard]] SLABKIT_INLINE intervals<stored_key, typename Core::key_compare> spans() const { return {ops_.order}; }

  SLABKIT_INLINE static lanes_type with_valid_keys(lanes_type lanes, [[maybe_unused]] const key_type& key) {
    if constexpr (std::is_floating_point_v<key_type>)
      return lanes.partition(is_valid_key(key));
    else
      return lanes;
  }

  [[nodiscard]] SLABKIT_INLINE stored_key stamp([[maybe_unused]] lanes_type lanes, const key_type& key) const {
    if constexpr (is_multi) {
      lanes.sync();  // The leader's stamps then follow those of every lane's earlier calls.
      const std::uint64_t first = lanes.broadcast(lanes.leads() ? ops_.take_stamps(lanes.size()) : 0);
      return stored_key::of(key, first + lanes.rank());
    } else {
      return key;
    }
  }

  /// Runs an update for the lanes with valid keys, and records what is lost for the owner's `wait`.
  template <class Update>
  [[nodiscard]] SLABKIT_INLINE status change(const key_type& key, Update update) const {
    const lanes_type lanes = with_valid_keys(callers(), key);
    if (!is_valid_key(key)) {
      tally(lanes, true, &ops_.books->lost.invalid);
      return status::invalid_key;
    }
    const status result = update(lanes);
    tally(lanes, result == status::out_of_memory, &ops_.books->lost.refused);
    return result;
  }

  template <class Update>
  [[nodiscard]] SLABKIT_INLINE insertion<mapped_type> change_giving(const key_type& key, mapped_type stored,
                                                                    Update update) const {
    const status outcome = change(key, [&](lanes_type lanes) {
      const insertion<mapped_type> result = update(lanes);
      stored = result.stored;
      return result.status;
    });
    return {outcome, stored};
  }

  template <class Span, class Function>
  SLABKIT_INLINE void visit(const Span& span, Function function) const {
    ops_.read(callers(), [&](const auto& ask) {
      ask.read(span, [&](const key_type& key, const mapped_type& value) {
        if constexpr (std::is_same_v<decltype(function(key, value)), bool>) {
          return function(key, value);
        } else {
          function(key, value);
          return true;
        }
      });
    });
  }

  detail::operations<Core> ops_;
};

}  // namespace slabkit
