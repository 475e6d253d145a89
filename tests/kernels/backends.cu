// What every backend must do alike.
#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <numeric>
#include <stdexcept>
#include <vector>

#include <slabkit/kernels/tile.cuh>
#include <slabkit/tests/support/test.cuh>

namespace slabkit::testing {
namespace {

using u32 = std::uint32_t;
using u64 = std::uint64_t;

template <class T>
buffer<T, Backend> zeros(std::size_t size) {
  return buffer<T, Backend>(std::vector<T>(size));
}

struct count_visit {
  u32* visits;
  SLABKIT_HD void operator()(std::size_t index) const { Backend::fetch_add(&visits[index], 1, relaxed{}); }
};

template <class T>
struct use_each_atomic {
  enum word_name : std::uint8_t { added, taken, ored, cleared, highest, swapped, last, earlier };
  T* word;

  SLABKIT_HD void operator()(std::size_t index) const {
    const T bit = T{1} << (index % (8 * sizeof(T)));
    Backend::fetch_add(&word[added], 1, relaxed{});
    Backend::post_add(&word[added], 2, release{});
    Backend::fetch_sub(&word[taken], 1, release{});
    Backend::fetch_or(&word[ored], bit, acquire{});
    if (index % 2 == 0)
      Backend::fetch_and(&word[cleared], ~bit, acq_rel{});
    else
      Backend::post_and(&word[cleared], ~bit, relaxed{});
    Backend::fetch_max(&word[highest], bit, relaxed{});
    T seen = Backend::load(&word[swapped], acquire{});
    while (!Backend::compare_exchange(&word[swapped], seen, seen + 1, acq_rel{})) {
    }
    Backend::fetch_add(&word[earlier], Backend::exchange(&word[last], 1, relaxed{}), relaxed{});
  }
};

struct add_under_a_lock {
  u32* lock;
  u64* total;

  SLABKIT_HD void operator()(std::size_t /*index*/) const {
    for (backoff<Backend> wait; Backend::exchange(lock, 1, acquire{}) != 0;) wait();
    ++*total;
    Backend::store(lock, 0, release{});
  }
};

struct copy_chunk {
  const chunk<u32>* from;
  chunk<u32>* to;

  SLABKIT_HD void operator()(std::size_t i) const {
    Backend::store(&to[i], i % 2 == 0 ? Backend::load(&from[i], relaxed{}) : Backend::load_hint(&from[i]), relaxed{});
  }
};

struct tile_report {
  lane_mask mask, odd, same_third;
  u32 rank, sum;
  u64 leaders_index;
};

struct report_tile {
  tile_report* reports;

  SLABKIT_HD void operator()(std::size_t index) const {
    if (index % 5 == 0) return;
    const auto lanes = tile<Backend>::active();
    const auto lane = static_cast<u32>(lanes.lane());
    lanes.sync();
    reports[index] = {lanes.mask(),
                      lanes.ballot(lane % 2 == 1),
                      lanes.match(u64{lane % 3} << 32),
                      static_cast<u32>(lanes.rank()),
                      lanes.sum(lane),
                      lanes.broadcast(u64{index} << 30) >> 30};
  }
};

TEST_CASE("a launch runs each index once, whatever the count") {
  for (const std::size_t count : {0, 1, 31, 33, 257, 1000}) {
    const auto visits = zeros<u32>(count + 1);
    Backend::launch(count, count_visit{visits.data()});
    std::vector<u32> expected(count, 1);
    expected.push_back(0);
    CHECK(visits.to_vector() == expected);
  }
}

TEST_CASE_TEMPLATE("no atomic update is lost", T, u32, u64) {
  constexpr T threads = 640;
  constexpr T all = std::numeric_limits<T>::max();
  const buffer<T, Backend> words(std::vector<T>{0, 0, 0, all, 0, 0, 0, 0});
  Backend::launch(threads, use_each_atomic<T>{words.data()});
  CHECK(words.to_vector() ==
        std::vector<T>{3 * threads, T{0} - threads, all, 0, all - (all / 2), threads, 1, threads - 1});
}

TEST_CASE("a lock excludes the lanes of one warp, and the kernels of several streams") {
  const auto lock = zeros<u32>(1);
  const auto total = zeros<u64>(1);
  Backend::concurrently(3, [&](int /*which*/, stream_ref<Backend> stream) {
    Backend::launch(70, add_under_a_lock{lock.data(), total.data()}, stream);
  });
  CHECK(fetch<Backend>(total.data()) == 210);
}

TEST_CASE("a chunk moves all of its words") {
  std::vector<u32> words(64);
  std::iota(words.begin(), words.end(), 1);
  const buffer<u32, Backend> from(words);
  const auto to = zeros<u32>(words.size());
  Backend::launch(words.size() / 4,
                  copy_chunk{reinterpret_cast<chunk<u32>*>(from.data()), reinterpret_cast<chunk<u32>*>(to.data())});
  CHECK(to.to_vector() == words);
}

TEST_CASE("the active lanes agree on their tile, and its collectives cover exactly those lanes") {
  const auto reports = zeros<tile_report>(333);
  Backend::launch(reports.size(), report_tile{reports.data()});
  const std::vector<tile_report> seen = reports.to_vector();
  for (std::size_t index = 0; index < seen.size(); ++index) {
    if (index % 5 == 0) continue;
    const u32 lane = index % Backend::warp_size;
    const tile_report& mine = seen[index];
    tile_report expected{};
    for (lane_mask rest = mine.mask; rest != 0; rest = without_first_lane(rest)) {
      const u32 other = first_lane(rest);
      expected.mask |= seen.at(index - lane + other).mask == mine.mask ? 1U << other : 0;
      expected.odd |= (other % 2) << other;
      expected.same_third |= other % 3 == lane % 3 ? 1U << other : 0;
      expected.rank += other < lane ? 1 : 0;
      expected.sum += other;
    }
    CHECK((mine.mask >> lane) % 2 == 1);
    CHECK(std::vector{mine.mask, mine.odd, mine.same_third, mine.rank, mine.sum} ==
          std::vector{expected.mask, expected.odd, expected.same_third, expected.rank, expected.sum});
    CHECK(mine.leaders_index == index - lane + first_lane(mine.mask));
  }
}

TEST_CASE("an exception from concurrent work reaches the caller") {
  const auto second_throws = [](int which, stream_ref<Backend> /*stream*/) {
    if (which == 1) throw std::domain_error("from the second");
  };
  CHECK_THROWS_AS(Backend::concurrently(3, second_throws), std::domain_error);
}

TEST_CASE("a buffer keeps its contents across a move, and refuses an impossible size") {
  const std::vector<bool> flags{true, false, true};
  buffer<bool, Backend> first(flags);
  const buffer<bool, Backend> second = std::move(first);
  CHECK(second.to_vector() == flags);
  CHECK(buffer<u64, Backend>().to_vector().empty());
  CHECK_THROWS_AS((buffer<u64, Backend>(std::numeric_limits<std::size_t>::max() / 4)), std::length_error);
}

TEST_CASE("an address space grows in place, up to its reservation") {
  constexpr std::size_t step = 2 << 20;
  Backend::address_space space(2 * step);
  space.commit(step);
  auto* const words = reinterpret_cast<u32*>(space.data());
  Backend::zero(words, sizeof(u32));
  Backend::launch(1, count_visit{words});
  space.commit(2 * step);
  Backend::zero(space.data() + step, step);
  CHECK(fetch<Backend>(words) == 1);
  CHECK_THROWS_AS(space.commit(3 * step), out_of_memory);
}

}  // namespace
}  // namespace slabkit::testing
