// Puts any map behind `any_map`. This is all that a registration instantiates.
#pragma once

#include <cstddef>
#include <memory>
#include <stdexcept>

#include <cuda/std/chrono>

#include <slabkit/experiments/maps/any_map.cuh>
#include <slabkit/structures/core/missing_calls.cuh>

namespace slabkit::experiments {

/// Sets the bit that tells an updated value from an inserted one.
template <class Value>
struct mark_updated {
  Value offered;
  bool from_old;
  SLABKIT_INLINE Value operator()(const Value& old) const { return (from_old ? old : offered) | 1; }
};

template <class Map>
struct map_abilities {
  using Key = typename Map::key_type;
  using Value = typename Map::mapped_type;

  struct ignore_pair {
    SLABKIT_HD void operator()(const Key& /*key*/, const Value& /*value*/) const {}
  };

  static constexpr bool is_ordered = requires { requires Map::is_ordered; };
  static constexpr bool is_multi = requires { requires Map::is_multi; };
  static constexpr bool is_set = requires { requires Map::is_set; };
  static constexpr bool has_ref = requires(Map map) { map.ref(); };
  static constexpr bool assigns = !is_multi && requires(Map map, const Key* keys, const Value* values) {
    map.insert_or_assign(keys, keys, values);
  };
  static constexpr bool updates =
      !is_multi && requires(Map map, Key key) { map.ref().update(key, mark_updated<Value>{}); };
  static constexpr bool scans =
      is_ordered && requires(Map map, Key key) { map.ref().for_each(key, key, ignore_pair{}); };

  static constexpr operation_set basic = set_of(operation::find, operation::insert, operation::erase);
  static constexpr operation_set extra =
      (updates ? set_of(operation::assign, operation::modify) : 0) | (scans ? set_of(operation::scan) : 0);

  static constexpr map_traits traits(std::size_t largest) {
    return {.has_ref = has_ref,
            .is_ordered = is_ordered,
            .is_multi = is_multi,
            .is_set = is_set,
            .bulk_operations = basic | (assigns ? set_of(operation::assign) : 0),
            .ref_operations = has_ref ? basic | extra : 0,
            .key_bits = key_bits<Key>,
            .largest = largest};
  }
};

/// One ref call a thread. Only the operations in `Kinds` are compiled in, so that the others cost no registers.
template <class Backend, class Ref, class Key, operation_set Kinds, bool Applies>
struct ref_body {
  using Value = value_for<Key>;

  Ref ref;
  operations<Key> batch;

  SLABKIT_INLINE void operator()(std::size_t i) const {
    constexpr std::size_t threads_per_stamp = 1024;
    const bool is_timed = batch.clock != nullptr;
    if (is_timed && i == 0) Backend::store(&batch.clock->start, now(), relaxed{});
    const Value result = [&] {
      if constexpr (Applies)
        return apply(i, batch.keys[i]);
      else
        return call(i, batch.keys[i]);
    }();
    if (batch.results != nullptr) batch.results[i] = result;
    if (is_timed && (batch.count - 1 - i) % threads_per_stamp == 0) {
      Backend::fetch_max(&batch.clock->end, now(), relaxed{});
    }
  }

 private:
  struct count_pair {
    Value* count;
    SLABKIT_INLINE void operator()(const Key& /*key*/, const Value& /*value*/) const { ++*count; }
  };

  template <operation Kind>
  static constexpr bool has = (Kinds & set_of(Kind)) != 0;

  SLABKIT_INLINE static u64 now() {
    return cuda::std::chrono::nanoseconds(cuda::std::chrono::system_clock::now().time_since_epoch()).count();
  }

  template <operation Kind>
  [[nodiscard]] SLABKIT_INLINE bool is(std::size_t i) const {
    return Kinds == set_of(Kind) || batch.kinds[i] == Kind;
  }

  [[nodiscard]] SLABKIT_INLINE Value apply(std::size_t i, const Key& key) const {
    const action what = is<operation::find>(i)     ? action::find
                        : is<operation::insert>(i) ? action::insert
                                                   : action::erase;
    const auto [outcome, stored] = ref.apply(what, key, batch.values[i]);
    if (what != action::find) return outcome == (what == action::insert ? status::inserted : status::present) ? 1 : 0;
    batch.found[i] = outcome == status::present;
    return outcome == status::present ? stored : 0;
  }

  [[nodiscard]] SLABKIT_INLINE Value call(std::size_t i, const Key& key) const {
    Ref map = ref;
    if constexpr (has<operation::find>) {
      if (is<operation::find>(i)) {
        const auto value = map.find(key);
        batch.found[i] = value.has_value();
        return value.value_or(0);
      }
    }
    if constexpr (has<operation::insert>) {
      if (is<operation::insert>(i)) {
        const auto outcome = map.insert(key, batch.values[i]);
        return outcome == decltype(outcome)::inserted ? 1 : 0;
      }
    }
    if constexpr (has<operation::erase>) {
      if (is<operation::erase>(i)) return static_cast<Value>(map.erase(key));
    }
    if constexpr (has<operation::assign>) {
      if (const bool from_old = is<operation::modify>(i); from_old || is<operation::assign>(i)) {
        const auto outcome = map.update(key, mark_updated<Value>{batch.values[i], from_old});
        return outcome == decltype(outcome)::assigned ? 1 : 0;
      }
    }
    Value read = 0;
    if constexpr (has<operation::scan>) map.for_each(key, batch.highs[i], count_pair{&read});
    return read;
  }
};

/// One `for_each` a thread, with the results that the bulk `range` gives.
template <class Ref, class Key>
struct ref_range_body {
  Ref ref;
  operations<Key> queries;
  range_slots<Key> out;

  SLABKIT_INLINE void operator()(std::size_t i) const {
    u64 count = 0;
    ref.for_each(queries.keys[i], queries.highs[i], [&](const Key& key, const value_for<Key>& value) {
      if (count < out.limit) {
        out.keys[(i * out.limit) + count] = key;
        out.values[(i * out.limit) + count] = value;
      }
      return count++ < out.limit;
    });
    out.counts[i] = count;
  }
};

/// A structure that has no `_async` twins is timed by its plain calls.
template <class Map>
class adapter final : public any_map<typename Map::key_type, typename Map::backend_type> {
  using Key = typename Map::key_type;
  using Value = typename Map::mapped_type;
  using Backend = typename Map::backend_type;
  using can = map_abilities<Map>;

 public:
  [[nodiscard]] map_traits traits() const override { return can::traits(0); }
  [[nodiscard]] std::size_t size() override { return map_.size(); }
  [[nodiscard]] std::size_t memory_usage() override { return map_.memory_usage(); }
  void wait(stream_ref<Backend> stream) override { map_.wait(stream); }
  void validate() override { map_.validate(); }

  void reset(std::size_t pairs) override {
    map_.clear();
    map_.reserve(pairs);
    Backend::wait();
  }

  void copy_to(Key* keys, Value* values, stream_ref<Backend> stream) override {
    if constexpr (can::is_ordered) return static_cast<void>(map_.copy_to(keys, values, stream));
    lacks_call();
  }

  void apply(operation_set kinds, const operations<Key>& batch, call_style calls, stream_ref<Backend> stream) override {
    if (calls == call_style::ref) return by_ref(kinds, batch, stream);
    const Key* last = batch.keys + batch.count;
    if constexpr (has_twins) {
      if (calls == call_style::bulk) return enqueue(kinds, batch, last, stream);
    }
    if (kinds == set_of(operation::find)) return map_.find(batch.keys, last, batch.results, batch.found, stream);
    if (kinds == set_of(operation::insert)) return discard(map_.insert(batch.keys, last, batch.values, stream));
    if (kinds == set_of(operation::erase)) return discard(map_.erase(batch.keys, last, stream));
    if constexpr (can::assigns) {
      if (kinds == set_of(operation::assign)) {
        return discard(map_.insert_or_assign(batch.keys, last, batch.values, stream));
      }
    }
    lacks_call();
  }

  void range(const operations<Key>& queries, const range_slots<Key>& out, call_style calls,
             stream_ref<Backend> stream) override {
    if (calls == call_style::ref) {
      if constexpr (can::scans) {
        return Backend::launch(queries.count, ref_range_body<decltype(map_.ref()), Key>{map_.ref(), queries, out},
                               stream);
      }
    } else if constexpr (can::is_ordered) {
      const Key* last = queries.keys + queries.count;
      if constexpr (has_twins) {
        if (calls == call_style::bulk) {
          return map_.range_async(queries.keys, last, queries.highs, out.limit, out.keys, out.values, out.counts,
                                  stream);
        }
      }
      return map_.range(queries.keys, last, queries.highs, out.limit, out.keys, out.values, out.counts, stream);
    }
    lacks_call();
  }

  void count(const operations<Key>& queries, u64* counts, stream_ref<Backend> stream) override {
    if constexpr (can::is_multi) return map_.count(queries.keys, queries.keys + queries.count, counts, stream);
    lacks_call();
  }

  value_groups<Value, Backend> equal_range(const operations<Key>& queries, stream_ref<Backend> stream) override {
    if constexpr (can::is_multi) return map_.equal_range(queries.keys, queries.keys + queries.count, stream);
    lacks_call();
  }

 private:
  static constexpr bool has_twins = requires(Map map, const Key* keys) { map.erase_async(keys, keys); };

  [[noreturn]] static void lacks_call() { throw std::logic_error("the structure lacks a call that was asked of it"); }
  static void discard(std::size_t /*count*/) {}

  void enqueue(operation_set kinds, const operations<Key>& batch, const Key* last, stream_ref<Backend> stream) {
    if (kinds == set_of(operation::find)) return map_.find_async(batch.keys, last, batch.results, batch.found, stream);
    if (kinds == set_of(operation::insert)) return map_.insert_async(batch.keys, last, batch.values, stream);
    if (kinds == set_of(operation::erase)) return map_.erase_async(batch.keys, last, stream);
    if constexpr (can::assigns) {
      if (kinds == set_of(operation::assign))
        return map_.insert_or_assign_async(batch.keys, last, batch.values, stream);
    }
    lacks_call();
  }

  void by_ref(operation_set kinds, const operations<Key>& batch, stream_ref<Backend> stream) {
    if constexpr (can::has_ref) {
      if (kinds == set_of(operation::find)) return launch<set_of(operation::find)>(batch, stream);
      if (kinds == set_of(operation::insert)) return launch<set_of(operation::insert)>(batch, stream);
      if (kinds == set_of(operation::erase)) return launch<set_of(operation::erase)>(batch, stream);
      if constexpr (requires { requires Map::ref_type::applies_together; }) {
        if ((kinds & ~can::basic) == 0 && !batch.branches) return launch<can::basic, true>(batch, stream);
      }
      if ((kinds & ~can::basic) == 0) return launch<can::basic>(batch, stream);
      if constexpr (can::extra != 0) {
        constexpr operation_set ycsb = set_of(operation::find, operation::insert) | can::extra;
        if ((kinds & ~ycsb) == 0) return launch<ycsb>(batch, stream);
      }
    }
    lacks_call();
  }

  template <operation_set Kinds, bool Applies = false>
  void launch(const operations<Key>& batch, stream_ref<Backend> stream) {
    using Ref = decltype(map_.ref());
    Backend::template launch<preferred_threads<Ref>>(
        batch.count, ref_body<Backend, Ref, Key, Kinds, Applies>{map_.ref(), batch}, stream);
  }

  Map map_;
};

/// Joins `Map` to every map experiment. `key` is its key type's name on the `key` axis.
template <class Map>
bool register_map(const char* structure, const char* key, std::size_t largest = 0) {
  using Key = typename Map::key_type;
  using Backend = typename Map::backend_type;
  const map_traits traits = map_abilities<Map>::traits(largest);
  registered_map entry{.structure = structure, .key = key, .on_host = Backend::on_host, .traits = traits, .run = {}};
  [[maybe_unused]] const slabkit::detail::checked_for_experiments<Map> has_its_calls{};
  if constexpr (measurable_map<Map> && !map_abilities<Map>::is_set) {
    constexpr auto make = []() -> std::unique_ptr<any_map<Key, Backend>> { return std::make_unique<adapter<Map>>(); };
    map_maker<Key, Backend>::all().push_back({.structure = structure, .traits = traits, .make = make});
    entry.run = [make](trial& running, const workload& work) { run_workload<Key, Backend>(running, work, *make()); };
  }
  registered_map::all().push_back(entry);
  return true;
}

}  // namespace slabkit::experiments
