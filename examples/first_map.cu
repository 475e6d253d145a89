// A map filled by one bulk call, changed from inside a kernel, and read back in order.
#include <cstddef>
#include <cstdio>
#include <vector>

#include <slabkit/structures/slab_map.cuh>

using Backend = SLABKIT_BACKEND;  // slabkit::gpu under nvcc, and otherwise slabkit::cpu.

int main() {
  slabkit::slab_map<int, float, Backend> prices;
  const slabkit::buffer<int, Backend> keys(std::vector{30, 10, 20});
  const slabkit::buffer<float, Backend> values(std::vector{3.0F, 1.0F, 2.0F});
  prices.insert(keys.begin(), keys.end(), values.begin());  // A bulk call.

  const auto ref = prices.ref();  // Any thread of any kernel may use it.
  Backend::launch(1000, [=] SLABKIT_HD(std::size_t i) {
    if (const auto below = ref.floor(25)) static_cast<void>(ref.insert(100 + static_cast<int>(i), below->second));
  });
  prices.wait();  // Throws if the pool was too small.

  std::printf("%zu pairs, up to key %d\n", prices.size(), prices.back()->first);
  return prices.size() == 1003 && prices.back()->first == 1099 && prices.back()->second == 2.0F ? 0 : 1;
}
