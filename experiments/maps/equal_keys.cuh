// A multimap's calls on keys that have many values each.
#pragma once

#include <cstddef>

#include <slabkit/experiments/maps/population.cuh>

namespace slabkit::experiments {

/// Pair `id` has the key of `id % distinct`. Every sample inserts all the pairs into an empty map, in random order, and
/// times either that or one call on all the keys.
template <class Key, backend Backend>
class equal_keys_trial {
  using step = workload::equal_step;

 public:
  equal_keys_trial(trial& running, const workload& work, any_map<Key, Backend>& map)
      : trial_(running),
        work_(work),
        map_(map),
        keys_(work, running.options(), stream_),
        distinct_(ceil_div(work.batch, work.values_per_key)),
        pairs_(work.batch, stream_),
        asked_(distinct_, stream_) {}

  void run() {
    draw();
    while (trial_.next_sample()) {
      if (map_.size() == 0 || work_.step == step::insert) insert();
      if (work_.step == step::count) count();
      if (work_.step == step::equal_range) gather();
      if (work_.step == step::erase) erase();
      trial_.items(work_.batch);
    }
    map_.validate();
  }

  // These launch lambdas, which nvcc allows only in public functions.

  SLABKIT_HOLDS_LAMBDA void draw() {
    const key_space<Key> space = keys_.space();
    const answers right = expected();
    Key* keys = pairs_.keys.data();
    value_for<Key>* values = pairs_.values.data();
    Key* asked = asked_.keys.data();
    const auto write = [space, right, keys, values, asked] SLABKIT_HD(std::size_t i) {
      const u64 id = permute(i, right.pairs, ~space.seed);
      keys[i] = space(id % right.distinct);
      values[i] = value_of<Key>(id);
      if (i < right.distinct) asked[i] = space(i);
    };
    Backend::launch(work_.batch, write, stream_);
  }

  SLABKIT_HOLDS_LAMBDA void count() {
    scratch<u64, Backend> counts(distinct_, stream_);
    counts.zero(stream_);
    timed<Backend>(trial_, stream_, [&] { map_.count(asked_.all(), counts.data(), stream_); });
    const answers right = expected();
    const u64* given = counts.data();
    const auto is_wrong = [right, given] SLABKIT_HD(std::size_t i) { return given[i] != right.count(i); };
    trial::require(count_where<Backend>(distinct_, is_wrong, stream_) == 0, "each key's count");
  }

  SLABKIT_HOLDS_LAMBDA void gather() {
    value_groups<value_for<Key>, Backend> groups;
    timed<Backend>(trial_, stream_, [&] { groups = map_.equal_range(asked_.all(), stream_); });
    trial::require(groups.values.size() == work_.batch, "as many values as were inserted");
    const answers right = expected();
    const u64* offsets = groups.offsets.data();
    const auto is_missized = [right, offsets]
        SLABKIT_HD(std::size_t i) { return offsets[i + 1] - offsets[i] != right.count(i); };
    trial::require(count_where<Backend>(distinct_, is_missized, stream_) == 0,
                   "a group of the right size for each key");

    scratch<u32, Backend> times_seen(work_.batch, stream_);
    times_seen.zero(stream_);
    u32* seen = times_seen.data();
    const value_for<Key>* values = groups.values.data();
    const auto is_wrong = [right, offsets, values, seen] SLABKIT_HD(std::size_t slot) {
      const std::size_t i = slot % right.distinct;
      const u64 id = id_of(values[offsets[i] + (slot / right.distinct)]);
      return id >= right.pairs || id % right.distinct != i || Backend::exchange(seen + id, 1, relaxed{}) != 0;
    };
    trial::require(count_where<Backend>(work_.batch, is_wrong, stream_) == 0, "each value once, under its own key");
  }

  struct answers {
    u64 pairs;
    u64 distinct;
    SLABKIT_INLINE u64 count(u64 id) const { return ceil_div(pairs - id, distinct); }
  };

 private:
  [[nodiscard]] answers expected() const { return {work_.batch, distinct_}; }

  void insert() {
    map_.reset(work_.batch);
    if (work_.step == step::insert)
      time(operation::insert, pairs_);
    else
      map_.apply(set_of(operation::insert), pairs_.all(), call_style::plain, stream_);
    map_.wait(stream_);
    trial::require(map_.size() == work_.batch, "a multimap keeps every pair");
  }

  void erase() {
    time(operation::erase, asked_);
    trial::require(map_.size() == 0, "erasing a key erases all of its pairs");
  }

  void time(operation kind, const pair_arrays<Key, Backend>& items) {
    timed<Backend>(trial_, stream_, [&] { map_.apply(set_of(kind), items.all(), work_.calls, stream_); });
  }

  trial& trial_;
  const workload& work_;
  any_map<Key, Backend>& map_;
  stream_ref<Backend> stream_ = shared_stream<Backend>();
  population<Key, Backend> keys_;
  std::size_t distinct_;
  pair_arrays<Key, Backend> pairs_;
  pair_arrays<Key, Backend> asked_;
};

}  // namespace slabkit::experiments
