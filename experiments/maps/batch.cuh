// One sample's operations, drawn on the backend.
#pragma once

#include <cstddef>

#include <slabkit/experiments/maps/population.cuh>

namespace slabkit::experiments {

/// Chooses the key of each operation.
struct chooser {
  workload work;
  u64 seed;

  /// The id for the `nth` operation of its kind. Without skew, no id comes twice until all have come.
  [[nodiscard]] SLABKIT_INLINE u64 id_for(operation kind, u64 nth) const {
    const u64 own_seed = random_bits(seed, static_cast<u64>(kind));
    const bool hits = random_share(own_seed, nth) < work.hit_shares[static_cast<int>(kind)];
    const u64 first = hits ? 0 : work.resident;
    const u64 size = hits ? work.resident : work.fresh;
    if (work.skew != 0 && (kind != operation::insert || work.inserts_are_skewed)) {
      return first + zipf(size, work.skew)(random_bits(~own_seed, nth));
    }
    if (work.order == key_order::ascending || work.order == key_order::descending) {
      return first + ((nth + (hits ? own_seed % size : 0)) % size);
    }
    return first + permute(nth % size, size, random_bits(~own_seed, nth / size));
  }
};

/// Writes operation `i`. A scan runs from one `sorted` resident key to a later one, and its value is the first's rank.
template <class Key>
struct draw_body {
  using Value = value_for<Key>;

  chooser choose;
  key_space<Key> space;
  const Key* sorted;
  bool is_shuffled;
  Key* keys;
  Value* values;
  operation* kinds;
  Key* highs;
  Value* results;
  bool* found;

  SLABKIT_INLINE void operator()(std::size_t i) const {
    const workload& work = choose.work;
    u64 nth = is_shuffled ? permute(i, work.batch, choose.seed) : i;
    int number = 0;
    while (nth >= work.counts[number]) nth -= work.counts[number++];
    const auto kind = static_cast<operation>(number);
    const u64 id = choose.id_for(kind, nth);

    kinds[i] = kind;
    results[i] = ~Value{0};  // These two are wrong, so that an answer that is never written cannot pass.
    found[i] = id >= work.resident;
    if (kind == operation::scan) {
      const u64 lengths = work.longest_scan - work.shortest_scan + 1;
      const u64 length = work.shortest_scan + (random_bits(choose.seed, i) % lengths);
      const u64 rank = permute(id, work.resident, space.seed) % (work.resident - length);
      keys[i] = sorted[rank];
      highs[i] = sorted[rank + length];
      values[i] = static_cast<Value>(rank);
    } else {
      keys[i] = space(id);
      values[i] = value_of<Key>(id) + (kind == operation::assign ? 1 : 0);
    }
  }
};

/// Ref calls are shuffled. Bulk calls stand kind after kind, so that each kind is one call.
template <class Key, backend Backend>
class batch {
 public:
  using Value = value_for<Key>;

  batch(const workload& work, stream_ref<Backend> stream)
      : work_(work),
        stream_(stream),
        pairs_(work.batch, stream),
        kinds_(work.batch, stream),
        highs_(work.count_of(operation::scan) != 0 ? work.batch : 0, stream),
        results_(work.batch, stream),
        found_(work.batch, stream) {}

  [[nodiscard]] operations<Key> all() const {
    return {.count = work_.batch,
            .keys = pairs_.keys.data(),
            .values = pairs_.values.data(),
            .results = results_.data(),
            .found = found_.data(),
            .kinds = kinds_.data(),
            .highs = highs_.data()};
  }

  void draw(const key_space<Key>& space, const Key* sorted, u64 seed) {
    const bool is_shuffled = work_.calls == call_style::ref && !cuda::std::has_single_bit(work_.operations());
    const draw_body<Key> write{{work_, seed},        space,         sorted,        is_shuffled,     pairs_.keys.data(),
                               pairs_.values.data(), kinds_.data(), highs_.data(), results_.data(), found_.data()};
    Backend::launch(work_.batch, write, stream_);
  }

  /// Issues one stream's share of the operations.
  void apply(any_map<Key, Backend>& map, std::size_t part, lifetime* clock, stream_ref<Backend> stream) const {
    if (work_.calls == call_style::ref) {
      operations<Key> mine = all().share(part, work_.streams);
      mine.clock = clock;
      mine.branches = work_.branches;
      return map.apply(work_.operations(), mine, work_.calls, stream);
    }
    std::size_t first = 0;
    for (int kind = 0; kind < operation_kinds; first += work_.counts[kind++]) {
      const operations<Key> mine = all().slice(first, work_.counts[kind]).share(part, work_.streams);
      if (mine.count != 0) map.apply(set_of(kind), mine, work_.calls, stream);
    }
  }

 private:
  workload work_;
  stream_ref<Backend> stream_;
  pair_arrays<Key, Backend> pairs_;
  scratch<operation, Backend> kinds_;
  scratch<Key, Backend> highs_;
  scratch<Value, Backend> results_;
  scratch<bool, Backend> found_;
};

}  // namespace slabkit::experiments
