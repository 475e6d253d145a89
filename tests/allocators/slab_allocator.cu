#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>

#include <slabkit/tests/allocators/workloads.cuh>

namespace slabkit::testing {

static_assert(std::is_trivially_copyable_v<pool_ref> && !std::is_copy_constructible_v<pool_type>);

TEST_CASE("a request gets the smallest class that holds it") {
  std::size_t wrong = 0;
  std::size_t previous = 0;
  for (std::size_t bytes = 1; bytes <= 64 * kib; ++bytes) {
    const std::size_t given = pool_type::block_bytes(bytes);
    const bool tight = given == previous || bytes == previous + 1;
    const bool fits =
        given >= bytes && given <= std::max<std::size_t>(16, bytes > 256 ? bytes * 3 / 2 : std::bit_ceil(bytes));
    wrong += fits && tight ? 0 : 1;
    previous = given;
  }
  CHECK(wrong == 0);
  CHECK(pool_type::block_bytes(0) == 0);
  CHECK(pool_type::block_bytes((64 * kib) + 1) == 0);
}

TEST_CASE("blocks of every size are aligned, apart and counted") {
  const std::size_t count = scaled(70, 70, 5);
  const pool_type pool = fixed_pool(count * 128 * kib);
  for (std::size_t bytes = 1; bytes <= 64 * kib; bytes = pool_type::block_bytes(bytes) + 1) {
    CAPTURE(bytes);
    const block_list blocks = allocate_blocks(pool.ref(), bytes, count);
    const std::vector<std::uintptr_t> sorted = addresses(blocks);
    const std::size_t size = pool_type::block_bytes(bytes);
    REQUIRE(sorted.size() == count);
    CHECK(are_apart(sorted, size));
    CHECK(std::ranges::all_of(sorted, [=](auto address) { return address % std::min(size, std::size_t{128}) == 0; }));
    CHECK(sorted.front() > reinterpret_cast<std::uintptr_t>(pool.ref().base()));
    CHECK(pool.bytes_in_use() == count * size);
    free_blocks(pool.ref(), blocks);
    CHECK(pool.bytes_in_use() == 0);
  }
}

TEST_CASE("few lanes and many, in turn, get blocks of the sizes that leave a gap in their pages") {
  for (const bool lists : {true, false}) {
    const pool_type pool({.initial_bytes = 16 * mib, .max_bytes = 16 * mib, .per_warp_lists = lists});
    for (const std::size_t bytes : {384, 1536, 3072, 12288, 49152}) {
      CAPTURE(bytes);
      const block_list one = allocate_blocks(pool.ref(), bytes, 1);
      const block_list many = allocate_blocks(pool.ref(), bytes, 32);
      const block_list more = allocate_blocks(pool.ref(), bytes, 23, 2);
      const std::vector<std::uintptr_t> all = addresses(one, many, more);
      CHECK(all.size() == 1 + 32 + 46);
      CHECK(are_apart(all, bytes));
    }
  }
}

TEST_CASE("a size of zero or above the limit gets null") {
  const pool_type pool = fixed_pool(mib);
  for (const std::size_t bytes : {std::size_t{0}, (64 * kib) + 1, (std::size_t{1} << 32) + 16, ~std::size_t{0}}) {
    CHECK(addresses(allocate_blocks(pool.ref(), bytes, 3)).empty());
  }
  const pool_type tiny = fixed_pool(16 * kib);
  CHECK(tiny.max_block_bytes() == 4 * kib);
  CHECK(addresses(allocate_blocks(tiny.ref(), (4 * kib) + 1, 3)).empty());
  CHECK(pool.bytes_in_use() + tiny.bytes_in_use() == 0);
}

TEST_CASE("a pool refuses limits that it cannot keep") {
  CHECK_THROWS_AS(pool_type({.max_bytes = 100}), std::invalid_argument);
  CHECK_THROWS_AS(pool_type({.max_bytes = pool_options::limit_bytes + 1}), std::invalid_argument);
  pool_type pool({.max_bytes = mib});
  CHECK(pool.bytes_reserved() == mib);
  CHECK_THROWS_AS(pool.reserve(mib + 1), out_of_memory);
  CHECK_FALSE(pool.make_room(std::numeric_limits<std::size_t>::max()));
  CHECK_FALSE(pool.grow());
}

TEST_CASE("a pool fills to 97 percent, again in another size, and again after seven eighths are freed") {
  for (const bool lists : {true, false}) {
    const std::size_t capacity = scaled(lists ? 256 * mib : 16 * mib, 8 * mib, 64 * kib);
    const pool_type pool({.initial_bytes = capacity, .max_bytes = capacity, .per_warp_lists = lists});
    for (const std::size_t bytes : {128, 512}) {
      CAPTURE(bytes);
      const std::size_t blocks = capacity / bytes;
      const block_list first = allocate_blocks(pool.ref(), bytes, blocks + (blocks / 8));
      CHECK(pool.bytes_in_use() >= capacity * 97 / 100);

      free_blocks(pool.ref(), first, 7);
      const block_list second = allocate_blocks(pool.ref(), bytes, blocks);
      const std::vector<std::uintptr_t> both = addresses(first, second);
      CHECK(both.size() >= blocks * 97 / 100);
      CHECK(are_apart(both, bytes));
      CHECK(pool.bytes_in_use() == both.size() * bytes);
      free_blocks(pool.ref(), first);
      free_blocks(pool.ref(), second);
    }
    CHECK(pool.bytes_in_use() == 0);
  }
}

TEST_CASE("runs of several pages in the lists of a large pool come back") {
  const pool_type pool = fixed_pool(scaled(8192 * mib, 16 * mib, 8 * mib));
  for (const std::size_t bytes : {128, 16, 1024}) {
    const std::size_t count = scaled(1 << 19, 1 << 12, 200);
    const block_list blocks = allocate_blocks(pool.ref(), bytes, count / 4, 4);
    const std::vector<std::uintptr_t> sorted = addresses(blocks);
    CHECK(sorted.size() == count);
    CHECK(are_apart(sorted, bytes));
    CHECK(pool.bytes_in_use() == count * bytes);
    free_blocks(pool.ref(), blocks);
  }
  pool.share().collect();
  CHECK(pool.statistics().bytes_vacant == pool.bytes_reserved());
}

TEST_CASE("one warp obtains every block that a whole kernel has freed") {
  const std::size_t capacity = scaled(32 * mib, 2 * mib, 64 * kib);
  const pool_type pool = fixed_pool(capacity);
  for (const std::size_t bytes : {128, 1024}) {
    free_blocks(pool.ref(), allocate_blocks(pool.ref(), 128, capacity / 128));
    const block_list blocks = allocate_blocks(pool.ref(), bytes, 32, capacity / bytes / 32);
    // The simulator parts a warp's lanes, and then one may get null while another has the last blocks in hand.
    const block_list rest = allocate_blocks(pool.ref(), bytes, 1, on_simulator ? 32 : 0);
    CHECK(addresses(blocks, rest).size() == capacity / bytes);
    CHECK(addresses(allocate_blocks(pool.ref(), 16, 1)).empty());
    free_blocks(pool.ref(), blocks);
    free_blocks(pool.ref(), rest);
  }
}

TEST_CASE("blocks that were freed in a scattered order serve another size, with or without collect") {
  const std::size_t capacity = scaled(256 * mib, 2 * mib, 64 * kib);
  pool_type pool = fixed_pool(capacity);
  for (const std::size_t bytes : {128, 512, 256, 1024}) {
    CAPTURE(bytes);
    const block_list blocks = allocate_blocks(pool.ref(), bytes, capacity / bytes);
    CHECK(pool.bytes_in_use() >= capacity * 97 / 100);
    CHECK(are_apart(addresses(blocks), bytes));
    if (bytes != 256) pool.collect();  // Which lets the frees be quiet again.
    free_scattered(pool.ref(), blocks);
    CHECK(pool.bytes_in_use() == 0);
    if (bytes == 512) pool.collect();
  }
  CHECK(is_all_free(pool));
}

TEST_CASE("blocks lie close together in a large pool, and freed ones are used again first") {
  const pool_type pool = fixed_pool(scaled(8192 * mib, 256 * mib, 16 * mib));
  const std::size_t threads = scaled(1 << 12, 8, 32);
  const std::size_t each = scaled(256, 4096, 256);
  std::vector<std::uintptr_t> all;
  for (int round = 0; round < 6; ++round) {
    const block_list blocks = allocate_blocks(pool.ref(), 128, threads, each);
    const std::vector<std::uintptr_t> sorted = addresses(blocks);
    all.insert(all.end(), {sorted.front(), sorted.back()});
    free_blocks(pool.ref(), blocks);
  }
  // The lists keep some of the blocks, most of all in the simulator, whose warp moves among homes.
  CHECK(std::ranges::max(all) - std::ranges::min(all) <= scaled(3, 2, 4) * threads * each * 128);
}

TEST_CASE("one block of each of a few sizes costs the other sizes a page each") {
  const std::size_t capacity = scaled(64 * mib, 2 * mib, 64 * kib);
  const pool_type pool = fixed_pool(capacity);
  std::vector<block_list> kept;
  for (const std::size_t bytes : {16, 64, 3000}) kept.push_back(allocate_blocks(pool.ref(), bytes, 1));
  const std::size_t rest = (capacity - (kept.size() * pool.max_block_bytes())) / 256;
  CHECK(addresses(allocate_blocks(pool.ref(), 256, 32, rest / 32)).size() == rest / 32 * 32);
}

TEST_CASE("no stamp is overwritten when odd lanes allocate while even lanes free") {
  const pool_type pool = fixed_pool(scaled(64 * mib, 4 * mib, mib));
  for (const std::size_t threads : {1, 31, 33}) {
    const outcome seen = run<stamp_and_free>(pool.ref(), {.threads = threads, .rounds = 6, .doublings = 4});
    CHECK(seen.allocated == threads * 6);
    CHECK(seen.damaged == 0);
  }
  CHECK(is_all_free(pool));
}

TEST_CASE("no stamp is overwritten by four streams, in a roomy pool or in one that is too small") {
  const workload plan{
      .threads = scaled(1 << 16, 1 << 9, 40), .kernels = 4, .rounds = on_simulator ? 3 : 24, .doublings = 8};
  for (const bool roomy : {true, false}) {
    const pool_type pool =
        fixed_pool(roomy ? scaled(1024 * mib, 16 * mib, 4 * mib) : scaled(16 * mib, 16 * kib, 16 * kib));
    const outcome seen = run<stamp_and_free>(pool.ref(), plan);
    CHECK(seen.damaged == 0);
    CHECK(seen.allocated > 0);
    if (roomy) CHECK(seen.refused == 0);
    CHECK(pool.bytes_in_use() == 0);
    CHECK(is_all_free(pool));
  }
}

TEST_CASE("the lanes of one warp may use different pools") {
  const pool_type even = fixed_pool(mib);
  const pool_type odd = fixed_pool(mib);
  const block_list blocks(64);
  for (const int phase : {0, 1, 0, 2}) {
    const auto one = even.ref();
    const auto other = odd.ref();
    auto* const list = blocks.data();
    Backend::launch(64, [=] SLABKIT_HD(std::size_t i) {
      const pool_ref pool = i % 2 == 0 ? one : other;
      if (phase == 0)
        list[i] = pool.allocate(128);
      else if (phase == 1)
        pool.deallocate(list[i]);
      else
        pool.pin().retire(list[i]);
    });
    CHECK(even.bytes_in_use() == (phase == 0 ? 32 * 128 : 0));
    CHECK(odd.bytes_in_use() == (phase == 0 ? 32 * 128 : 0));
  }
  CHECK(is_all_free(even));
  CHECK(is_all_free(odd));
}

TEST_CASE("a ref outlives growth and moves, and a share outlives the first owner") {
  pool_type first({.initial_bytes = 0, .max_bytes = 16 * mib});
  const pool_ref ref = first.ref();
  const block_list early = allocate_blocks(ref, 64 * kib, 1, 9);
  CHECK(addresses(early).size() == 4);

  pool_type pool = first.share();
  {
    const pool_type moved = std::move(first);
  }
  CHECK(pool.grow());
  CHECK(pool.bytes_reserved() == 512 * kib);
  pool.reserve(5 * mib);
  const std::vector<std::uintptr_t> all = addresses(early, allocate_blocks(ref, 64 * kib, 1, 90));
  CHECK(all.size() == 80);
  CHECK(are_apart(all, 64 * kib));
}

TEST_CASE("make_room grows only when it must, and says when it cannot") {
  pool_type pool({.initial_bytes = mib, .max_bytes = 4 * mib});
  retire_blocks(pool.ref(), allocate_blocks(pool.ref(), 4 * kib, 256));
  CHECK(pool.make_room(mib / 2));
  CHECK(pool.bytes_reserved() == mib);

  const block_list held = allocate_blocks(pool.ref(), 4 * kib, 1, 256);
  CHECK(pool.make_room(mib));
  CHECK(addresses(allocate_blocks(pool.ref(), 2 * kib, 512)).size() == 512);
  CHECK_FALSE(pool.make_room(3 * mib));
  CHECK(pool.bytes_reserved() == 4 * mib);
  CHECK(pool.make_room(2 * mib));
}

TEST_CASE("the pool grows while kernels use it") {
  pool_type pool({.initial_bytes = 0, .max_bytes = scaled(256 * mib, 32 * mib, 2 * mib)});
  const auto grow = [&](stream_ref<Backend> /*stream*/) {
    while (pool.grow()) {
    }
  };
  const workload plan{
      .threads = scaled(1 << 14, 1 << 9, 33), .kernels = 2, .rounds = on_simulator ? 3 : 32, .doublings = 8};
  CHECK(run_beside<stamp_and_free>(grow, pool.ref(), plan).damaged == 0);
  CHECK(pool.bytes_reserved() == pool.max_bytes());
  CHECK(is_all_free(pool));
}

TEST_CASE("checked mode reports and ignores double frees and foreign pointers") {
  pool_type pool({.initial_bytes = mib, .max_bytes = mib, .checked = true});
  const block_list blocks = allocate_blocks(pool.ref(), 384, 40);
  const std::vector<void*> valid = blocks.to_vector();
  const auto misuse = [&] {
    try {
      pool.check();
    } catch (const invalid_free& error) {
      return std::pair(error.double_frees(), error.foreign_pointers());
    }
    return std::pair<std::size_t, std::size_t>();
  };
  const auto expected = [](std::size_t twice, std::size_t foreign) { return std::pair(twice, foreign); };

  std::byte* const base = pool.ref().base();
  auto* const block = static_cast<std::byte*>(valid[0]);
  std::byte* const page_tail = block - ((block - base) % (64 * kib)) + (std::size_t{170} * 384);
  const std::vector<void*> foreign{blocks.data(), block + 128, block + 1, base, page_tail, base + (8 * mib)};
  free_blocks(pool.ref(), block_list(foreign));
  retire_blocks(pool.ref(), block_list(foreign));
  CHECK(misuse() == expected(0, 2 * foreign.size()));
  CHECK(pool.bytes_in_use() == 40 * 384);

  free_blocks(pool.ref(), block_list(std::vector{valid[0], valid[1]}));
  retire_blocks(pool.ref(), block_list(std::vector{valid[2], valid[3]}));
  CHECK(misuse() == expected(0, 0));
  free_blocks(pool.ref(), block_list(std::vector{valid[0], valid[2]}));
  retire_blocks(pool.ref(), block_list(std::vector{valid[1], valid[3]}));
  CHECK(misuse() == expected(4, 0));
  CHECK(pool.bytes_in_use() == 36 * 384);

  if (on_simulator) return;  // It would report the next one itself.
  free_blocks(pool.ref(), block_list(std::vector(2, valid[4])));
  CHECK(misuse() == expected(1, 0));
}

}  // namespace slabkit::testing
