// Makes a `subject` of a structure. This is all that a registration compiles, and it instantiates each call once.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include <slabkit/allocators/slab_allocator.cuh>
#include <slabkit/structures/core/missing_calls.cuh>
#include <slabkit/structures/core/query_kernels.cuh>
#include <slabkit/tests/conformance/interpreter.cuh>
#include <slabkit/tests/conformance/streams.cuh>

#ifdef __CUDACC__
#include <slabkit/tests/conformance/gpu/generated.cuh>
#endif

// Enters a call in the table if the structure has it. Only a macro can both test an expression and use it.
#define SLABKIT_OFFER(what, how, ...)                                   \
  if constexpr (requires(Map& map, const typed& a) { __VA_ARGS__; }) {  \
    entry(op::what, way::how) = [](void* owner, const arguments& raw) { \
      Map& map = static_cast<holder*>(owner)->map;                      \
      const typed a(raw);                                               \
      return as_number([&] { return __VA_ARGS__; });                    \
    };                                                                  \
  }
#define SLABKIT_OFFER_UPDATE(what, name, ...)                 \
  SLABKIT_OFFER(what, plain, map.name(__VA_ARGS__, a.stream)) \
  SLABKIT_OFFER(what, async, map.name##_async(__VA_ARGS__, a.counts, a.stream))
#define SLABKIT_OFFER_QUERY(what, name, ...)                  \
  SLABKIT_OFFER(what, plain, map.name(__VA_ARGS__, a.stream)) \
  SLABKIT_OFFER(what, async, map.name##_async(__VA_ARGS__, a.stream))

namespace slabkit::conformance {

template <class Map, class Compare>
class adapter : public subject, slabkit::detail::checked_owner<Map> {
  using backend_type = typename Map::backend_type;
  using key_type = typename Map::key_type;
  using mapped_type = typename Map::mapped_type;
  using pool_type = slab_allocator<backend_type>;
  using kind = kind_of<Map>;
  static constexpr bool has_ref = requires { typename Map::ref_type; };
  static constexpr bool takes_pool = std::is_constructible_v<Map, pool_type&>;

 public:
  explicit adapter(const claims& registered) : subject{registered} {
    is_ordered = kind::is_ordered;
    is_multi = kind::is_multi;
    is_set = kind::is_set;
    has_nan = std::is_floating_point_v<key_type>;
    is_pooled = takes_pool;
    if constexpr (requires { Map::is_capturable; }) is_capturable = Map::is_capturable;
    key = describe_element<key_type, backend_type>();
    value = describe_element<mapped_type, backend_type>();
    create = make;
    destroy = [](void* owner) { delete static_cast<holder*>(owner); };
    offer_updates();
    offer_queries();
    offer_the_rest();
    if constexpr (has_ref) {
      for (std::size_t what = 0; what < by_ref.size(); ++what) by_ref[what] = interpreter<Map>::has(op(what));
      run = [](void* owner, const script& calls, void* stream) {
        run_script<Map>(static_cast<holder*>(owner)->ref, calls, stream_from<backend_type>(stream));
      };
    }
  }

 private:
  static auto ref_of([[maybe_unused]] Map& map) {
    if constexpr (has_ref)
      return map.ref();
    else
      return nullptr;
  }

  /// The ref is taken once, since it must outlast growth, `clear` and a move of its owner.
  struct holder {
    Map map;
    decltype(ref_of(std::declval<Map&>())) ref = ref_of(map);
  };

  template <class T>
  static auto values_at([[maybe_unused]] void* array) {
    if constexpr (kind::is_set)
      return discard;
    else
      return static_cast<T*>(array);
  }

  struct typed {
    explicit typed(const arguments& raw) : raw(raw) {}

    const arguments& raw;
    const key_type* first = static_cast<const key_type*>(raw.keys);
    const key_type* last = first + raw.count;
    const key_type* highs = static_cast<const key_type*>(raw.highs);
    const mapped_type* values = static_cast<const mapped_type*>(raw.values);
    key_type low = encode<key_type>(raw.single.key);
    key_type high = encode<key_type>(raw.single.high);
    std::size_t limit = raw.limit;
    key_type* keys_out = static_cast<key_type*>(raw.keys_out);
    std::conditional_t<kind::is_set, discard_t, mapped_type*> values_out = values_at<mapped_type>(raw.values_out);
    bool* found = raw.found;
    std::uint64_t* counts = raw.counts;
    stream_ref<backend_type> stream = stream_from<backend_type>(raw.stream);

    std::uint64_t give(const auto& end_element) const {
      if (end_element) *raw.end = kind::numbers_of(*end_element);
      return end_element.has_value();
    }

    void give_groups(const auto& groups) const {
      const auto offsets = groups.offsets.to_vector(stream);
      std::vector<std::byte> bytes(groups.values.size() * sizeof(mapped_type));
      backend_type::copy(bytes.data(), groups.values.data(), bytes.size(), stream);
      backend_type::wait(stream);
      for (std::size_t i = 0; i + 1 < offsets.size(); ++i) {
        std::vector<id>& group = raw.groups->emplace_back(offsets[i + 1] - offsets[i]);
        tested().value.decode(bytes.data() + (offsets[i] * sizeof(mapped_type)), group.data(), group.size());
      }
    }
  };

  static std::uint64_t as_number(auto make_call) {
    if constexpr (std::is_void_v<decltype(make_call())>) {
      make_call();
      return 0;
    } else {
      return make_call();
    }
  }

  static void* make([[maybe_unused]] void* pool, [[maybe_unused]] std::uint64_t* torn_keys) {
    const auto with = [&](auto... compare) {
      if constexpr (takes_pool) {
        if (pool != nullptr) return new holder{Map(*static_cast<pool_type*>(pool), compare...)};
      }
      return new holder{Map(compare...)};
    };
    if constexpr (std::is_empty_v<Compare>)
      return with();
    else
      return with(Compare{torn_keys});
  }

  static void move_away_and_back(Map& map) {
    Map elsewhere(std::move(map));
    map = std::move(elsewhere);
  }

  subject::entry& entry(op what, way how) { return bulk.at(static_cast<int>(how)).at(static_cast<int>(what)); }

  void offer_updates() {
    if constexpr (kind::is_set) {
      SLABKIT_OFFER_UPDATE(insert, insert, a.first, a.last)
    } else {
      SLABKIT_OFFER_UPDATE(insert, insert, a.first, a.last, a.values)
      SLABKIT_OFFER_UPDATE(insert_or_assign, insert_or_assign, a.first, a.last, a.values)
      SLABKIT_OFFER_UPDATE(erase_pair, erase_pairs, a.first, a.last, a.values)
    }
    SLABKIT_OFFER_UPDATE(erase, erase, a.first, a.last)
    SLABKIT_OFFER_UPDATE(erase_range, erase_range, a.low, a.high)
    SLABKIT_OFFER_UPDATE(erase_from, erase_range, a.low, unbounded)
  }

  void offer_queries() {
    SLABKIT_OFFER_QUERY(find, find, a.first, a.last, a.values_out, a.found)
    SLABKIT_OFFER_QUERY(contains, contains, a.first, a.last, a.found)
    SLABKIT_OFFER_QUERY(count, count, a.first, a.last, a.counts)
    SLABKIT_OFFER_QUERY(lower_bound, lower_bound, a.first, a.last, a.keys_out, a.values_out, a.found)
    SLABKIT_OFFER_QUERY(upper_bound, upper_bound, a.first, a.last, a.keys_out, a.values_out, a.found)
    SLABKIT_OFFER_QUERY(floor, floor, a.first, a.last, a.keys_out, a.values_out, a.found)
    SLABKIT_OFFER_QUERY(predecessor, predecessor, a.first, a.last, a.keys_out, a.values_out, a.found)
    SLABKIT_OFFER_QUERY(count_range, count_range, a.first, a.last, a.highs, a.counts)
    SLABKIT_OFFER_QUERY(count_from, count_range, a.first, a.last, unbounded, a.counts)
    SLABKIT_OFFER_QUERY(range, range, a.first, a.last, a.highs, a.limit, a.keys_out, a.values_out, a.counts)
    SLABKIT_OFFER_QUERY(copy_to, copy_to, a.keys_out, a.values_out)
    SLABKIT_OFFER(front, plain, a.give(map.front(a.stream)))
    SLABKIT_OFFER(back, plain, a.give(map.back(a.stream)))
    SLABKIT_OFFER(equal_range, plain, a.give_groups(map.equal_range(a.first, a.last, a.stream)))
  }

  void offer_the_rest() {
    SLABKIT_OFFER(size, plain, map.size(a.stream))
    SLABKIT_OFFER(memory_usage, plain, map.memory_usage(a.stream))
    SLABKIT_OFFER(reserve, plain, map.reserve(a.limit, a.stream))
    SLABKIT_OFFER(clear, plain, map.clear(a.stream))
    SLABKIT_OFFER(wait, plain, map.wait(a.stream))
    SLABKIT_OFFER(validate, plain, map.validate(a.stream))
    SLABKIT_OFFER(move, plain, move_away_and_back(map))
#ifdef __CUDACC__
    SLABKIT_OFFER(insert_generated, plain, insert_generated(map, a.limit))
    SLABKIT_OFFER(count_generated, plain, count_generated(map, a.limit, a.counts))
#endif
  }
};

}  // namespace slabkit::conformance

#undef SLABKIT_OFFER
#undef SLABKIT_OFFER_UPDATE
#undef SLABKIT_OFFER_QUERY
