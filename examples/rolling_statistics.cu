// 500 live series in sliding windows. Each tick's samples arrive on the host, and their statistics go back to it.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <deque>
#include <iostream>
#include <numeric>
#include <random>
#include <vector>

#include <slabkit/structures/ring_bank.cuh>

using Backend = SLABKIT_BACKEND;

bool agrees(const slabkit::window_statistics<double>& found, const std::deque<double>& window) {
  const double mean = std::accumulate(window.begin(), window.end(), 0.0) / window.size();
  double deviations = 0;
  for (const double sample : window) deviations += (sample - mean) * (sample - mean);
  const auto [lowest, highest] = std::minmax_element(window.begin(), window.end());
  return found.count == window.size() && std::abs(found.mean() - mean) < 1e-9 &&
         std::abs(found.variance() - (deviations / window.size())) < 1e-9 && found.minimum == *lowest &&
         found.maximum == *highest;
}

int main() {
  slabkit::ring_bank<double, Backend> windows(500, 60);
  std::vector<std::deque<double>> plain(windows.count());

  std::mt19937 random(1);
  std::normal_distribution<double> change;
  std::vector<double> samples(windows.count(), 100);
  for (int tick = 1; tick <= 150; ++tick) {
    for (double& sample : samples) sample += change(random);

    windows.push(samples);
    const std::vector<slabkit::window_statistics<double>> statistics = windows.statistics();

    if (tick % 50 == 0) {
      std::cout << "tick " << tick << ": the last " << statistics[0].count << " samples of series 0 have mean "
                << statistics[0].mean() << " and variance " << statistics[0].variance() << '\n';
    }
    for (std::size_t i = 0; i < windows.count(); ++i) {
      plain[i].push_back(samples[i]);
      if (plain[i].size() > windows.width()) plain[i].pop_front();
      if (!agrees(statistics[i], plain[i])) return 1;
    }
  }
}
