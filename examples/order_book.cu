// The sell side of an order book: a multimap from prices to orders. One stream places orders and another cancels some,
// while a third asks how much is on offer.
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <vector>

#include <slabkit/structures/slab_map.cuh>

using Backend = SLABKIT_BACKEND;
using price = std::uint32_t;
using order = std::uint32_t;

constexpr order resting = Backend::on_host ? 2000 : 20'000;  // In the book at the start. As many again then arrive.
constexpr price lowest = 10'000;
constexpr price levels = 251;

SLABKIT_HD price price_of(order id) { return lowest + ((id * 7919) % levels); }
SLABKIT_HD bool is_cancelled(order id) { return id < resting && id % 3 == 0; }

int main() {
  slabkit::slab_multimap<price, order, Backend> book;
  book.reserve(2 * std::size_t{resting});
  const auto ref = book.ref();
  const auto place = [ref](order first, slabkit::stream_ref<Backend> stream) {
    Backend::launch(
        resting,
        [ref, first] SLABKIT_HD(order i) {
          static_cast<void>(ref.insert(price_of(first + i), first + i));  // `wait` reports any that fail.
        },
        stream);
  };
  place(0, {});
  book.wait();

  const auto cancel = [ref] SLABKIT_HD(order id) {
    if (is_cancelled(id)) ref.erase(price_of(id), id);
  };
  // A reader may or may not see an order that comes or goes meanwhile, but it never misses one that stays.
  const slabkit::buffer<order, Backend> staying(levels);
  order* const out = staying.data();
  const auto read = [ref, out] SLABKIT_HD(price level) {
    out[level] = 0;
    ref.for_each_equal(lowest + level, [&](order id) { out[level] += id < resting && !is_cancelled(id) ? 1 : 0; });
  };
  Backend::concurrently(3, [&](int role, slabkit::stream_ref<Backend> stream) {
    if (role == 0) place(resting, stream);
    if (role == 1) Backend::launch(resting, cancel, stream);
    if (role == 2) Backend::launch(levels, read, stream);
  });
  book.wait();
  std::cout << book.size() << " orders are open, and the best price is " << book.front().value().first << ".\n";

  std::vector<order> expected_staying(levels);
  std::size_t expected_size = 0;
  for (order id = 0; id < 2 * resting; ++id) {
    if (is_cancelled(id)) continue;
    ++expected_size;
    if (id < resting) ++expected_staying[price_of(id) - lowest];
  }
  return staying.to_vector() == expected_staying && book.size() == expected_size ? 0 : 1;
}
