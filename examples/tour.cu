// One short use of each structure. The manual's snippets are cut from here.
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include <slabkit/allocators/slab_allocator.cuh>
#include <slabkit/kernels/fill.cuh>
#include <slabkit/kernels/moments.cuh>
#include <slabkit/structures/queue.cuh>
#include <slabkit/structures/ring_bank.cuh>
#include <slabkit/structures/slab_map.cuh>
#include <slabkit/structures/vector_bank.cuh>

using Backend = SLABKIT_BACKEND;
template <class T>
using buffer = slabkit::buffer<T, Backend>;

void expect(bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error("wrong: " + what);
}

void use_the_pool() {
  slabkit::slab_allocator<Backend> pool({.initial_bytes = 64 << 20, .max_bytes = 8ULL << 30});
  const auto ref = pool.ref();  // Pass it to kernels by value.
  Backend::launch(1000, [=] SLABKIT_HD(std::size_t) {
    void* block = ref.allocate(100);  // 128 bytes, or null when the pool is full.
    ref.deallocate(block);            // From this thread or any other.
  });
  expect(pool.bytes_in_use() == 0, "the bytes in use");
}

void use_maps() {
  const slabkit::slab_allocator<Backend> pool;
  slabkit::slab_map<int, float, Backend> map;                  // In a pool of its own.
  slabkit::slab_multimap<int, float, Backend> multimap(pool);  // In a shared pool, which it keeps alive.
  slabkit::slab_set<int, Backend, cuda::std::greater<int>> descending;

  const buffer<int> keys(std::vector{1, 2, 2, 3});
  const buffer<float> values(std::vector{1.0F, 2.0F, 2.5F, 3.0F});
  const buffer<std::uint64_t> erased(1);
  const Backend::stream stream{};
  map.insert_async(keys.begin(), keys.end(), values.begin(), stream);
  map.erase_async(keys.begin(), keys.begin() + 2, erased.data(), stream);  // A std::uint64_t*.
  map.wait(stream);
  expect(erased.to_vector()[0] == 2 && map.size() == 1, "the map");

  multimap.insert(keys.begin(), keys.end(), values.begin());
  descending.insert(keys.begin(), keys.end());
  expect(multimap.size() == 4 && descending.front() == 3, "the multimap or the set");
}

void use_a_queue() {
  const buffer<int> items(std::vector{1, 2, 3});
  slabkit::queue<int, Backend> jobs;
  jobs.reserve(1'000'000);
  jobs.push(items.begin(), items.end());  // In order, growing the pool.

  const auto ref = jobs.ref();
  Backend::launch(1, [=] SLABKIT_HD(std::size_t) {
    const cuda::std::optional<int> job = ref.try_pop();   // Nothing if the queue is empty.
    if (job) static_cast<void>(ref.try_push(*job * 10));  // False if the pool is full.
  });

  const std::size_t taken = jobs.pop(items.begin(), 3);  // In order; a stack gives its top first.
  expect(taken == 3 && items.to_vector() == std::vector{2, 3, 10}, "the queue");
}

void use_a_vector_bank() {
  slabkit::vector_bank<int, Backend> hits(10'000);  // 10,000 empty vectors.
  const auto ref = hits.ref();
  Backend::launch(100, [=] SLABKIT_HD(std::size_t which) {
    if (ref.push_back(which, 7)) static_cast<void>(ref.push_back(which, ref.at(which, ref.size(which) - 1) + 1));
  });
  hits.wait();

  const slabkit::buffer<std::uint64_t, Backend> offsets(hits.count() + 1);
  const slabkit::buffer<int, Backend> values(hits.size());
  hits.flatten(offsets.data(), values.data());
  expect(offsets.to_vector().back() == 200 && values.to_vector().back() == 8, "the vector bank");
}

void use_a_ring_bank() {
  const buffer<float> out(500 * 64);
  const buffer<std::size_t> sizes(500);
  slabkit::ring_bank<float, Backend> windows(500, 64);  // 500 windows of 64 samples.
  windows.push(std::vector(500, 1.0F));                 // One each: an iterator, or a span or vector on the host.

  const auto ref = windows.ref();
  Backend::launch(1, [=] SLABKIT_HD(std::size_t which) {
    const float newest = ref.at(which, 0);  // The age must be below ref.size(which).
    ref.push(which, newest + 2);            // One window alone.
  });

  windows.copy_to(out.data());                   // Window i from out[i * width()], oldest first.
  windows.sizes(sizes.data());                   // How many samples each holds.
  const auto statistics = windows.statistics();  // A std::vector; or pass a pointer to write to.
  expect(out.to_vector()[1] == 3 && sizes.to_vector()[0] == 2 && statistics[0].mean() == 2, "the ring bank");
}

void use_flat_kernels() {
  const std::size_t rows = 2;
  const std::size_t columns = 3;
  const buffer<float> values(rows * columns);
  slabkit::fill<Backend>(values.begin(), values.end(), 1.5F);  // Pointers, at any alignment.

  const std::vector<float> host_values = values.to_vector();
  const std::vector<std::size_t> host_offsets{0, 2, 6};
  const buffer<std::size_t> offsets(host_offsets);
  const buffer<slabkit::row_moments> results(rows);
  slabkit::row_moments* const out = results.data();
  slabkit::moments<Backend>(values.begin(), rows, columns, out);  // Equal rows, one after another.
  slabkit::moments<Backend>(values.begin(), values.end(), offsets.begin(), offsets.end(), out);  // n + 1 offsets.
  const std::vector<slabkit::row_moments> equal = slabkit::moments<Backend>(host_values, columns);
  const std::vector<slabkit::row_moments> ragged = slabkit::moments<Backend>(host_values, host_offsets);
  expect(results.to_vector()[1].sum == 6 && equal[1].sum == 4.5 && ragged[0].sum == 3, "the moments");
}

int main() {
  use_the_pool();
  use_maps();
  use_a_queue();
  use_a_vector_bank();
  use_a_ring_bank();
  use_flat_kernels();
  std::cout << "Every result was right.\n";
}
