#include <cstddef>
#include <cstdint>
#include <vector>

#include <slabkit/tests/allocators/workloads.cuh>

namespace slabkit::testing {

TEST_CASE("retired blocks are counted apart, and come back with no help from the host") {
  const std::size_t capacity = scaled(16 * mib, 2 * mib, 32 * kib);
  const pool_type pool = fixed_pool(capacity);
  retire_blocks(pool.ref(), allocate_blocks(pool.ref(), 128, 1));
  const pool_statistics after_one = pool.statistics();
  CHECK(after_one.bytes_in_use == 0);
  CHECK(after_one.bytes_waiting == 128);
  CHECK(after_one.bytes_reserved == capacity);
  CHECK(after_one.bytes_vacant == capacity - pool.max_block_bytes());

  retire_blocks(pool.ref(), allocate_blocks(pool.ref(), 128, capacity / 128));
  CHECK(pool.bytes_in_use() == 0);
  CHECK(is_all_free(pool));
  CHECK(pool.statistics().bytes_waiting == 0);
}

TEST_CASE("a guard holds back what is retired while it lives, and collect then frees it") {
  const pool_type pool = fixed_pool(16 * kib);
  const block_list blocks = allocate_blocks(pool.ref(), 1024, 1, 16);
  const buffer<bool, Backend> facts(5);
  const auto ref = pool.ref();
  auto* const list = blocks.data();
  auto* const holds = facts.data();
  Backend::launch(1, [=] SLABKIT_HD(std::size_t) {
    {
      const auto reader = ref.pin();
      for (int i = 0; i < 15; ++i) ref.pin().retire(list[i]);
      while (ref.collect()) {
      }
      holds[0] = ref.allocate(1024) == nullptr;
      ref.deallocate(list[15]);
      holds[1] = ref.allocate(1024) == list[15];
    }
    holds[2] = ref.collect();
    holds[3] = !ref.collect();
  });
  const std::vector<bool> held = facts.to_vector();
  CHECK_MESSAGE(held[0], "nothing is reused under the guard");
  CHECK_MESSAGE(held[1], "a freed block is not held back");
  CHECK_MESSAGE(held[2], "collect succeeds after the guard");
  CHECK_MESSAGE(held[3], "collect fails when nothing is left");
  CHECK(pool.statistics().bytes_waiting == 0);
  CHECK(pool.bytes_in_use() == 1024);
}

TEST_CASE("blocks that expired long ago are found while a guard holds the clock") {
  constexpr std::size_t count = 1024;
  const pool_type pool = fixed_pool(count * 128);
  const block_list blocks = allocate_blocks(pool.ref(), 128, 1, count);
  const buffer<std::size_t, Backend> regained(1);
  const auto ref = pool.ref();
  auto* const list = blocks.data();
  auto* const total = regained.data();
  Backend::launch(1, [=] SLABKIT_HD(std::size_t) {
    for (std::size_t i = 0; i < count; ++i) ref.pin().retire(list[i]);
    const auto guard = ref.pin();
    for (*total = 0; ref.allocate(128) != nullptr;) ++*total;
  });
  CHECK(regained.to_vector()[0] >= count - 128);  // Those of the last few epochs are still held back.
}

TEST_CASE("lanes that pin together may unpin apart") {
  pool_type pool = fixed_pool(mib);
  const block_list blocks = allocate_blocks(pool.ref(), 64, 100);
  const auto ref = pool.ref();
  auto* const list = blocks.data();
  Backend::launch(100, [=] SLABKIT_HD(std::size_t i) {
    const auto guard = ref.pin();
    if (i % 3 == 0) return guard.retire(list[i]);
    for (std::size_t wait = 0; wait < i % 7; ++wait) Backend::pause(100);
    guard.retire(list[i]);
  });
  pool.collect();
  CHECK(pool.statistics().bytes_vacant == mib);
}

TEST_CASE("long-running kernels recycle a pool many times over, and no reader sees a block reused") {
  const std::size_t capacity = scaled(256 * mib, 4 * mib, 64 * kib);
  const pool_type pool = fixed_pool(capacity);
  const shared_slots slots(scaled(1 << 12, 16, 4));
  const workload plan{.threads = scaled(1 << 16, 4, 3),
                      .kernels = 4,
                      .rounds = static_cast<std::uint32_t>(scaled(48, 1 << 14, 128)),
                      .doublings = 4,
                      .insists = true};
  const outcome seen = run<read_and_replace>(pool.ref(), plan, slots.data(), slots.size());
  CHECK(seen.damaged == 0);
  CHECK(seen.allocated == plan.kernels * plan.threads * plan.rounds);
  CHECK(seen.allocated * 96 > capacity);  // Blocks average 99 bytes.
  slots.free_all(pool.ref());
  CHECK(pool.bytes_in_use() == 0);
  CHECK(is_all_free(pool));
}

TEST_CASE("no reader sees a block reused in a pool that is always full") {
  const pool_type pool = fixed_pool(scaled(mib, 16 * kib, 16 * kib));
  const shared_slots slots(scaled(256, 4, 4));
  const workload plan{.threads = scaled(1 << 13, 4, 34),
                      .kernels = 3,
                      .rounds = static_cast<std::uint32_t>(scaled(16, 1 << 10, 4)),
                      .doublings = 6};
  const outcome seen = run<read_and_replace>(pool.ref(), plan, slots.data(), slots.size());
  CHECK(seen.damaged == 0);
  CHECK(seen.refused > 0);
  slots.free_all(pool.ref());
  CHECK(is_all_free(pool));
}

}  // namespace slabkit::testing
