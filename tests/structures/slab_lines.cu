// Batches into full-sized slabs of 32-bit words, which take paths that the conformance suite's small races do not.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <random>
#include <span>
#include <stdexcept>
#include <vector>

#include <slabkit/structures/slab_map.cuh>
#include <slabkit/tests/support/test.cuh>

namespace slabkit::testing {
namespace {

using u32 = std::uint32_t;
using map_type = slab_map<u32, u32, Backend>;
using key_span = std::span<const u32>;

void expect(bool holds, const char* otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

u32 value_of(u32 key) { return ~key; }

void insert(map_type& map, key_span keys, stream_ref<Backend> stream = {}) {
  std::vector<u32> values(keys.size());
  std::ranges::transform(keys, values.begin(), value_of);
  expect(map.insert(keys.data(), keys.data() + keys.size(), values.data(), stream) == keys.size(), "a key was lost");
}

void expect_contents(map_type& map, std::vector<u32> expected) {
  map.validate();
  expect(map.size() == expected.size(), "the size is wrong");
  std::vector<u32> keys(expected.size());
  std::vector<u32> values(expected.size());
  map.copy_to(keys.data(), values.data());
  std::ranges::sort(expected);
  expect(keys == expected, "the keys are wrong");
  expect(std::ranges::equal(values, keys, {}, {}, value_of), "the values are wrong");
}

/// Distinct, in random order.
std::vector<u32> random_keys(std::size_t count, std::uint64_t seed) {
  std::vector<u32> keys(count);
  std::iota(keys.begin(), keys.end(), 0);
  std::ranges::shuffle(keys, std::mt19937(seed));
  return keys;
}

TEST_CASE("small batches that a whole warp splices in lose nothing, and hide nothing from finds beside them") {
  const coverage seen = simulated::explore({.schedules = 30}, [](std::uint64_t seed) {
    constexpr std::size_t resident = 1024;
    constexpr std::size_t batches = 40;
    const std::size_t batch = 1 + simulated::random(16);
    const std::vector<u32> keys = random_keys(resident + (2 * batches * batch), seed);
    map_type map(slab_allocator<Backend>({.initial_bytes = 256 << 10}));
    insert(map, key_span(keys).first(resident));

    Backend::concurrently(3, [&](int role, stream_ref<Backend> stream) {
      const auto look_up = [&, ref = map.ref()](std::size_t i) {
        expect(ref.find(keys[i]) == value_of(keys[i]), "a resident key was not found");
      };
      if (role == 2) return Backend::launch(resident, look_up, stream);
      for (std::size_t i = role; i < 2 * batches; i += 2)
        insert(map, key_span(keys).subspan(resident + (i * batch), batch), stream);
    });
    expect_contents(map, keys);
  });
  for (const char* path : {"slab_map.splice", "slab_map.splice_full", "slab_map.split_index"})
    CHECK_MESSAGE(seen.reached(path) > 0, path);
}

TEST_CASE("a splice that gets no block leaves its slab whole") {
  const coverage seen = simulated::explore({.schedules = 20}, [](std::uint64_t seed) {
    const std::vector<u32> keys = random_keys(1024 + 400, seed);
    map_type map(slab_allocator<Backend>({.initial_bytes = 256 << 10}));
    insert(map, key_span(keys).first(1024));
    for (std::size_t first = 1024; first < keys.size(); first += 8) {
      simulated::fail_allocation(simulated::random(2), 1 + simulated::random(2));
      insert(map, key_span(keys).subspan(first, 8));
    }
    simulated::fail_allocation(0, 0);
    expect_contents(map, keys);
  });
  CHECK(seen.reached("simulator.refused_allocation") > 0);
}

TEST_CASE("batches that erase stretches of keys at once give back all slabs but a few") {
  simulated::explore({.schedules = 10}, [](std::uint64_t seed) {
    constexpr std::size_t kept = 10;
    std::vector<u32> keys = random_keys(3000, seed);
    map_type map(slab_allocator<Backend>({.initial_bytes = 512 << 10}));
    insert(map, key_span(keys).first(kept));
    map.reserve(keys.size());
    const std::size_t at_first = map.memory_usage();
    for (std::size_t first = kept; first < keys.size(); first += 130) insert(map, key_span(keys).subspan(first, 130));

    std::sort(keys.begin() + kept, keys.end());
    const std::size_t half = (keys.size() - kept) / 2;
    Backend::concurrently(2, [&](int part, stream_ref<Backend> stream) {
      const u32* first = keys.data() + kept + (part * half);
      expect(map.erase(first, first + half, stream) == half, "a key was not erased");
    });
    keys.resize(kept);
    expect_contents(map, keys);
    expect(map.memory_usage() <= at_first + (4 * 128), "emptied slabs are still held");
  });
}

}  // namespace
}  // namespace slabkit::testing
