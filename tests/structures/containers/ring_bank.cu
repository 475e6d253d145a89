#include <algorithm>
#include <cmath>
#include <cstdint>
#include <deque>
#include <numeric>
#include <random>
#include <stdexcept>
#include <vector>

#include <slabkit/structures/ring_bank.cuh>
#include <slabkit/tests/structures/containers/scenarios.cuh>

using namespace slabkit;
using namespace slabkit::testing;

namespace {

using number_bank = ring_bank<double, Backend>;

void push_alone(const number_bank& bank, std::size_t which, double sample, std::size_t times = 1) {
  const auto ref = bank.ref();
  Backend::launch(1, [ref, which, sample, times] SLABKIT_HD(std::size_t) {
    for (std::size_t i = 0; i < times; ++i) ref.push(which, sample + static_cast<double>(i));
  });
}

std::vector<double> newest_first(const number_bank& bank, std::size_t which, std::size_t size) {
  const buffer<double, Backend> out(size);
  const auto ref = bank.ref();
  const auto to = out.data();
  Backend::launch(size, [ref, which, to] SLABKIT_HD(std::size_t age) { to[age] = ref.at(which, age); });
  return out.to_vector();
}

void check_statistics(const window_statistics<double>& found, const std::deque<double>& window) {
  REQUIRE(found.count == window.size());
  if (window.empty()) return;
  const long double mean = std::accumulate(window.begin(), window.end(), 0.0L) / window.size();
  long double deviations = 0;
  for (const double sample : window) deviations += (sample - mean) * (sample - mean);
  CHECK(found.mean() == doctest::Approx(mean).epsilon(1e-13));
  CHECK(found.variance() == doctest::Approx(deviations / window.size()).epsilon(1e-9));
  CHECK(found.minimum == *std::min_element(window.begin(), window.end()));
  CHECK(found.maximum == *std::max_element(window.begin(), window.end()));
}

void check_against(const number_bank& bank, const std::vector<std::deque<double>>& model) {
  const double untouched = -1;
  std::vector<double> expected(bank.count() * bank.width(), untouched);
  const buffer<double, Backend> copy(expected);
  const buffer<std::size_t, Backend> sizes(bank.count());
  bank.copy_to(copy.data());
  bank.sizes(sizes.data());
  const auto statistics = bank.statistics();
  for (std::size_t i = 0; i < model.size(); ++i) {
    std::copy(model[i].begin(), model[i].end(), expected.begin() + (i * bank.width()));
    CHECK(fetch<Backend>(sizes.data() + i) == model[i].size());
    CHECK(newest_first(bank, i, model[i].size()) == std::vector(model[i].rbegin(), model[i].rend()));
    check_statistics(statistics[i], model[i]);
  }
  CHECK(copy.to_vector() == expected);
}

/// Two kernels push rising numbers to the same windows, while a third reads.
struct traffic {
  static constexpr std::size_t windows = scaled(500, 2, 2);
  static constexpr std::size_t rounds = scaled(200, 2000, 3);

  ring_bank_ref<parcel, Backend> bank;
  std::uint64_t* faults;
  std::size_t kernel;

  SLABKIT_HD void operator()(std::size_t which) const {
    std::uint64_t latest[2] = {};
    for (std::uint64_t round = 1; round <= rounds; ++round) {
      if (kernel < 2) {
        bank.push(which, parcel::of((2 * round) + kernel));
      } else if (bank.size(which) == bank.width()) {
        const std::uint64_t id = bank.at(which, bank.width() - 1).id();
        if (id == parcel::damaged || id < latest[id % 2]) Backend::fetch_add(faults, 1, relaxed{});
        latest[id % 2] = id;
      }
    }
  }
};

void run_traffic(std::uint64_t seed) {
  const ring_bank<parcel, Backend> bank(traffic::windows, seed % 3 == 0 ? 2 * traffic::rounds : seed % 3);
  const buffer<std::uint64_t, Backend> faults(std::vector<std::uint64_t>{0});
  Backend::concurrently(3, [&](std::size_t kernel, stream_ref<Backend> stream) {
    Backend::launch(traffic::windows, traffic{bank.ref(), faults.data(), kernel}, stream);
  });
  bank.validate();
  expect(faults.to_vector()[0] == 0, "a reader sees whole samples, and never goes back in time");

  const buffer<parcel, Backend> copy(bank.count() * bank.width());
  bank.copy_to(copy.data());
  const std::vector<parcel> samples = copy.to_vector();
  for (std::size_t which = 0; which < bank.count(); ++which) {
    std::uint64_t round[2] = {traffic::rounds, traffic::rounds};
    for (std::size_t rank = bank.width(); rank-- > 0;) {
      const std::uint64_t id = samples[(which * bank.width()) + rank].id();
      expect(id / 2 == round[id % 2]--, "a window holds each writer's latest samples, in order");
    }
  }
}

}  // namespace

TEST_CASE("windows agree with deques as they fill and slide, together or alone") {
  for (const std::size_t width : {1, 5, 32}) {
    number_bank bank(7, width);
    std::vector<std::deque<double>> model(bank.count());
    std::mt19937 random(width);
    const auto next_for = [&](std::size_t which) {
      if (model[which].size() == width) model[which].pop_front();
      return model[which].emplace_back(1e9 + static_cast<double>(random() % 1000) / 8);
    };
    for (std::size_t step = 0; step < (2 * width) + 3; ++step) {
      if (step % 4 == 0) check_against(bank, model);
      const std::size_t lone = random() % bank.count();
      push_alone(bank, lone, next_for(lone));
      std::vector<double> samples;
      for (std::size_t i = 0; i < bank.count(); ++i) samples.push_back(next_for(i));
      step % 2 == 0 ? bank.push(samples) : bank.push(buffer<double, Backend>(samples).data());
    }
    bank.clear();
    check_against(bank, std::vector<std::deque<double>>(bank.count()));
  }
}

TEST_CASE("wide windows that are full, part full and empty have the right statistics") {
  const number_bank bank(4, scaled(40'000, 40'000, 40));
  std::vector<std::deque<double>> model(bank.count());
  const std::size_t pushes[] = {bank.width() / 2, bank.width() + 7, 0, 3};
  for (std::size_t i = 0; i < bank.count(); ++i) {
    push_alone(bank, i, 0, pushes[i]);
    for (std::size_t n = pushes[i] - std::min(pushes[i], bank.width()); n < pushes[i]; ++n) model[i].push_back(n);
  }
  check_against(bank, model);
}

TEST_CASE("concurrent pushes to a window all land, and readers never see half a sample") {
  explore(10'000, {"ring_bank.push_waits", "ring_bank.read_again"}, run_traffic);
}

TEST_CASE("a NaN spoils a window's sums only until it slides out") {
  number_bank bank(1, 2);
  bank.push(std::vector<double>{NAN});
  bank.push(std::vector<double>{3});
  CHECK(std::isnan(bank.statistics()[0].sum));
  CHECK(bank.statistics()[0].minimum == 3);
  bank.push(std::vector<double>{5});
  check_against(bank, {{3, 5}});
}

TEST_CASE("a ring bank refuses impossible shapes, and the wrong number of samples") {
  CHECK_THROWS_AS(number_bank(3, 0), std::invalid_argument);
  CHECK_THROWS_AS(number_bank(SIZE_MAX / 2, 3), std::length_error);
  number_bank bank(3, 2);
  CHECK_THROWS_WITH(bank.push(std::vector<double>(2)), doctest::Contains("2 samples for 3 windows"));
  number_bank none(0, 2);
  none.push(std::vector<double>());
  CHECK(none.statistics().empty());
}

#ifdef __CUDACC__
TEST_CASE("each launch of a graph advances the windows") {
  number_bank bank(2, 2);
  const buffer<double, Backend> samples(std::vector<double>{1, 2});
  const buffer<window_statistics<double>, Backend> statistics(2);
  std::size_t launches = 0;
  replay_in_graph(
      [&](stream_ref<Backend> stream) {
        bank.push_async(samples.data(), stream);
        bank.statistics_async(statistics.data(), stream);
      },
      [&] { CHECK(statistics.to_vector()[1].sum == (++launches == 1 ? 2 : 4)); });
}
#endif
