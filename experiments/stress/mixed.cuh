// Ref calls and bulk calls from eight streams and two host threads. Half of the operations are updates.
//
// A key's remainder by four gives its role, so that all roles share every slab:
//   0     a counter. It is never erased, so every query near it has a known limit, and its value is the number of
//   updates. 1, 2  comes and goes by ref calls. Its inserts less its erases must be its final presence. 3     comes and
//   goes by bulk calls too. They report only totals, so the same must hold of all such keys together.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <slabkit/experiments/stress/books.cuh>

namespace slabkit::stress {

struct key_source {
  workload kind;
  std::uint32_t keys;
  experiments::zipf skewed{keys, 0.99};

  /// The counter of a group of four keys.
  [[nodiscard]] SLABKIT_INLINE std::uint32_t group(std::uint64_t bits) const {
    const std::uint64_t key =
        kind == workload::zipf ? experiments::permute(skewed(bits), keys, 0) : ((bits >> 32) * keys) >> 32;
    return static_cast<std::uint32_t>(key / 4 * 4);
  }
};

/// A passing key's value names the key, in all but its low byte.
SLABKIT_INLINE std::uint32_t value_for(std::uint32_t key, std::uint64_t bits) {
  return (key * 0x9e3779b1U << 8) | (bits & 0xff);
}
SLABKIT_INLINE bool belongs(std::uint32_t key, std::uint32_t value) {
  return key % 4 == 0 || value == value_for(key, value);
}

SLABKIT_INLINE bool is_floor_of(std::uint32_t key, std::uint32_t found, std::uint32_t value) {
  return found <= key && found >= key / 4 * 4 && belongs(found, value);
}

struct ref_kernel {
  map_type::ref_type map;
  key_source source;
  std::uint32_t* ledger;  // For each key.
  totals* all;
  std::uint64_t seed;
  int rounds;

  SLABKIT_HD void operator()(std::size_t thread) const {
    totals mine{};
    for (int round = 0; round < rounds; ++round) {
      tile<Backend>::warp().sync();  // Lanes that have parted would otherwise stay apart.
      const std::uint64_t bits = random_bits(seed, (thread * rounds) + round);
      // A warp's lanes mostly make the same call, and one time in 64 each makes its own.
      const std::uint64_t shared = random_bits(~seed, (thread / 32 * rounds) + round);
      const auto choice = static_cast<std::uint32_t>((shared % 64 == 0 ? bits >> 16 : shared >> 16) % 8);
      if (round % 2 == 0)
        update(choice, source.group(bits), bits, mine);
      else
        query(choice, source.group(bits) + (bits % 4), mine);
    }
    mine.add_to(all);
  }

  SLABKIT_INLINE void update(std::uint32_t choice, std::uint32_t group, std::uint64_t bits, totals& mine) const {
    const std::uint32_t key = choice == 0 ? group : group + 1 + ((bits >> 8 & 0xff) % 3);
    int change = 0;
    status result = status::present;
    if (choice == 0) {
      result = map.update(key, [](std::uint32_t count) { return count + 1; });
      mine.require(result == status::assigned, key);
      change = 1;
    } else if (choice <= 3) {
      change = map.erase(key) ? -1 : 0;
    } else if (choice <= 6) {
      const auto [outcome, stored] = map.find_or_insert(key, value_for(key, bits));
      mine.require(belongs(key, stored), key);
      result = outcome;
    } else {
      result = map.insert_or_assign(key, value_for(key, bits));
    }
    if (result == status::inserted) change = 1;
    if (change != 0) Backend::fetch_add(&ledger[key], change, relaxed{});
    mine.note_update(change != 0 || result == status::assigned);
  }

  SLABKIT_INLINE void query(std::uint32_t choice, std::uint32_t key, totals& mine) const {
    ++mine.operations;
    if (choice < 6) {
      const auto value = map.find(key);
      mine.require(value ? belongs(key, *value) : key % 4 != 0, key);
    } else if (choice == 6) {
      const auto pair = map.floor(key);
      mine.require(pair && is_floor_of(key, pair->first, pair->second), key);
    } else {
      const std::uint32_t high = key + 12 < source.keys ? key + 12 : source.keys;
      std::uint32_t least = key;
      map.for_each(key, high, [&](std::uint32_t next, std::uint32_t value) {
        mine.require(next >= least && next <= round_up(least, 4) && next < high && belongs(next, value), key);
        least = next + 1;
      });
      mine.require(round_up(least, 4) >= high, key);
    }
  }
};

/// One stream's batches: an insert, an erase, a find and a floor in each round.
class bulk_stream {
 public:
  explicit bulk_stream(std::size_t largest) : keys_(largest), values_(largest), keys_out_(largest), found_(largest) {}

  /// Gives the keys that it added, less those that it removed.
  std::int64_t round(map_type& map, key_source source, std::size_t size, std::uint64_t seed, totals* all,
                     stream_ref<Backend> stream) {
    std::uint32_t* const keys = keys_.data();
    std::uint32_t* const values = values_.data();
    std::uint32_t* const keys_out = keys_out_.data();
    bool* const found = found_.data();
    const auto draw = [&](std::uint64_t salt, bool any_role) {
      Backend::launch(size, fill{source, random_bits(seed, salt), any_role, keys, values}, stream);
    };

    draw(0, false);
    const std::size_t added = seed % 2 == 0 ? map.insert(keys, keys + size, values, stream)
                                            : map.insert_or_assign(keys, keys + size, values, stream);
    draw(1, false);
    map.erase_async(keys, keys + size, removed_.data(), stream);
    draw(2, true);
    map.find_async(keys, keys + size, values, found, stream);
    Backend::launch(size, audit{keys, nullptr, values, found, all}, stream);
    map.floor_async(keys, keys + size, keys_out, values, found, stream);
    Backend::launch(size, audit{keys, keys_out, values, found, all}, stream);

    const std::uint64_t removed = fetch<Backend>(removed_.data(), stream);
    updates += 2 * size;
    effective += added + removed;
    return static_cast<std::int64_t>(added - removed);
  }

  std::uint64_t updates = 0;
  std::uint64_t effective = 0;

  struct fill {
    key_source source;
    std::uint64_t seed;
    bool any_role;
    std::uint32_t* keys;
    std::uint32_t* values;

    SLABKIT_HD void operator()(std::size_t i) const {
      const std::uint64_t bits = random_bits(seed, i);
      keys[i] = source.group(bits) + (any_role ? bits % 4 : 3);
      values[i] = value_for(keys[i], bits);
    }
  };

  struct audit {
    const std::uint32_t* keys;
    const std::uint32_t* floors;  // Null after a find.
    const std::uint32_t* values;
    const bool* found;
    totals* all;

    SLABKIT_HD void operator()(std::size_t i) const {
      totals mine{};
      mine.operations = 1;
      if (floors != nullptr)
        mine.require(found[i] && is_floor_of(keys[i], floors[i], values[i]), keys[i]);
      else
        mine.require(found[i] ? belongs(keys[i], values[i]) : keys[i] % 4 != 0, keys[i]);
      mine.add_to(all);
    }
  };

 private:
  buffer<std::uint32_t, Backend> keys_, values_, keys_out_;
  buffer<bool, Backend> found_;
  buffer<std::uint64_t, Backend> removed_{1};
};

/// Compares the quiet map with the ledger.
inline void reconcile(const map_type& map, std::vector<std::uint32_t> ledger, std::int64_t added_in_bulk) {
  const buffer<std::uint32_t, Backend> keys(map.size());
  const buffer<std::uint32_t, Backend> values(keys.size());
  map.copy_to(keys.data(), values.data());
  const std::vector<std::uint32_t> stored = values.to_vector();
  std::size_t counters = 0;
  for (std::size_t i = 0; const std::uint32_t key : keys.to_vector()) {
    const std::uint32_t value = stored[i++];
    if (key >= ledger.size() || !belongs(key, value)) throw discrepancy("key " + std::to_string(key) + " is damaged");
    counters += key % 4 == 0 ? 1 : 0;
    ledger[key] -= key % 4 == 0 ? value : 1;
  }
  if (counters != ledger.size() / 4) throw discrepancy("a key that was never erased has gone");

  auto shared = static_cast<std::uint32_t>(added_in_bulk);
  for (std::size_t key = 0; key < ledger.size(); ++key) {
    if (key % 4 == 3)
      shared += ledger[key];
    else if (ledger[key] != 0)
      throw discrepancy("the updates of key " + std::to_string(key) + " do not add up");
  }
  if (shared != 0) throw discrepancy("the updates of the keys that bulk calls share do not add up");
}

inline report run_mixed(const plan& chosen) {
  constexpr int host_threads = 2;
  constexpr int ref_streams = 3;  // For each host thread, beside its one stream of bulk calls.
  constexpr int rounds = 32;
  const key_source source{chosen.kind,
                          static_cast<std::uint32_t>(chosen.kind == workload::hot ? 64 : chosen.keys / 4 * 4)};
  // More threads on the same few keys would only queue for longer.
  const std::size_t most_threads = Backend::on_host ? 1 << 10 : chosen.kind == workload::uniform ? 1 << 18 : 1 << 11;
  const std::size_t threads = 32 * std::clamp<std::size_t>(chosen.operations / 8192 / rounds, 1, most_threads / 32);

  const std::size_t largest_batch = 32 * threads;

  map_type map;
  map.reserve(source.keys);
  std::vector<std::uint32_t> counters(source.keys / 4);
  for (std::size_t i = 0; i < counters.size(); ++i) counters[i] = 4 * i;
  const buffer<std::uint32_t, Backend> counter_keys(counters);
  const buffer<std::uint32_t, Backend> ledger{std::vector<std::uint32_t>(source.keys)};
  const buffer<totals, Backend> all{std::vector<totals>(1)};
  map.insert(counter_keys.begin(), counter_keys.end(), ledger.data());

  std::atomic<std::uint64_t> started = 0;
  std::atomic<std::int64_t> added_in_bulk = 0;
  std::array batches{bulk_stream(largest_batch), bulk_stream(largest_batch)};
  const stopwatch watch;
  cpu::concurrently(host_threads, [&](int host, stream_ref<cpu> /*unused*/) {
    const std::array<Backend::stream, ref_streams + 1> streams;
    for (std::uint64_t turn = host; started < chosen.operations && watch.seconds() < chosen.seconds;
         turn += host_threads) {
      const std::uint64_t seed = random_bits(chosen.seed, turn);
      const std::size_t batch = ceil_div(largest_batch, std::size_t{1} << (seed >> 32) % 10);
      started += (ref_streams * threads * rounds) + (4 * batch);
      for (int i = 0; i < ref_streams; ++i) {
        const ref_kernel calls{map.ref(), source, ledger.data(), all.data(), random_bits(~seed, i), rounds};
        Backend::launch(threads, calls, streams[i]);
      }
      added_in_bulk += batches[host].round(map, source, batch, seed, all.data(), streams.back());
      for (const Backend::stream& each : streams) Backend::wait(each);
    }
  });

  report done = close_books(map, all.data(), watch.seconds());
  for (const bulk_stream& each : batches) {
    done.operations += each.updates;
    done.updates += each.updates;
    done.effective += each.effective;
  }
  if (done.operations != started) throw discrepancy("not every operation was made");
  reconcile(map, ledger.to_vector(), added_in_bulk);
  return done;
}

}  // namespace slabkit::stress
