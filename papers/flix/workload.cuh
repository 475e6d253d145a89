// FliX's workload: a build from n uniform keys, five skewed batches of inserts, and five of erases that remove them
// again. Each batch has 2n/5 keys, and is followed by 2n finds that hit and 2n that miss.
#pragma once

#include <cstddef>
#include <map>
#include <string>

#include <cuda/std/functional>

#include <slabkit/kernels/primitives/sort.cuh>
#include <slabkit/papers/workload.cuh>

namespace slabkit::experiments {

/// Gives each id a key of its own. The first `built` ids, and those from `absent` on, are uniform; nine in ten of
/// those between lie in the lowest quarter of the range.
struct flix_keys {
  static constexpr int quarter_bits = 30;

  u64 built;
  u64 absent;
  u64 seed;

  SLABKIT_INLINE u32 operator()(u64 id) const {
    const bool is_skewed = id >= built && id < absent;
    const u64 quarter = !is_skewed ? id % 4 : id % 10 != 0 ? 0 : 1 + (id / 10 % 3);
    return static_cast<u32>((quarter << quarter_bits) | scramble(id, quarter_bits, seed));
  }
};

template <backend Backend>
class flix_trial {
 public:
  static constexpr std::size_t rounds = 5;
  /// For every three resident keys, two more are absent.
  static constexpr std::size_t most_resident = (std::size_t{1} << flix_keys::quarter_bits) / 5 * 3;

  flix_trial(trial& running, paper_map<Backend>& map) : trial_(running), map_(map) {}

  void run() {
    while (trial_.next_sample()) {
      const std::size_t batches = trial_.sample_number() == 0 ? 1 : rounds;
      keys_ = {.built = n_, .absent = n_ + (rounds * batch_), .seed = trial_.seed()};
      seconds_.clear();
      map_.reset(n_ + (2 * rounds * batch_));  // An LSM's tombstones take room too.
      const operation_set insert = replacing_insert(map_.traits(), calls_);

      trial_.counter("build_seconds", update(insert, 0, n_, false));
      for (std::size_t done = 1; done <= batches; ++done) {
        seconds_["insert_seconds"] += update(insert, n_ + ((done - 1) * batch_), batch_, presorted_) / batches;
        query(0, done, 2 * batches);
      }
      for (std::size_t done = 1; done <= batches; ++done) {
        const u64 first = n_ + ((done - 1) * batch_);
        seconds_["erase_seconds"] += update(set_of(operation::erase), first, batch_, presorted_) / batches;
        query(done, batches, 2 * batches);
      }
      for (const auto& [name, mean] : seconds_) trial_.counter(name, mean);
      map_.validate();
    }
  }

  /// The pairs of `id_at(0)`, `id_at(1)` and so on. A value is its key's id.
  template <class Ids>
  SLABKIT_HOLDS_LAMBDA void write(const pair_arrays<u32, Backend>& pairs, Ids id_at) const {
    u32* const keys = pairs.keys.data();
    u32* const values = pairs.values.data();
    const flix_keys key_of = keys_;
    const auto write_pair = [keys, values, key_of, id_at] SLABKIT_HD(std::size_t i) {
      values[i] = static_cast<u32>(id_at(i));
      keys[i] = key_of(values[i]);
    };
    Backend::launch(pairs.keys.size(), write_pair, stream_);
  }

  struct consecutive_ids {
    u64 first;
    SLABKIT_INLINE u64 operator()(std::size_t i) const { return first + i; }
  };

  /// Uniform below `end`, but for a gap.
  struct random_ids {
    u64 end;
    u64 gap_start;
    u64 gap;
    u64 seed;

    SLABKIT_INLINE u64 operator()(std::size_t i) const {
      const u64 id = random_bits(seed, i) % (end - gap);
      return id < gap_start ? id : id + gap;
    }
  };

 private:
  double update(operation_set kind, u64 first, std::size_t count, bool sorted) {
    pair_arrays<u32, Backend> pairs(count, stream_);
    write(pairs, consecutive_ids{first});
    if (sorted) {
      pair_arrays<u32, Backend> in_order(count, stream_);
      sort_pairs<Backend>(pairs.keys.data(), in_order.keys.data(), pairs.values.data(), in_order.values.data(), count,
                          cuda::std::less<u32>{}, stream_);
      pairs = std::move(in_order);
    }
    const double seconds = timed<Backend>(trial_, stream_, [&] { map_.apply(kind, pairs.all(), calls_, stream_); });
    map_.wait(stream_);
    if (kind == set_of(operation::erase)) {
      require_answers<Backend>(lookups<u32, Backend>(map_, pairs.all(), stream_).finds, false, stream_);
    }
    return seconds;
  }

  /// The first `erased` of the `inserted` batches are gone again. The times go into means of `samples` each.
  void query(std::size_t erased, std::size_t inserted, std::size_t samples) {
    trial::require(map_.size() == n_ + ((inserted - erased) * batch_), "the size counts the resident keys");
    const u64 seed = random_bits(keys_.seed, erased + inserted);
    write(finds_.expected, random_ids{n_ + (inserted * batch_), n_, erased * batch_, seed});
    seconds_["hit_seconds"] += finds_.time(trial_, map_, calls_, true, stream_) / samples;
    write(finds_.expected, consecutive_ids{keys_.absent});
    seconds_["miss_seconds"] += finds_.time(trial_, map_, calls_, false, stream_) / samples;
  }

  trial& trial_;
  paper_map<Backend>& map_;
  stream_ref<Backend> stream_ = shared_stream<Backend>();
  call_style calls_ = trial_.text("calls") == "ref" ? call_style::ref : call_style::bulk;
  bool presorted_ = trial_.text("batches") == "sorted";
  std::size_t n_ = trial_.count("n");
  std::size_t batch_ = 2 * n_ / rounds;
  flix_keys keys_{};
  find_arrays<Backend> finds_{2 * n_, stream_};
  std::map<std::string, double> seconds_;
};

template <backend Backend>
void add_flix_workload(catalog& all) {
  const map_workload<Backend> rounds{
      .name = "flix_rounds",
      .about =
          "A build, five skewed insert batches and five erase batches, with hits and misses after each. The "
          "counters are the mean time of each kind of batch.",
      .axes = {count_axis("log2_n", by_backend<Backend>("25", "14"), 4), choice_axis("calls", "bulk", {"bulk", "ref"}),
               choice_axis("batches", "sorted,unsorted", {"sorted", "unsorted"})},
      .run = [](trial& running, paper_map<Backend>& map) { flix_trial<Backend>(running, map).run(); },
      .suits = [](const auto& maker) { return maker.traits.is_ordered; },
      .obstacle = [](const map_traits& traits, const point& at) -> std::string {
        if (at.text("calls") == "ref" && !traits.has_ref) return "it has no ref calls";
        return too_many(traits, 3 * at.count("n"), flix_trial<Backend>::most_resident);
      }};
  rounds.add_to(all);
}

}  // namespace slabkit::experiments
