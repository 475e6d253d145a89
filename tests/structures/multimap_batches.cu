// A multimap's batch that finds the pool full, while another thread takes its pairs, says which pairs were delivered.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <stdexcept>
#include <vector>

#include <slabkit/structures/skip_list.cuh>
#include <slabkit/structures/slab_map.cuh>
#include <slabkit/tests/support/test.cuh>

namespace slabkit::testing {
namespace {

using u32 = std::uint32_t;
using less = cuda::std::less<float>;
constexpr std::size_t pool_bytes = 256 << 10;

void expect(bool holds, const char* otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

/// Counts, for each value, the times that it is popped.
template <class Ref>
struct take_pairs {
  Ref ref;
  u32* deliveries;
  int tries;
  SLABKIT_HD void operator()(std::size_t /*thread*/) const {
    for (int i = 0; i < tries; ++i) {
      if (const auto pair = ref.pop_min()) Backend::fetch_add(deliveries + pair->second, 1, relaxed{});
      Backend::pause(1000);
    }
  }
};

/// Item `i` has the value `i`, and shares its key with others. Gives how many items a refused batch had delivered.
template <class Map>
std::size_t insert_beside_a_taker(std::size_t count, bool async, auto disturb) {
  std::vector<float> keys(count);
  std::vector<u32> values(count);
  std::iota(values.begin(), values.end(), 0);
  std::ranges::transform(values, keys.begin(), [](u32 i) { return i == 3 ? NAN : static_cast<float>(i * 7 % 11); });
  const buffer<float, Backend> batch(keys);
  const buffer<u32, Backend> batch_values(values);
  const buffer<u32, Backend> deliveries{std::vector<u32>(count)};
  const buffer<bool, Backend> taken_out{std::vector(count, true)};
  Map map(slab_allocator<Backend>({.initial_bytes = pool_bytes, .max_bytes = pool_bytes}));

  std::vector<bool> taken(count, true);
  taken[3] = false;
  std::size_t lost = 0;
  disturb();
  Backend::concurrently(2, [&](int role, stream_ref<Backend> stream) {
    const take_pairs<typename Map::ref_type> taker{map.ref(), deliveries.data(),
                                                   static_cast<int>(scaled(5000, 5000, 12))};
    if (role == 0) return Backend::launch(2, taker, stream);
    try {
      if (async) map.insert_async(batch.begin(), batch.end(), batch_values.begin(), nullptr, taken_out.data(), stream);
      async ? map.wait(stream)
            : static_cast<void>(map.insert(batch.begin(), batch.end(), batch_values.begin(), stream));
    } catch (const out_of_memory& full) {
      lost = full.count();
      for (std::size_t i = 0; i < count; ++i) taken[i] = full.taken(i);
    } catch (const invalid_key& skipped) {
      expect(skipped.count() == 1, "the count of NaN keys is wrong");
    }
  });
  if (async) taken = taken_out.to_vector();

  map.validate();
  expect(lost == 0 || map.size() == 0, "a refused batch was not withdrawn");
  Backend::launch(1, take_pairs<typename Map::ref_type>{map.ref(), deliveries.data(), static_cast<int>(map.size())});
  expect(
      std::ranges::equal(deliveries.to_vector(), taken, [](u32 times, bool once) { return times == (once ? 1 : 0); }),
      "the items said to be taken are not those that were delivered");
  const std::size_t delivered = std::ranges::count(taken, true);
  expect(delivered + lost == count - 1, "the count of lost items is wrong");
  return lost == 0 ? 0 : delivered;
}

TEST_CASE_TEMPLATE("the items that a refused batch says it took are exactly those that another thread got", Map,
                   slab_multimap<float, u32, Backend, less, tiny_slabs>,
                   skip_list_multimap<float, u32, Backend, less, tiny_towers>) {
  for (const bool async : {false, true}) {
#ifdef SLABKIT_SIMULATED
    for (const std::size_t count : {11, 70}) {  // The larger is sorted.
      std::size_t delivered = 0;
      const auto fill_up = [] { simulated::fail_allocation(simulated::random(12), ~std::uint64_t{0}); };
      simulated::explore({.schedules = 100}, [&] { delivered += insert_beside_a_taker<Map>(count, async, fill_up); });
      CHECK(delivered > 0);
    }
#else
    for (const std::size_t count : {std::size_t{11}, pool_bytes / 8}) {
      MESSAGE(insert_beside_a_taker<Map>(count, async, [] {}), " pairs of a refused batch were delivered");
    }
#endif
  }
}

}  // namespace
}  // namespace slabkit::testing
