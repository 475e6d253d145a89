// The workload of the GPU LSM and of the GPU B-tree: the shuffled keys 0 to n - 1 go into an empty map, a batch at a
// time. A rate over all the stages is the harmonic mean of their rates, and includes every merge of the LSM.
//
// A map with a ref takes everything by ref calls, one thread an operation, as the B-tree does.
#pragma once

#include <algorithm>
#include <cstddef>

#include <slabkit/papers/workload.cuh>

namespace slabkit::experiments {

template <backend Backend>
class staged_trial {
 public:
  staged_trial(trial& running, paper_map<Backend>& map)
      : trial_(running),
        map_(map),
        calls_(map.traits().has_ref ? call_style::ref : call_style::bulk),
        insert_(running.text("insert") == "replacing" ? replacing_insert(map.traits(), calls_)
                                                      : set_of(operation::insert)) {}

  void time_inserts() {
    while (start_sample()) {
      timed<Backend>(trial_, stream_, [&] {
        while (resident_ < goal_) insert_batch();
      });
      trial_.items(resident_);
      check_contents();
    }
  }

  void time_finds() {
    const std::size_t count = trial_.count("queries");
    find_arrays<Backend> finds(count, stream_);
    after_each_batch(count, [&](u64 seed) {
      draw_finds(finds.expected.keys.data(), finds.expected.values.data(), count, seed);
      finds.time(trial_, map_, calls_, true, stream_);
    });
  }

  void time_ranges() {
    const std::size_t count = trial_.count("queries");
    const std::size_t width = trial_.count("width");
    const pair_arrays<u32, Backend> ends(count, stream_);
    const pair_arrays<u32, Backend> slots(count * width, stream_);
    const scratch<u64, Backend> counts(count, stream_);
    const operations<u32> queries{.count = count, .keys = ends.keys.data(), .highs = ends.values.data()};
    const range_slots<u32> out{width, slots.keys.data(), slots.values.data(), counts.data()};
    after_each_batch(count, [&](u64 seed) {
      draw_ranges(ends.keys.data(), ends.values.data(), count, width, seed);
      timed<Backend>(trial_, stream_, [&] { map_.range(queries, out, calls_, stream_); });
      check_ranges(queries, out);
    });
  }

  // These launch lambdas, which nvcc allows only in public functions.

  /// A key's value is its turn.
  SLABKIT_HOLDS_LAMBDA void shuffle() {
    const std::size_t n = n_;
    const u64 seed = trial_.seed();
    u32* const keys = pairs_.keys.data();
    u32* const values = pairs_.values.data();
    u32* const turns = turns_.data();
    const auto write = [n, seed, keys, values, turns] SLABKIT_HD(std::size_t turn) {
      keys[turn] = static_cast<u32>(permute(turn, n, seed));
      values[turn] = turns[keys[turn]] = static_cast<u32>(turn);
    };
    Backend::launch(n, write, stream_);
  }

  SLABKIT_HOLDS_LAMBDA void draw_finds(u32* keys, u32* values, std::size_t count, u64 seed) const {
    const operations<u32> resident = pairs_.all().slice(0, resident_);
    const auto write = [keys, values, resident, seed] SLABKIT_HD(std::size_t i) {
      values[i] = static_cast<u32>(random_bits(seed, i) % resident.count);
      keys[i] = resident.keys[values[i]];
    };
    Backend::launch(count, write, stream_);
  }

  SLABKIT_HOLDS_LAMBDA void draw_ranges(u32* lows, u32* highs, std::size_t count, std::size_t width, u64 seed) const {
    const std::size_t choices = n_ - width + 1;
    const auto write = [lows, highs, width, choices, seed] SLABKIT_HD(std::size_t i) {
      lows[i] = static_cast<u32>(random_bits(seed, i) % choices);
      highs[i] = static_cast<u32>(lows[i] + width);
    };
    Backend::launch(count, write, stream_);
  }

  SLABKIT_HOLDS_LAMBDA void check_ranges(const operations<u32>& queries, const range_slots<u32>& out) const {
    const u32* const turns = turns_.data();
    const std::size_t resident = resident_;
    const auto is_wrong = [queries, out, turns, resident] SLABKIT_HD(std::size_t i) {
      std::size_t slot = i * out.limit;
      for (u32 key = queries.keys[i]; key != queries.highs[i]; ++key) {
        if (turns[key] >= resident) continue;
        if (out.keys[slot] != key || out.values[slot++] != turns[key]) return true;
      }
      return out.counts[i] != slot - (i * out.limit);
    };
    trial::require(count_where<Backend>(queries.count, is_wrong, stream_) == 0, "each range gives its pairs");
  }

 private:
  /// The warm-up stops early.
  bool start_sample() {
    constexpr std::size_t warm_up_batches = 8;
    if (!trial_.next_sample()) return false;
    goal_ = trial_.sample_number() == 0 ? std::min(n_, warm_up_batches * batch_) : n_;
    resident_ = 0;
    shuffle();
    map_.reset(n_);
    return true;
  }

  void insert_batch() {
    const std::size_t count = std::min(batch_, n_ - resident_);
    map_.apply(insert_, pairs_.all().slice(resident_, count), calls_, stream_);
    resident_ += count;
  }

  void after_each_batch(std::size_t queries, auto time_queries) {
    while (start_sample()) {
      while (resident_ < goal_) {
        insert_batch();
        map_.wait(stream_);
        time_queries(random_bits(trial_.seed(), resident_));
        trial_.items(queries);
      }
    }
  }

  void check_contents() {
    map_.wait(stream_);
    map_.validate();
    trial::require(map_.size() == resident_, "the size is the number of keys inserted");
    const lookups<u32, Backend> now(map_, pairs_.all().slice(0, resident_), stream_);
    require_answers<Backend>(now.finds, true, stream_);
  }

  trial& trial_;
  paper_map<Backend>& map_;
  call_style calls_;
  operation_set insert_;
  stream_ref<Backend> stream_ = shared_stream<Backend>();
  std::size_t n_ = trial_.count("n");
  std::size_t batch_ = trial_.count("batch");
  pair_arrays<u32, Backend> pairs_{n_, stream_};
  scratch<u32, Backend> turns_{n_, stream_};
  std::size_t resident_ = 0;
  std::size_t goal_ = 0;
};

template <backend Backend>
void add_staged_workloads(catalog& all) {
  using steps = staged_trial<Backend>;
  const auto add = [&](std::string name, std::string about, std::vector<axis> axes, void (steps::*time)()) {
    const bool has_width = time == &steps::time_ranges;
    axes.insert(axes.begin(), count_axis("log2_n", by_backend<Backend>("24", "14")));
    axes.push_back(choice_axis("insert", "replacing", {"replacing", "keeping"}).quiet());
    const map_workload<Backend> staged{
        .name = std::move(name),
        .about = std::move(about),
        .axes = std::move(axes),
        .run = [time](trial& running, paper_map<Backend>& map) { (steps(running, map).*time)(); },
        .suits = [](const auto& maker) { return maker.traits.is_ordered; },
        .obstacle = [has_width](const map_traits& traits, const point& at) -> std::string {
          if (at.count("batch") > at.count("n")) return "the batch is larger than the map";
          if (has_width && at.count("width") > at.count("n")) return "a range would be wider than the map";
          return too_many(traits, at.count("n"));
        }};
    staged.add_to(all);
  };
  const axis batch = count_axis("log2_batch", by_backend<Backend>("19", "10"));
  add("staged_insert", "Batches of shuffled keys into an empty map until it has n; by ref calls if it has a ref.",
      {count_axis("log2_batch", by_backend<Backend>("14..22:2", "8..12:2"))}, &steps::time_inserts);
  add("staged_find", "Finds of resident keys after each batch of staged_insert.",
      {batch, count_axis("log2_queries", by_backend<Backend>("20", "10")).quiet()}, &steps::time_finds);
  add("staged_range", "Ranges of `width` possible keys after each batch of staged_insert, with the pairs written out.",
      {batch, count_axis("log2_queries", by_backend<Backend>("18", "8")).quiet(), count_axis("width", "32").quiet()},
      &steps::time_ranges);
}

}  // namespace slabkit::experiments
