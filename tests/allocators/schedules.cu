// The allocator under the simulator, which itself reports a block that is handed out twice or touched when free.
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <stdexcept>
#include <string>

#include <slabkit/kernels/simulated.cuh>
#include <slabkit/tests/allocators/workloads.cuh>

namespace slabkit::testing {
namespace {

void require(bool holds, const char* expectation) {
  if (!holds) throw std::logic_error(std::string("expected: ") + expectation);
}

void check_reached(const coverage& seen, std::initializer_list<std::string> paths) {
  for (const std::string& path : paths) CHECK_MESSAGE(seen.reached(path) > 0, path);
}

/// One to eight pages.
pool_type tiny_pool() {
  const std::size_t bytes = (4 * kib) << simulated::random(4);
  return pool_type({.initial_bytes = bytes, .max_bytes = bytes, .per_warp_lists = simulated::random(4) != 0});
}

workload small_workload(std::uint64_t seed) {
  const bool wide = simulated::random(16) == 0;
  return {.threads = wide ? 33 : 1 + simulated::random(3),
          .kernels = 2 + static_cast<int>(simulated::random(2)),
          .rounds = wide ? 1 : 2 + static_cast<std::uint32_t>(simulated::random(3)),
          .doublings = static_cast<std::uint32_t>(simulated::random(9)),
          .seed = static_cast<std::uint32_t>(seed)};
}

detail::pool_map<Backend> map_of(const pool_type& pool) {
  return std::bit_cast<detail::pool_layout<Backend>>(pool.ref()).map();
}

/// The others must finish while one thread is stopped at any step.
void sometimes_freeze() {
  if (simulated::random(2) == 0) simulated::freeze_lane(simulated::random(600));
}

void require_clean_end(const pool_type& pool, const outcome& seen) {
  require(seen.damaged == 0, "no stamp is overwritten");
  require(pool.bytes_in_use() == 0, "nothing is in use at the end");
  require(is_all_free(pool), "every page can be had at the end");
}

}  // namespace

TEST_CASE("allocating and freeing loses nothing under any schedule") {
  const coverage seen = simulated::explore({.schedules = 5000}, [](std::uint64_t seed) {
    const pool_type pool = tiny_pool();
    sometimes_freeze();
    require_clean_end(pool, run<stamp_and_free>(pool.ref(), small_workload(seed)));
  });
  check_reached(seen,
                {"allocator.lost_race", "allocator.convert_page", "allocator.unmark", "allocator.conversion_abandoned",
                 "allocator.spill_other_list", "allocator.list_displaced", "allocator.full", "simulator.frozen"});
}

TEST_CASE("retiring frees nothing early and loses nothing under any schedule") {
  const coverage seen = simulated::explore({.schedules = 4500}, [](std::uint64_t seed) {
    const pool_type pool = tiny_pool();
    const shared_slots slots(1 + simulated::random(2));
    sometimes_freeze();
    const outcome result = run<read_and_replace>(pool.ref(), small_workload(seed), slots.data(), slots.size());
    slots.free_all(pool.ref());
    require_clean_end(pool, result);
  });
  check_reached(seen, {"epochs.advance", "epochs.held_back", "allocator.sweep", "allocator.retire_frees_expired",
                       "simulator.frozen"});
}

TEST_CASE("the host grows, counts and collects under any schedule") {
  simulated::explore({.schedules = 500}, [](std::uint64_t seed) {
    pool_type pool({.initial_bytes = 0, .max_bytes = 60 * kib});
    const shared_slots slots(2);
    const auto tend = [&](stream_ref<Backend> stream) {
      pool.collect(stream);
      pool.make_room(16 * kib, stream);
    };
    const outcome result =
        run_beside<read_and_replace>(tend, pool.ref(), small_workload(seed), slots.data(), slots.size());
    slots.free_all(pool.ref());
    require_clean_end(pool, result);
  });
}

TEST_CASE("whole warps glean sparse blocks under any schedule") {
  const coverage seen = simulated::explore({.schedules = 100}, [] {
    const pool_type pool = fixed_pool(8 * kib);
    const block_list resident = allocate_blocks(pool.ref(), 16, 32, 16);
    free_blocks(pool.ref(), resident, 2);
    const block_list gleaned = allocate_blocks(pool.ref(), 16, 64, 2);
    require(pool.bytes_in_use() == 16 * addresses(resident, gleaned).size(), "every block in use was handed out");
    free_blocks(pool.ref(), resident);
    free_blocks(pool.ref(), gleaned);
    require(is_all_free(pool), "every page can be had at the end");
  });
  check_reached(seen, {"allocator.glean"});
}

TEST_CASE("warps that claim whole groups and chunks get blocks of their own, while the host rewinds the cursors") {
  const coverage seen = simulated::explore({.schedules = 400}, [](std::uint64_t seed) {
    pool_type pool = fixed_pool(256 * kib);
    const auto rewind = [&](stream_ref<Backend> stream) { pool.collect(stream); };
    const workload plan{
        .threads = 1 + simulated::random(6), .kernels = 3, .doublings = 1, .seed = static_cast<std::uint32_t>(seed)};
    sometimes_freeze();
    require_clean_end(pool, run_beside<stamp_and_free>(rewind, pool.ref(), plan));
  });
  check_reached(seen, {"allocator.run_broken", "allocator.chunk_broken", "simulator.frozen"});
}

TEST_CASE("quiet frees are found under any schedule, beside requests that run out and the host's collect") {
  const coverage seen = simulated::explore({.schedules = 1000}, [](std::uint64_t seed) {
    pool_type pool = fixed_pool(16 * kib);
    const std::array held{allocate_blocks(pool.ref(), 256, 1, 32), allocate_blocks(pool.ref(), 256, 1, 32)};
    const bool collects = simulated::random(2) == 0;
    sometimes_freeze();
    Backend::concurrently(4, [&](int part, stream_ref<Backend> stream) {
      if (part < 2) return free_scattered(pool.ref(), held.at(part), stream);
      if (part == 2)
        return free_scattered(pool.ref(), allocate_blocks(pool.ref(), 512 << (seed % 4), 2, 1, stream), stream);
      if (collects) pool.collect(stream);
    });
    require_clean_end(pool, {});
  });
  check_reached(seen, {"allocator.quiet_free", "allocator.absorb", "allocator.scan", "simulator.frozen"});
}

TEST_CASE("beside blocks that are still held, every other can be had once all calls have returned") {
  const coverage seen = simulated::explore({.schedules = 1000}, [] {
    const pool_type pool = tiny_pool();
    const auto any_size = [] { return std::size_t{256} << simulated::random(3); };
    Backend::concurrently(3, [&](int /*part*/, stream_ref<Backend> stream) {
      free_scattered(pool.ref(), allocate_blocks(pool.ref(), any_size(), 1 << simulated::random(3), 1, stream), stream);
      allocate_blocks(pool.ref(), any_size(), 1 + simulated::random(2), 1, stream);
    });
    for (std::size_t bytes = kib; bytes >= 256; bytes /= 2) {
      while (!addresses(allocate_blocks(pool.ref(), bytes, 1)).empty()) {
      }
    }
    require(pool.bytes_in_use() == pool.bytes_reserved(), "the pool fills to its last byte");
  });
  check_reached(seen, {"allocator.convert_page", "allocator.refile"});
}

TEST_CASE("a page that changes its size while it is refiled stays where searches find it") {
  const coverage seen = simulated::explore({.schedules = 1000}, [] {
    const pool_type pool({.initial_bytes = 4 * kib, .max_bytes = 4 * kib, .per_warp_lists = false});
    free_blocks(pool.ref(), allocate_blocks(pool.ref(), 256, 1));
    block_list first;
    Backend::concurrently(2, [&](int part, stream_ref<Backend> stream) {
      const auto refile = [&](std::size_t /*thread*/) {
        detail::page<Backend>::refile({map_of(pool), 1}, detail::size_class::of(kib));
      };
      if (part == 0) return Backend::launch(1, refile, stream);
      first = allocate_blocks(pool.ref(), kib, 1, 1, stream);
    });
    require(addresses(first, allocate_blocks(pool.ref(), kib, 1, 4)).size() == 4, "every block can be had");
  });
  check_reached(seen, {"allocator.convert_page"});
}

TEST_CASE("a block can be retired again as soon as a sweep has freed it") {
  const coverage seen = simulated::explore({.schedules = 10000}, [] {
    pool_type pool({.initial_bytes = 4 * kib, .max_bytes = 4 * kib, .per_warp_lists = false});
    retire_blocks(pool.ref(), allocate_blocks(pool.ref(), kib, 1));
    Backend::concurrently(2, [&, ref = pool.ref()](int part, stream_ref<Backend> stream) {
      if (part == 0) return pool.collect(stream);
      Backend::launch(1, [&](std::size_t /*thread*/) { ref.pin().retire(ref.allocate(kib)); }, stream);
    });
    require_clean_end(pool, {});
  });
  check_reached(seen, {"allocator.sweep"});
}

TEST_CASE("a spot that has wrapped round to page 0, which is not part of the pool, gives nothing") {
  simulated::explore({.schedules = 1}, [] {
    const pool_type pool = fixed_pool(256 * kib);
    std::uint32_t handle = detail::no_block;
    Backend::launch(1, [&](std::size_t /*thread*/) {
      const auto lane = tile<Backend>::alone();
      const detail::spot where{detail::group_blocks, 1 | detail::spot::retry};
      const auto size = detail::size_class::of(16);
      handle = detail::claim<Backend>::take(map_of(pool), lane, lane, size, where, map_of(pool).end_page()).handle;
    });
    require(handle == detail::no_block, "no block is handed out");
  });
}

TEST_CASE("an injected failure gives null and takes nothing") {
  simulated::explore({.schedules = 4}, [] {
    const pool_type pool = tiny_pool();
    simulated::fail_allocation(2);
    require(addresses(allocate_blocks(pool.ref(), 64, 1, 5)).size() == 4, "one request is refused");
    require(pool.bytes_in_use() == std::size_t{4} * 64, "it takes no block");
  });
}

}  // namespace slabkit::testing
