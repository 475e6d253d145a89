// What the conformance suite cannot see: the digests in the links, the towers' heights, and the checks of `validate`.
#include <algorithm>
#include <cstdint>
#include <limits>
#include <random>
#include <vector>

#include <slabkit/structures/skip_list.cuh>
#include <slabkit/tests/support/test.cuh>

namespace slabkit::testing {
namespace {

using detail::towers::digest_of;
using list = skip_list<std::uint32_t, std::uint32_t, Backend>;
using nodes = detail::towers::nodes<std::uint32_t, std::uint32_t, Backend, list::key_compare, skip_tuning>;

/// Sorted numbers of both signs and every magnitude, with the type's extremes.
template <class Key>
std::vector<Key> numbers() {
  std::mt19937_64 random(1);
  std::vector<Key> keys{std::numeric_limits<Key>::lowest(), 0, std::numeric_limits<Key>::max()};
  for (int i = 0; i < 20'000; ++i) keys.push_back(static_cast<Key>(static_cast<std::int64_t>(random()) >> (i % 64)));
  std::ranges::sort(keys);
  return keys;
}

void fill(list& map, std::uint32_t count, std::uint32_t step) {
  std::vector<std::uint32_t> keys(count);
  std::ranges::generate(keys, [next = 0U, step]() mutable { return next += step; });
  const buffer<std::uint32_t, Backend> batch(keys);
  map.insert(batch.begin(), batch.end(), batch.begin());
}

TEST_CASE_TEMPLATE("a digest fits in a link, and never falls as the key rises", Key, std::int8_t, std::uint32_t,
                   std::int32_t, std::uint64_t, std::int64_t, float, double) {
  const std::vector<Key> keys = numbers<Key>();
  const auto digest = [](Key key) { return digest_of<cuda::std::less<Key>>(key); };
  CHECK(std::ranges::is_sorted(keys, {}, digest));
  CHECK(digest(keys.back()) <= detail::towers::greatest_digest);
  CHECK(digest(Key{8}) < digest(Key{16}));
}

TEST_CASE("evenly spaced keys get towers of the expected heights, and fit in what was reserved") {
  constexpr std::uint32_t count = 1 << 14;
  for (const std::uint32_t step : {1U, 1U << 8, 1U << 17}) {
    const slab_allocator<Backend> pool({.initial_bytes = 0});
    list map(pool);
    map.reserve(count);
    const std::size_t reserved = pool.bytes_reserved();
    const std::size_t empty = map.memory_usage();
    fill(map, count, step);
    CHECK(static_cast<double>(map.memory_usage() - empty) / count ==
          doctest::Approx(nodes::mean_bytes()).epsilon(0.03));
    CHECK(pool.bytes_reserved() == reserved);
  }
}

TEST_CASE("validate names the invariant that a damaged link breaks") {
  using detail::towers::link;
  const slab_allocator<Backend> pool;
  list map(pool);
  fill(map, 100, 8);
  const detail::towers::handle head = map.view().core.start(0, 1);
  auto& state = *reinterpret_cast<nodes::state*>(pool.ref().base() + (std::size_t{head} * alignof(nodes::state)));

  const auto check_damage = [&](int level, std::uint64_t flipped, const char* invariant) {
    state.links[level].word ^= flipped;
    CHECK_THROWS_WITH_AS(map.validate(), doctest::Contains(invariant), broken_invariant);
    state.links[level].word ^= flipped;
  };
  check_damage(0, link::mark, "no marked node stays linked");
  check_damage(0, link::rising, "every tower is finished");
  check_damage(0, link::to(0, 1).word, "the digest of its successor's key");
  check_damage(1, state.links[1].word, "exactly the nodes that are tall enough");
  map.validate();
}

}  // namespace
}  // namespace slabkit::testing
