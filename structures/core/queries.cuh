// Every question about a map, answered from a source's `find`, `scan` and `last_before`.
#pragma once

#include <cstddef>
#include <type_traits>

#include <cuda/std/optional>
#include <cuda/std/utility>

#include <slabkit/structures/core/keys.cuh>
#include <slabkit/structures/core/position.cuh>
#include <slabkit/structures/core/stamped.cuh>

namespace slabkit {

/// The user's types and flags, for a structure that stores `Stored` keys in the given `Order`.
template <class Stored, class Value, class Order>
struct map_types {
  using form = key_form<Stored, Order>;
  using key_type = typename form::key_type;
  using mapped_type = Value;
  using key_compare = typename form::key_compare;
  static constexpr bool is_multi = form::is_multi;
  static constexpr bool is_set = std::is_same_v<Value, no_value>;
  /// A pair, or for a set the key.
  using value_type = std::conditional_t<is_set, key_type, cuda::std::pair<key_type, Value>>;
};

/// The stored keys from a position on, and before another.
template <class From, class Until>
struct interval {
  From from;
  Until until;
  bool valid;  ///< False if an end is NaN, which makes the interval empty.
};

/// The intervals that a user's keys stand for.
template <class Stored, class Order>
struct intervals {
  using form = key_form<Stored, Order>;
  using key_type = typename form::key_type;
  using before = just_before<Stored, Order>;
  using after = just_after<Stored, Order>;

  Order order;

  [[nodiscard]] SLABKIT_INLINE before below(const key_type& key) const { return {form::lowest(key), order}; }
  [[nodiscard]] SLABKIT_INLINE after above(const key_type& key) const { return {form::highest(key), order}; }

  [[nodiscard]] SLABKIT_INLINE interval<before, after> equal(const key_type& key) const {
    return {below(key), above(key), is_valid_key(key)};
  }
  [[nodiscard]] SLABKIT_INLINE interval<before, before> between(const key_type& low, const key_type& high) const {
    return {below(low), below(high), is_valid_key(low) && is_valid_key(high)};
  }
  [[nodiscard]] SLABKIT_INLINE interval<before, after_all> between(const key_type& low, unbounded_t /*high*/) const {
    return {below(low), {}, is_valid_key(low)};
  }
  [[nodiscard]] SLABKIT_INLINE static interval<before_all, after_all> everything() { return {{}, {}, true}; }
};

/// Gives `reader` the stored pairs of `span` in order, for as long as it returns true.
template <class Source, class Span, class Reader>
SLABKIT_INLINE void scan_interval(const Source& source, const Span& span, Reader reader) {
  if (!span.valid) return;
  source.scan(span.from, [&](const auto& key, const auto& value) { return span.until(key) && reader(key, value); });
}

/// `Source` names its stored `key_type`, `mapped_type` and `key_compare`, and is safe to read while this lives.
template <class Source>
class queries
    : public map_types<typename Source::key_type, typename Source::mapped_type, typename Source::key_compare> {
  using stored_key = typename Source::key_type;
  using types = map_types<stored_key, typename Source::mapped_type, typename Source::key_compare>;

 public:
  using form = typename types::form;
  using typename types::key_type;
  using typename types::mapped_type;
  using typename types::value_type;
  using answer = cuda::std::optional<value_type>;

  SLABKIT_INLINE queries(Source source, typename Source::key_compare order) : source_(source), spans_{order} {}

  /// In a multimap, the first of the key's values.
  [[nodiscard]] SLABKIT_INLINE cuda::std::optional<mapped_type> find(const key_type& key) const {
    cuda::std::optional<mapped_type> found;
    if constexpr (types::is_multi) {
      scan_interval(source_, spans_.equal(key), [&](const stored_key& /*key*/, const mapped_type& value) {
        found.emplace(value);
        return false;
      });
    } else if constexpr (std::is_floating_point_v<key_type>) {
      found = source_.find(is_valid_key(key) ? key : 0);  // The call is collective, so no lane may stay away.
      if (!is_valid_key(key)) found.reset();
    } else {
      return source_.find(key);
    }
    return found;
  }

  [[nodiscard]] SLABKIT_INLINE answer lower_bound(const key_type& key) const {
    return is_valid_key(key) ? first_from(spans_.below(key)) : answer{};
  }
  [[nodiscard]] SLABKIT_INLINE answer upper_bound(const key_type& key) const {
    return is_valid_key(key) ? first_from(spans_.above(key)) : answer{};
  }
  [[nodiscard]] SLABKIT_INLINE answer floor(const key_type& key) const {
    return is_valid_key(key) ? last_before(spans_.above(key)) : answer{};
  }
  [[nodiscard]] SLABKIT_INLINE answer predecessor(const key_type& key) const {
    return is_valid_key(key) ? last_before(spans_.below(key)) : answer{};
  }
  [[nodiscard]] SLABKIT_INLINE answer front() const { return first_from(before_all{}); }
  [[nodiscard]] SLABKIT_INLINE answer back() const { return last_before(after_all{}); }

  [[nodiscard]] SLABKIT_INLINE const auto& spans() const { return spans_; }
  [[nodiscard]] SLABKIT_INLINE const Source& source() const { return source_; }

  /// Gives `reader` each key and value of `span` in order, for as long as it returns true.
  template <class Span, class Reader>
  SLABKIT_INLINE void read(const Span& span, Reader reader) const {
    scan_interval(source_, span,
                  [&](const stored_key& key, const mapped_type& value) { return reader(form::user_key(key), value); });
  }

  template <class Span>
  [[nodiscard]] SLABKIT_INLINE std::size_t count(const Span& span) const {
    if constexpr (requires { source_.count(span.from, span.until); }) {
      return span.valid ? source_.count(span.from, span.until) : 0;
    } else {
      std::size_t total = 0;
      read(span, [&](const key_type& /*key*/, const mapped_type& /*value*/) { return ++total != 0; });
      return total;
    }
  }

  SLABKIT_INLINE static value_type element(const stored_key& key, [[maybe_unused]] const mapped_type& value) {
    if constexpr (types::is_set)
      return form::user_key(key);
    else
      return {form::user_key(key), value};
  }

 private:
  template <class Position>
  [[nodiscard]] SLABKIT_INLINE answer first_from(const Position& position) const {
    answer found;
    source_.scan(position, [&](const stored_key& key, const mapped_type& value) {
      found.emplace(element(key, value));
      return false;
    });
    return found;
  }

  template <class Position>
  [[nodiscard]] SLABKIT_INLINE answer last_before(const Position& position) const {
    const auto found = source_.last_before(position);
    return found ? answer(element(found->first, found->second)) : answer{};
  }

  Source source_;
  intervals<stored_key, typename Source::key_compare> spans_;
};

}  // namespace slabkit
