// A workload's keys, and the state that each sample starts from.
#pragma once

#include <algorithm>
#include <cstddef>
#include <type_traits>
#include <variant>

#include <slabkit/experiments/harness/timing.cuh>
#include <slabkit/experiments/keys/key_file.hpp>
#include <slabkit/experiments/maps/any_map.cuh>

namespace slabkit::experiments {

/// A value is twice its key's id, plus one once it has been updated. So any result can be checked alone.
template <class Key>
SLABKIT_INLINE value_for<Key> value_of(u64 id) {
  return static_cast<value_for<Key>>(2 * id);
}
SLABKIT_INLINE u64 id_of(u64 value) { return value / 2; }

template <class Key, backend Backend>
struct pair_arrays {
  scratch<Key, Backend> keys;
  scratch<value_for<Key>, Backend> values;

  pair_arrays() = default;
  pair_arrays(std::size_t count, stream_ref<Backend> stream) : keys(count, stream), values(count, stream) {}

  [[nodiscard]] operations<Key> all() const {
    return {.count = keys.size(), .keys = keys.data(), .values = values.data()};
  }
};

/// What a map says now about some keys.
template <class Key, backend Backend>
struct lookups {
  scratch<value_for<Key>, Backend> values;
  scratch<bool, Backend> found;
  operations<Key> finds;

  lookups(any_map<Key, Backend>& map, const operations<Key>& asked, stream_ref<Backend> stream)
      : values(asked.count, stream), found(asked.count, stream), finds(asked) {
    finds.results = values.data();
    finds.found = found.data();
    if (asked.count != 0) map.apply(set_of(operation::find), finds, call_style::plain, stream);
  }
};

template <class Key, backend Backend>
class population {
 public:
  population(const workload& work, const settings& options, stream_ref<Backend> stream)
      : work_(work), stream_(stream), space_{.order = work.order, .size = work.ids(), .seed = options.seed} {
    if (options.keys) std::visit([this](const auto& keys) { this->adopt(keys); }, options.keys->keys);
    residents_ = shuffled(0, work.resident);
    if (work.turnovers != 0) visitors_ = shuffled(work.resident + work.fresh, work.resident);
  }

  [[nodiscard]] const key_space<Key>& space() const { return space_; }
  [[nodiscard]] operations<Key> residents() const { return residents_.all(); }

  /// Leaves `map` with just the resident pairs, and room for a batch. They go in by one kernel of ref inserts in random
  /// order, or by one bulk call if there is no ref. Churn then swaps them for as many others, a part at a time.
  void fill(any_map<Key, Backend>& map) const {
    constexpr std::size_t churn_parts = 8;
    const call_style calls = map.traits().has_ref ? call_style::ref : call_style::plain;
    const auto pairs_after = [&](std::size_t turnovers) {
      return (work_.turnovers - turnovers) % 2 == 0 ? residents_.all() : visitors_.all();
    };
    const std::size_t in_churn = work_.turnovers != 0 ? ceil_div(work_.resident, churn_parts) : 0;
    map.reset(work_.resident + std::max(work_.batch, in_churn));
    if (work_.resident != 0) map.apply(set_of(operation::insert), pairs_after(0), calls, stream_);
    for (std::size_t step = 0; step < work_.turnovers * churn_parts; ++step) {
      const std::size_t turn = step / churn_parts;
      map.apply(set_of(operation::insert), pairs_after(turn + 1).share(step % churn_parts, churn_parts), calls,
                stream_);
      map.apply(set_of(operation::erase), pairs_after(turn).share(step % churn_parts, churn_parts), calls, stream_);
    }
    map.wait(stream_);
    trial::require(map.size() == work_.resident, "the filled map's size is the number of resident keys");
  }

  /// Checks the map's invariants, and that it holds each resident key unless `may_be_gone(id)`.
  template <class Excuse>
  SLABKIT_HOLDS_LAMBDA void verify(any_map<Key, Backend>& map, Excuse may_be_gone) const {
    map.validate();
    const lookups<Key, Backend> now(map, residents(), stream_);
    const operations<Key> finds = now.finds;
    const auto is_lost = [may_be_gone, finds] SLABKIT_HD(std::size_t i) {
      const u64 id = id_of(finds.values[i]);
      return finds.found[i] ? id_of(finds.results[i]) != id : !may_be_gone(id);
    };
    trial::require(count_where<Backend>(work_.resident, is_lost, stream_) == 0, "no resident pair is lost");
  }

  /// The resident pairs in key order, from a filled map. Being as many, ascending and genuine, they can be no others.
  [[nodiscard]] SLABKIT_HOLDS_LAMBDA pair_arrays<Key, Backend> sorted(any_map<Key, Backend>& map) const {
    pair_arrays<Key, Backend> pairs(work_.resident, stream_);
    map.copy_to(pairs.keys.data(), pairs.values.data(), stream_);
    const key_space<Key> space = space_;
    const operations<Key> all = pairs.all();
    const auto is_wrong = [space, all] SLABKIT_HD(std::size_t i) {
      const u64 id = id_of(all.values[i]);
      return id >= all.count || !(space(id) == all.keys[i]) || (i != 0 && !(all.keys[i - 1] < all.keys[i]));
    };
    trial::require(count_where<Backend>(work_.resident, is_wrong, stream_) == 0, "copy_to gives the pairs in order");
    return pairs;
  }

  /// The pairs of `count` ids from `first`, in random order.
  [[nodiscard]] SLABKIT_HOLDS_LAMBDA pair_arrays<Key, Backend> shuffled(u64 first, std::size_t count) const {
    pair_arrays<Key, Backend> pairs(count, stream_);
    const key_space<Key> space = space_;
    Key* keys = pairs.keys.data();
    value_for<Key>* values = pairs.values.data();
    const auto write = [space, first, count, keys, values] SLABKIT_HD(std::size_t i) {
      const u64 id = first + permute(i, count, ~space.seed);
      keys[i] = space(id);
      values[i] = value_of<Key>(id);
    };
    Backend::launch(count, write, stream_);
    return pairs;
  }

 private:
  template <class FileKey>
  void adopt(const std::vector<FileKey>& keys) {
    if constexpr (std::is_same_v<FileKey, Key>) {
      own_keys_ = buffer<Key, Backend>(keys, stream_);
      space_.own = own_keys_.data();
      space_.size = keys.size();
    }
  }

  workload work_;
  stream_ref<Backend> stream_;
  key_space<Key> space_;
  buffer<Key, Backend> own_keys_;
  pair_arrays<Key, Backend> residents_;
  pair_arrays<Key, Backend> visitors_;
};

}  // namespace slabkit::experiments
