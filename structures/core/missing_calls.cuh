// Turns each call that a structure lacks into one compile error that names it, with no others after it.
#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>

#include <slabkit/structures/core/concepts.cuh>
#include <slabkit/structures/core/stamped.cuh>

namespace slabkit::detail {

/// Has every call, and takes the place of a core that has just been rejected. No program that uses it is ever built.
template <class Core>
struct complete_core {
  using backend_type = typename Core::backend_type;
  using key_type = typename Core::key_type;
  using mapped_type = typename Core::mapped_type;
  using key_compare = typename Core::key_compare;
  using state = int;
  using place = int;
  using entry = cuda::std::pair<key_type, mapped_type>;

  SLABKIT_HD explicit complete_core(auto... /*set_up*/) {}
  SLABKIT_HD static void set_up() {}
  static std::size_t bytes_for(std::size_t /*pairs*/) { return 0; }
  SLABKIT_HD static cuda::std::optional<mapped_type> find(const auto&... /*call*/) { return {}; }
  SLABKIT_HD static cuda::std::optional<mapped_type> erase(const auto&... /*call*/) { return {}; }
  SLABKIT_HD static insertion<mapped_type> insert(const auto&... /*call*/) { __builtin_unreachable(); }
  SLABKIT_HD static status update(const auto&... /*call*/) { return {}; }
  SLABKIT_HD static place start(const auto&... /*call*/) { return {}; }
  SLABKIT_HD static void walk(const auto&... /*call*/) {}
  SLABKIT_HD static void scan(const auto&... /*call*/) {}
  SLABKIT_HD static cuda::std::optional<entry> last_before(const auto&... /*call*/) { return {}; }
};

/// `type` is `Core`, if it is whole. One that has half of an order, or is given a multimap's keys, must be ordered.
template <class Core>
struct checked_core {
  static constexpr bool needs_order = has_scan<Core> || has_last_before<Core> ||
                                      key_form<typename Core::key_type, typename Core::key_compare>::is_multi;
  using type = std::conditional_t<needs_order ? ordered_core<Core> : point_core<Core>, Core, complete_core<Core>>;

  static_assert(has_types<Core>, "slabkit: the core lacks its state, or one of its other types");
  static_assert(!has_types<Core> || has_constructor<Core>,
                "slabkit: the core lacks its constructor (state*, pool, compare), or is not trivially copyable");
  static_assert(has_set_up<Core>, "slabkit: the core lacks the call void set_up()");
  static_assert(has_bytes_for<Core>, "slabkit: the core lacks the call static size_t bytes_for(pairs)");
  static_assert(has_find<Core>, "slabkit: the core lacks the call optional<mapped_type> find(context&, key) const");
  static_assert(has_insert<Core>,
                "slabkit: the core lacks the call insertion<mapped_type> insert(context&, key, value) const");
  static_assert(has_erase<Core>, "slabkit: the core lacks the call optional<mapped_type> erase(context&, key) const");
  static_assert(has_start<Core>, "slabkit: the core lacks the call place start(part, parts) const");
  static_assert(!has_start<Core> || has_walk<Core>,
                "slabkit: the core lacks the call void walk(from, to, visitor&) const");
  static_assert(!needs_order || has_scan<Core>,
                "slabkit: the ordered core lacks the call void scan(position, reader) const");
  static_assert(
      !needs_order || has_last_before<Core>,
      "slabkit: the ordered core lacks the call optional<pair<key_type, mapped_type>> last_before(position) const");
};

template <template <class...> class Core, class Key, class Value, std::same_as<gpu> Backend, class... Rest>
  requires(!backend<Backend>)
struct checked_core<Core<Key, Value, Backend, Rest...>> : checked_core<Core<Key, Value, cpu, Rest...>> {
  static_assert(backend<Backend>, "slabkit: the gpu backend needs nvcc; with this compiler, name slabkit::cpu");
};

template <class Map>
struct checked_owner {
  using has = calls_of<Map>;
  static_assert(has::insert, "slabkit: the owner lacks the call size_t insert(first, last, values, stream)");
  static_assert(has::erase, "slabkit: the owner lacks the call size_t erase(first, last, stream)");
  static_assert(has::find, "slabkit: the owner lacks the call void find(first, last, values_out, found_out, stream)");
  static_assert(has::size, "slabkit: the owner lacks the call size_t size(stream = {})");
};

template <class Map>
struct checked_for_experiments : checked_owner<Map> {
  using has = calls_of<Map>;
  static_assert(has::reserve, "slabkit: the owner lacks the call void reserve(pairs, stream = {})");
  static_assert(has::clear, "slabkit: the owner lacks the call void clear(stream = {})");
  static_assert(has::memory_usage, "slabkit: the owner lacks the call size_t memory_usage(stream = {})");
  static_assert(has::wait, "slabkit: the owner lacks the call void wait(stream)");
  static_assert(has::validate, "slabkit: the owner lacks the call void validate(stream = {})");
  static_assert(!has::is_ordered_map || has::copy_to,
                "slabkit: the ordered owner lacks the call void copy_to(keys_out, values_out, stream)");
  static_assert(!has::is_ordered_map || has::range,
                "slabkit: the ordered owner lacks the call "
                "void range(first, last, highs, limit, keys_out, values_out, counts_out, stream)");
};

}  // namespace slabkit::detail
