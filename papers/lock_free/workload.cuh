// Misra and Chaudhuri's workload: one kernel on an empty structure, one thread an operation, with uniform keys in a
// range. The inserts come first, then the erases, then the finds.
#pragma once

#include <cstddef>

#include <slabkit/papers/workload.cuh>
#include <slabkit/structures/skip_list.cuh>

namespace slabkit::experiments {

/// Each insert's value is the complement of its key.
template <backend Backend>
class unshuffled_trial {
 public:
  /// `erases` and `inserts` are percentages of the operations.
  unshuffled_trial(trial& running, double inserts, double erases)
      : trial_(running), first_erase_(share(inserts)), first_find_(share(inserts + erases)) {}

  void time_map(paper_map<Backend>& map) {
    while (trial_.next_sample()) {
      map.reset(range_);
      time([&](const operations<u32>& calls) {
        map.apply(set_of(operation::find, operation::insert, operation::erase), calls, call_style::ref, stream_);
      });
      map.wait(stream_);
      map.validate();
      check(lookups<u32, Backend>(map, every_key_.all(), stream_).finds, map.size());
    }
  }

  /// As in the paper, the priority queue is a skip list whose erase takes the least key.
  SLABKIT_HOLDS_LAMBDA void time_priority_queue() {
    skip_list<u32, u32, Backend> queue;
    const auto ref = queue.ref();
    u32* const keys = pairs_.keys.data();
    const operations<u32> calls = all();
    const auto call = [ref, calls, keys] SLABKIT_HD(std::size_t i) {
      if (calls.kinds[i] == operation::insert) {
        calls.results[i] = ref.insert(keys[i], calls.values[i]) == status::inserted ? 1 : 0;
      } else {
        const auto least = ref.pop_min();
        calls.results[i] = least ? 1 : 0;
        if (least) keys[i] = least->first;
      }
    };
    const find_arrays<Backend> after(range_, stream_);
    const operations<u32> finds{.results = after.results.data(), .found = after.found.data()};
    while (trial_.next_sample()) {
      queue.clear();
      queue.reserve(range_);
      time([&](const operations<u32>& /*calls*/) { Backend::launch(count_, call, stream_); });
      queue.wait(stream_);
      queue.validate();
      queue.find(every_key_.keys.begin(), every_key_.keys.end(), finds.results, finds.found, stream_);
      check(finds, queue.size());
    }
  }

  SLABKIT_HOLDS_LAMBDA void draw() {
    u32* const keys = pairs_.keys.data();
    u32* const values = pairs_.values.data();
    operation* const kinds = kinds_.data();
    const u64 seed = trial_.seed();
    const std::size_t range = range_;
    const std::size_t first_erase = first_erase_;
    const std::size_t first_find = first_find_;
    const auto write = [=] SLABKIT_HD(std::size_t i) {
      keys[i] = static_cast<u32>(random_bits(seed, i) % range);
      values[i] = ~keys[i];
      kinds[i] = i < first_erase ? operation::insert : i < first_find ? operation::erase : operation::find;
    };
    Backend::launch(count_, write, stream_);
    u32* const every_key = every_key_.keys.data();
    Backend::launch(
        range_, [every_key] SLABKIT_HD(std::size_t key) { every_key[key] = static_cast<u32>(key); }, stream_);
  }

  /// `after` has a find of every key in the range.
  SLABKIT_HOLDS_LAMBDA void check(const operations<u32>& after, std::size_t size) {
    scratch<u32, Backend> sums(2 * range_, stream_);
    sums.zero(stream_);
    u32* const added = sums.data();
    u32* const removed = added + range_;
    const operations<u32> done = all();
    const auto enter = [done, added, removed] SLABKIT_HD(std::size_t i) {
      u32* const sum = done.kinds[i] == operation::insert ? added : removed;
      Backend::fetch_add(&sum[done.keys[i]], done.results[i], relaxed{});
    };
    Backend::launch(first_find_, enter, stream_);

    const auto is_wrong_call = [done, added] SLABKIT_HD(std::size_t i) {
      if (done.kinds[i] == operation::insert) return added[done.keys[i]] == 0;
      const bool is_hit = done.kinds[i] == operation::find && done.found[i];
      return is_hit && (added[done.keys[i]] == 0 || done.results[i] != done.values[i]);
    };
    trial::require(count_where<Backend>(count_, is_wrong_call, stream_) == 0,
                   "every key that is offered goes in, and finds give only such pairs");
    const auto is_wrong_key = [after, added, removed] SLABKIT_HD(std::size_t key) {
      const bool remains = after.found[key];
      return added[key] - removed[key] != (remains ? 1 : 0) ||
             (remains && after.results[key] != ~static_cast<u32>(key));
    };
    trial::require(count_where<Backend>(range_, is_wrong_key, stream_) == 0,
                   "each key's inserts less its erases is what remains");
    const auto remains = [after] SLABKIT_HD(std::size_t key) { return after.found[key]; };
    trial::require(count_where<Backend>(range_, remains, stream_) == size, "the size counts the keys that remain");
  }

 private:
  [[nodiscard]] std::size_t share(double percent) const {
    return static_cast<std::size_t>(static_cast<double>(count_) * percent / 100);
  }

  [[nodiscard]] operations<u32> all() const {
    operations<u32> calls = pairs_.all();
    calls.results = results_.data();
    calls.found = found_.data();
    calls.kinds = kinds_.data();
    return calls;
  }

  void time(auto launch) {
    draw();
    timed<Backend>(trial_, stream_, [&] { launch(all()); });
    trial_.items(count_);
  }

  trial& trial_;
  stream_ref<Backend> stream_ = shared_stream<Backend>();
  std::size_t count_ = trial_.count("operations");
  std::size_t range_ = trial_.count("range");
  std::size_t first_erase_;
  std::size_t first_find_;
  pair_arrays<u32, Backend> pairs_{count_, stream_};
  scratch<operation, Backend> kinds_{count_, stream_};
  scratch<u32, Backend> results_{count_, stream_};
  scratch<bool, Backend> found_{count_, stream_};
  pair_arrays<u32, Backend> every_key_{range_, stream_};
};

template <backend Backend>
void add_lock_free_workloads(catalog& all) {
  const axis operations = count_axis("operations", "100000");
  const axis range = count_axis("range", "1000,100000");
  const auto obstacle = [](const map_traits& traits, const point& at) { return too_many(traits, at.count("range")); };
  const map_workload<Backend> on_maps{
      .name = "unshuffled",
      .about = "One kernel on an empty map: inserts, then as many erases, then finds, of uniform keys in a range.",
      .axes = {operations, range, number_axis("percent_updates", "40,80", 0, 100)},
      .run =
          [](trial& running, paper_map<Backend>& map) {
            const double half = running.number("percent_updates") / 2;
            unshuffled_trial<Backend>(running, half, half).time_map(map);
          },
      .suits = [](const auto& maker) { return maker.traits.has_ref; },
      .obstacle = obstacle};
  on_maps.add_to(all);
  all.add({.name = "unshuffled_queue",
           .structure = "skip_list",
           .about = "One kernel on an empty priority queue: inserts of uniform keys in a range, then calls of pop_min.",
           .axes = {operations, range, number_axis("percent_inserts", "50,80", 0, 100)},
           .run =
               [](trial& running) {
                 const double inserts = running.number("percent_inserts");
                 unshuffled_trial<Backend>(running, inserts, 100 - inserts).time_priority_queue();
               },
           .adjust = [obstacle](point& at) { return obstacle({}, at); }});
}

}  // namespace slabkit::experiments
