// A producer kernel and a consumer kernel on two streams, sharing a queue.
//
// CUDA does not promise that two kernels run at once, so the consumer must not spin until the producer has delivered.
// It takes what is there, and runs once more after the producer has finished.
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <vector>

#include <slabkit/structures/queue.cuh>

using Backend = SLABKIT_BACKEND;

SLABKIT_HD std::uint32_t collatz_steps(std::uint64_t number) {
  std::uint32_t steps = 0;
  for (; number > 1; ++steps) number = number % 2 == 0 ? number / 2 : (3 * number) + 1;
  return steps;
}

int main() {
  constexpr std::size_t jobs = Backend::on_host ? 5000 : 500'000;
  constexpr std::size_t consumers = jobs / 64;

  slabkit::queue<std::uint32_t, Backend> waiting;
  waiting.reserve(jobs);
  const slabkit::buffer<std::uint32_t, Backend> results{std::vector<std::uint32_t>(jobs)};

  const auto ref = waiting.ref();
  std::uint32_t* const steps = results.data();
  const auto produce = [ref] SLABKIT_HD(std::size_t job) {
    static_cast<void>(ref.try_push(static_cast<std::uint32_t>(job)));  // `wait` reports any that fail.
  };
  const auto consume = [ref, steps] SLABKIT_HD(std::size_t) {
    while (const auto job = ref.try_pop()) steps[*job] += collatz_steps(*job);
  };

  Backend::concurrently(2, [&](int role, slabkit::stream_ref<Backend> stream) {
    role == 0 ? Backend::launch(jobs, produce, stream) : Backend::launch(consumers, consume, stream);
  });
  std::cout << jobs - waiting.size() << " of " << jobs << " jobs were taken by the consumer's first run.\n";
  Backend::launch(consumers, consume);
  waiting.wait();

  std::vector<std::uint32_t> expected;
  for (std::size_t job = 0; job < jobs; ++job) expected.push_back(collatz_steps(job));
  return results.to_vector() == expected ? 0 : 1;
}
