// What a batch-only structure writes: an owner with the bulk calls of docs/api.md, each with a stream last.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>

#include <slabkit/kernels/backend.cuh>

namespace slabkit {

/// Which calls an owner has. It must name its `key_type`, `mapped_type` and `backend_type`.
template <class Map, class Key = typename Map::key_type, class Value = typename Map::mapped_type,
          class Stream = stream_ref<typename Map::backend_type>>
struct calls_of {
  static constexpr bool is_set = requires { requires Map::is_set; };

  static constexpr bool insert = !is_set ? requires(Map map, const Key* keys, const Value* values, Stream stream) {
    { map.insert(keys, keys, values, stream) } -> std::same_as<std::size_t>;
  } : requires(Map map, const Key* keys, Stream stream) {
    { map.insert(keys, keys, stream) } -> std::same_as<std::size_t>;
  };
  static constexpr bool erase = requires(Map map, const Key* keys, Stream stream) {
    { map.erase(keys, keys, stream) } -> std::same_as<std::size_t>;
  };
  static constexpr bool find = requires(Map map, const Key* keys, Value* values, bool* found, Stream stream) {
    map.find(keys, keys, values, found, stream);
  };
  static constexpr bool size = requires(Map map) {
    { map.size() } -> std::same_as<std::size_t>;
  };

  static constexpr bool reserve = requires(Map map) { map.reserve(std::size_t{}); };
  static constexpr bool clear = requires(Map map) { map.clear(); };
  static constexpr bool memory_usage = requires(Map map) { std::size_t{map.memory_usage()}; };
  static constexpr bool wait = requires(Map map, Stream stream) { map.wait(stream); };
  static constexpr bool validate = requires(Map map) { map.validate(); };

  /// The experiments read an ordered map with the next two. They do not measure sets.
  static constexpr bool is_ordered_map = !is_set && requires { requires Map::is_ordered; };
  static constexpr bool copy_to =
      requires(Map map, Key* keys, Value* values, Stream stream) { map.copy_to(keys, values, stream); };
  static constexpr bool range = requires(Map map, Key* keys, Value* values, std::uint64_t* counts, Stream stream) {
    map.range(keys, keys, keys, std::size_t{}, keys, values, counts, stream);
  };
};

/// Gets the conformance suite, which tests any other calls that it finds.
template <class Map>
concept bulk_map = calls_of<Map>::insert && calls_of<Map>::erase && calls_of<Map>::find && calls_of<Map>::size;

/// Also gets the experiments.
template <class Map>
concept measurable_map = bulk_map<Map> && calls_of<Map>::reserve && calls_of<Map>::clear &&
                         calls_of<Map>::memory_usage && calls_of<Map>::wait && calls_of<Map>::validate &&
                         (!calls_of<Map>::is_ordered_map || (calls_of<Map>::copy_to && calls_of<Map>::range));

}  // namespace slabkit
