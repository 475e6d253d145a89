#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <utility>
#include <vector>

#include <slabkit/structures/vector_bank.cuh>
#include <slabkit/tests/structures/containers/scenarios.cuh>

using namespace slabkit;
using namespace slabkit::testing;

namespace {

using number_bank = vector_bank<std::uint32_t, Backend>;
using parcel_bank = vector_bank<parcel, Backend, tiny_pages>;

template <class Bank>
auto contents(const Bank& bank) {
  const buffer<std::uint64_t, Backend> offsets(bank.count() + 1);
  const buffer<typename Bank::value_type, Backend> values(bank.size());
  bank.flatten(offsets.data(), values.data());
  const auto starts = offsets.to_vector();
  const auto flat = values.to_vector();
  expect(starts.front() == 0 && starts.back() == flat.size(), "the offsets span the values");
  std::vector<std::vector<typename Bank::value_type>> vectors;
  for (std::size_t i = 0; i < bank.count(); ++i) {
    vectors.emplace_back(flat.begin() + starts[i], flat.begin() + starts[i + 1]);
  }
  return vectors;
}

/// Pushes the numbers from `first` on, number n to vector n % `spread`.
void push_numbers(const number_bank& bank, std::size_t count, std::size_t spread, std::size_t first = 0,
                  stream_ref<Backend> stream = {}) {
  const auto ref = bank.ref();
  Backend::launch(
      count,
      [ref, spread, first] SLABKIT_HD(std::size_t i) {
        static_cast<void>(ref.push_back((first + i) % spread, static_cast<std::uint32_t>(first + i)));
      },
      stream);
}

/// Whether the bank holds just what `push_numbers` gives it.
bool holds_numbers(const number_bank& bank, std::size_t count) {
  std::vector<std::vector<std::uint32_t>> expected(bank.count());
  for (std::uint32_t n = 0; n < count; ++n) expected[n % bank.count()].push_back(n);
  auto found = contents(bank);
  for (auto& items : found) std::sort(items.begin(), items.end());
  return found == expected;
}

/// Pushes to random vectors from some of the lanes of three kernels.
struct traffic {
  static constexpr std::size_t kernels = 3;
  static constexpr std::size_t threads = scaled(5000, 8, 32);
  static constexpr std::size_t rounds = scaled(4, 200, 2);
  enum outcome : std::uint8_t { idle, accepted, refused };

  parcel_bank::ref_type bank;
  outcome* outcomes;
  std::uint64_t seed;
  std::size_t first_thread;

  [[nodiscard]] SLABKIT_HD std::size_t vector_of(std::uint64_t id) const { return dice(seed, id) % bank.count(); }

  SLABKIT_HD void operator()(std::size_t index) const {
    const std::size_t thread = first_thread + index;
    if (on_simulator && seed % 16 != 0 && index != 0 && dice(seed, ~thread) % 6 != 0) return;
    for (std::size_t id = thread * rounds; id < (thread + 1) * rounds; ++id) {
      outcomes[id] = bank.push_back(vector_of(id), parcel::of(id)) ? accepted : refused;
    }
  }
};

/// By indexed reads, which cost the simulator less than `flatten`.
std::vector<std::uint64_t> ids_in(const parcel_bank& bank, std::size_t which, std::size_t expected_size) {
  const buffer<std::uint64_t, Backend> ids(expected_size);
  const auto ref = bank.ref();
  const auto out = ids.data();
  Backend::launch(expected_size, [ref, which, expected_size, out] SLABKIT_HD(std::size_t i) {
    out[i] = ref.size(which) == expected_size ? ref.at(which, i).id() : parcel::damaged;
  });
  return ids.to_vector();
}

void run_traffic(std::uint64_t seed, auto before_calls) {
  const slab_allocator<Backend> pool = small_pool(traffic_pool_bytes);
  {
    const parcel_bank bank(1 + (seed % 5 / 3), pool);
    const buffer<traffic::outcome, Backend> log(
        std::vector(traffic::kernels * traffic::threads * traffic::rounds, traffic::idle));
    const auto body = [&](std::size_t kernel) {
      return traffic{bank.ref(), log.data(), seed, kernel * traffic::threads};
    };
    before_calls();
    Backend::concurrently(traffic::kernels, [&](int kernel, stream_ref<Backend> stream) {
      Backend::launch(traffic::threads, body(kernel), stream);
    });
    bank.validate();

    const std::vector<traffic::outcome> outcomes = log.to_vector();
    expect(std::cmp_equal(std::count(outcomes.begin(), outcomes.end(), traffic::refused), reported_losses(bank)),
           "wait counts the refused pushes");
    for (std::size_t which = 0; which < bank.count(); ++which) {
      std::vector<std::uint64_t> expected;
      for (std::uint64_t id = 0; id < outcomes.size(); ++id) {
        if (outcomes[id] == traffic::accepted && body(0).vector_of(id) == which) expected.push_back(id);
      }
      std::vector<std::uint64_t> found = ids_in(bank, which, expected.size());
      std::stable_sort(found.begin(), found.end(),
                       [](auto a, auto b) { return a / traffic::rounds < b / traffic::rounds; });
      expect(found == expected, "a vector holds each accepted item once, and each thread's in order");
    }
  }
  expect(pool.bytes_in_use() == 0, "every block returns to the pool");
}

template <class Tuning, std::size_t ItemBytes>
bool page_map_is_consistent(std::uint32_t pages) {
  using map = detail::page_map<ItemBytes, Tuning>;
  bool sound = true;
  std::uint32_t block = 0;
  for (std::uint32_t page = 0; page < pages; ++page) {
    const std::uint64_t last = map::items_before(page + 1) - 1;
    sound &= map::page_of(map::items_before(page)) == page && map::page_of(last) == page;
    sound &= map::offset_of(last, page) + ItemBytes <= map::bytes_of(page);
    sound &= page == 0 || map::spine_link(page) < map::spine_links;
    for (int height = map::nodes_before(page); height >= 0; --height, ++block) {
      sound &= map::name_of(block).page == page && map::name_of(block).height == height;
    }
    const std::uint32_t spares = std::min(page, Tuning::spares_until) / 4 * (page >= Tuning::spares_from);
    sound &= map::bytes_of_first(block + spares) <= map::bytes_for(map::items_before(page) + 1, 1);
  }
  return sound;
}

}  // namespace

TEST_CASE("pages tile a vector, blocks are numbered as they fall due, and reserve allows for them") {
  CHECK(page_map_is_consistent<default_pages, 4>(1'100'000));
  CHECK(page_map_is_consistent<default_pages, 12>(3000));
  CHECK(page_map_is_consistent<tiny_pages, 32>(1100));
}

TEST_CASE("concurrent pushes lose nothing, keep each thread's order, and leak nothing") {
  explore(10'000,
          {"vector.waits_for_page", "vector.waits_for_node", "vector.refused", "vector.ticket_void",
           "vector.short_page_missing", "vector.closed_already", "vector.closed_with_room"},
          [](std::uint64_t seed) { run_traffic(seed, [seed] { sometimes_refuse_allocations(seed); }); });
}

TEST_CASE("a refused allocation leaves no hole in a vector, wherever it falls") {
  if (!on_simulator) return skip("only the simulator can refuse a chosen allocation");
  CHECK(refuse_each_allocation([](std::uint64_t seed, auto arm) { run_traffic(80 * seed, arm); }) > 60);
}

TEST_CASE("two kernels push ids into one vector or many, and each appears once") {
  const std::size_t each = scaled(3'000'000, 100'000, 300);
  for (const std::size_t vectors : {std::size_t{1}, std::size_t{7}, each / 10, 3 * each}) {
    const slab_allocator<Backend> pool({.initial_bytes = small_pool_bytes});
    number_bank bank(vectors, pool);
    bank.reserve(2 * each);
    Backend::concurrently(
        2, [&](int i, stream_ref<Backend> stream) { push_numbers(bank, each, vectors, i * each, stream); });
    CAPTURE(vectors);
    REQUIRE(reported_losses(bank) == 0);
    bank.validate();
    CHECK(holds_numbers(bank, 2 * each));
    CHECK(bank.memory_usage() == pool.bytes_in_use() + (32 * vectors));
  }
}

TEST_CASE("an empty vector costs 32 bytes, also after clear, and a bank may have none") {
  const std::size_t vectors = scaled(2'000'000, 100'000, 50);
  number_bank bank(vectors, small_pool());
  const number_bank none(0, small_pool());
  CHECK(contents(none).empty());
  CHECK(bank.memory_usage() == none.memory_usage() + (32 * vectors));
  push_numbers(bank, 500, 9);
  bank.clear();
  CHECK(bank.size() == 0);
  CHECK(bank.memory_usage() == none.memory_usage() + (32 * vectors));
}

TEST_CASE("a push to a vector that does not exist is refused and reported") {
  const number_bank bank(3, small_pool());
  push_numbers(bank, 40, 4);
  CHECK_THROWS_WITH_AS(bank.wait(), doctest::Contains("10 pushes"), std::out_of_range);
  CHECK_NOTHROW(bank.wait());
  CHECK(bank.size() == 30);
}

TEST_CASE("an overfilled bank counts its losses, and takes everything after reserve") {
  if (on_simulator) return skip("filling a pool takes too long; it refuses chosen allocations instead");
  const std::size_t offered = scaled(2'000'000, 270'000, 0);
  for (const std::size_t vectors : {1, 1000}) {
    number_bank bank(vectors, slab_allocator<Backend>({.initial_bytes = small_pool_bytes}));
    push_numbers(bank, offered, vectors);
    const std::size_t lost = reported_losses(bank);
    CHECK(lost > 0);
    CHECK(lost + bank.size() == offered);
    bank.validate();

    bank.clear();
    bank.reserve(offered);
    push_numbers(bank, offered, vectors);
    CHECK(reported_losses(bank) == 0);
    CHECK(holds_numbers(bank, offered));
  }
}

TEST_CASE("a moved bank keeps its items, and the one that it replaces frees its own") {
  const slab_allocator<Backend> pool = small_pool();
  {
    number_bank first(3, pool);
    number_bank second(5, pool);
    push_numbers(first, 100, 3);
    push_numbers(second, 200, 5);
    second = std::move(first);
    CHECK(holds_numbers(number_bank(std::move(second)), 100));
  }
  CHECK(pool.bytes_in_use() == 0);
}

#ifdef __CUDACC__
TEST_CASE("pushes and flatten run in a graph, and beside a busy stream") {
  const number_bank bank(10);
  const buffer<std::uint64_t, Backend> offsets(11);
  const buffer<std::uint32_t, Backend> values(50'000);
  const auto work = [&](stream_ref<Backend> stream) {
    push_numbers(bank, 10'000, 10, 0, stream);
    bank.flatten_async(offsets.data(), values.data(), stream);
  };
  std::uint64_t expected = 0;
  replay_in_graph(work, [&] { CHECK(offsets.to_vector().back() == (expected += 10'000)); });
  beside_a_busy_default_stream([&](stream_ref<Backend> stream) {
    work(stream);
    bank.wait(stream);
    CHECK(bank.size(stream) == (expected += 10'000));
  });
}

TEST_CASE("a vector may have more than 2^32 items") {
  const std::size_t size = (std::size_t{1} << 32) + 5;
  vector_bank<std::uint8_t, Backend> bank(1);
  bank.reserve(size);
  const auto ref = bank.ref();
  Backend::launch(size - 1, [ref] SLABKIT_HD(std::size_t) { static_cast<void>(ref.push_back(0, 1)); });
  Backend::launch(1, [ref] SLABKIT_HD(std::size_t) { static_cast<void>(ref.push_back(0, 2)); });
  bank.wait();
  CHECK(bank.size() == size);
  const auto last_two = [ref] SLABKIT_HD() { return (10 * ref.at(0, size - 2)) + ref.at(0, size - 1); };
  CHECK(evaluate<int, Backend>(last_two, {}) == 12);
}
#endif
