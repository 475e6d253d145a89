// The simulator finds each kind of fault that it claims to, and raises no alarm on the mended program.
#include <cstdint>
#include <set>
#include <stdexcept>
#include <string>

#include <slabkit/kernels/tile.cuh>
#include <slabkit/tests/support/test.cuh>

namespace slabkit::testing {
namespace {

using u32 = std::uint32_t;
constexpr exploration briefly{.schedules = 500, .patience = 100'000};

void expect(bool holds, const char* otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

/// The first line of the failure, or nothing.
std::string verdict(const auto& scenario, const exploration& plan = briefly) {
  try {
    simulated::explore(plan, scenario);
  } catch (const simulation_failure& failure) {
    const std::string message = failure.what();
    return message.substr(0, message.find('\n'));
  }
  return "";
}

/// Runs each function on a lane of its own kernel.
void race(const auto& first, const auto& second) {
  simulated::concurrently(2, [&](int which, auto /*stream*/) {
    simulated::launch(1, [&](std::size_t) { which == 0 ? first() : second(); });
  });
}

void lock(u32* word) {
  while (simulated::exchange(word, 1, acquire{}) != 0) simulated::pause(1);
}
void unlock(u32* word) { simulated::store(word, 0, release{}); }
void increment(u32* word) { simulated::store(word, simulated::load(word, relaxed{}) + 1, relaxed{}); }

void count_without_a_lock() {
  u32 total = 0;
  race([&] { increment(&total); }, [&] { increment(&total); });
  expect(total == 2, "lost update");
}

void count_under_a_lock() {
  alignas(16) u32 words[4]{};
  simulated::launch(70, [&](std::size_t thread) {
    if (thread % 8 != 0) return;
    lock(&words[0]);
    increment(&words[2]);
    unlock(&words[0]);
  });
  expect(words[2] == 9, "lost update");
}

template <class Publish, class Receive>
void pass_a_message() {
  std::uint64_t data = 0;
  std::uint64_t flag = 0;
  race(
      [&] {
        simulated::store(&data, 1, relaxed{});
        simulated::store(&flag, 1, Publish{});
      },
      [&] { expect(simulated::load(&flag, Receive{}) <= simulated::load(&data, relaxed{}), "flag without data"); });
}

template <class Fence>
void store_then_load() {
  std::uint64_t flags[2]{};
  std::uint64_t seen[2]{};
  const auto side = [&](int me) {
    simulated::store(&flags[me], 1, relaxed{});
    simulated::fence(Fence{});
    seen[me] = simulated::load(&flags[1 - me], relaxed{});
  };
  race([&] { side(0); }, [&] { side(1); });
  expect(seen[0] + seen[1] > 0, "neither saw the other");
}

/// Lane 0 acquires a flag, and lane 1 then takes a hint of the data.
template <bool Syncs>
void hint_after_a_partners_acquire() {
  std::uint64_t data = 0;
  std::uint64_t flag = 0;
  simulated::launch(33, [&](std::size_t thread) {
    if (thread == 32) {
      simulated::store(&data, 1, relaxed{});
      simulated::store(&flag, 1, release{});
    } else if (thread < 2) {
      const tile<simulated> pair(0b11);
      const std::uint64_t raised = pair.broadcast(pair.leads() ? simulated::load(&flag, acquire{}) : 0);
      if (Syncs) pair.sync();
      if (!pair.leads()) expect(raised <= simulated::load_hint(&data), "stale hint");
    }
  });
}

TEST_CASE("a lost update is found, and its seed replays it step for step") {
  std::uint64_t seed = 0;
  try {
    simulated::explore(briefly, count_without_a_lock);
  } catch (const simulation_failure& failure) {
    seed = failure.seed();
    CHECK(std::string(failure.what()).find("SLABKIT_SEED=" + std::to_string(seed)) != std::string::npos);
  }
  CHECK_THROWS_AS(simulated::replay(seed, count_without_a_lock), simulation_failure);

  const std::uint64_t steps = simulated::replay(7, count_under_a_lock).steps;
  CHECK(simulated::replay(8, count_under_a_lock).steps != steps);
  CHECK(simulated::replay(7, count_under_a_lock).steps == steps);
}

TEST_CASE("a trace ends at the exception, whatever kernels the destructors then run") {
  struct tidy {
    u32 word = 0;
    ~tidy() {
      simulated::launch(100, [&](std::size_t) { simulated::load(&word, relaxed{}); });
    }
  };
  const auto scenario = [] {
    tidy owner;
    simulated::launch(1, [&](std::size_t) { simulated::exchange(&owner.word, 1, relaxed{}); });
    expect(false, "wrong");
  };
  CHECK_THROWS_WITH(simulated::explore(briefly, scenario), doctest::Contains("exchange ["));
}

TEST_CASE("a lock that lanes of one warp contend for is not an error") { CHECK(verdict(count_under_a_lock) == ""); }

TEST_CASE("a missing release, acquire or full fence is found") {
  CHECK(verdict(pass_a_message<release, acquire>) == "");
  CHECK(verdict(pass_a_message<relaxed, acquire>) == "flag without data");
  CHECK(verdict(pass_a_message<release, relaxed>) == "flag without data");
  CHECK(verdict(pass_a_message<relaxed, relaxed>, {.weak_memory = false}) == "");
  CHECK(verdict(store_then_load<seq_cst>) == "");
  CHECK(verdict(store_then_load<acq_rel>) == "neither saw the other");
}

TEST_CASE("a word's values are never seen out of order") {
  CHECK(verdict([] {
          u32 word = 0;
          race(
              [&] {
                for (int i = 0; i < 5; ++i) increment(&word);
              },
              [&] {
                const u32 first = simulated::load(&word, relaxed{});
                expect(first <= simulated::load(&word, relaxed{}), "went back");
              });
        }) == "");
}

TEST_CASE("a hint is stale until an acquire, which only sync passes on") {
  CHECK(verdict(hint_after_a_partners_acquire<true>) == "");
  CHECK(verdict(hint_after_a_partners_acquire<false>) == "stale hint");
}

TEST_CASE("a chunk tears") {
  const auto scenario = [] {
    chunk<std::uint64_t> pair{};
    race([&] { simulated::store(&pair, {{1, 1}}, relaxed{}); },
         [&] {
           const auto seen = simulated::load(&pair, relaxed{});
           expect(seen.words[0] == seen.words[1], "torn");
         });
  };
  CHECK(verdict(scenario, {.weak_memory = false}) == "torn");
}

TEST_CASE("active lanes are often the whole branch, sometimes a part of it, and never another branch") {
  std::set<lane_mask> masks;
  int whole = 0;
  simulated::explore(briefly, [&] {
    simulated::launch(32, [&](std::size_t thread) {
      if (thread % 2 == 0) {
        const auto even = tile<simulated>::active();
        masks.insert(even.ballot(true));
        whole += thread == 0 && even.size() == 16 ? 1 : 0;
      } else {
        expect((tile<simulated>::active().mask() & 0x55555555) == 0, "mixed branches");
      }
    });
  });
  CHECK(whole > 200);
  CHECK(masks.size() > 100);
}

TEST_CASE("a warp's home changes") {
  CHECK(verdict([] {
          simulated::launch(1, [](std::size_t) { expect(simulated::home() == simulated::home(), "moved"); });
        }) == "moved");
}

TEST_CASE("misused collectives are named") {
  const auto on_two_lanes = [](auto body) { return verdict([&] { simulated::launch(2, body); }); };
  CHECK(on_two_lanes([](std::size_t lane) {
          if (lane == 0) simulated::sync(0b11);
        }) == "a collective call is never reached by all of its lanes");
  CHECK(on_two_lanes([](std::size_t lane) { simulated::sync(lane == 0 ? 0b11 : 0b111); }) ==
        "a collective call is never reached by all of its lanes");
  CHECK(on_two_lanes([](std::size_t lane) { lane == 0 ? simulated::sum(0b11, 1) : simulated::ballot(0b11, true); }) ==
        "the lanes of one mask are at different kinds of collective call");
  CHECK(on_two_lanes([](std::size_t) { simulated::sync(0b01); }) ==
        "a lane made a collective call whose mask leaves it out");
}

TEST_CASE("a deadlock, a livelock and a wait for a warp that has not started are reported") {
  CHECK(verdict([] {
          u32 locks[2]{};
          const auto take_both = [&](int first) {
            lock(&locks[first]);
            lock(&locks[1 - first]);
            unlock(&locks[0]);
            unlock(&locks[1]);
          };
          race([&] { take_both(0); }, [&] { take_both(1); });
        }).starts_with("deadlock"));
  CHECK(verdict([] {
          u32 word = 0;
          simulated::launch(1, [&](std::size_t) {
            while (simulated::fetch_add(&word, 2, relaxed{}) != 1) {
            }
          });
        }).starts_with("livelock"));
  CHECK(verdict([] {
          u32 held = 1;
          simulated::launch(simulated::resident_threads() + 1, [&](std::size_t thread) {
            if (thread == simulated::resident_threads()) unlock(&held);
            while (simulated::load(&held, acquire{}) != 0) simulated::pause(1);
          });
        }).starts_with("deadlock"));
}

TEST_CASE("a frozen warp stops those that use a lock, and not those that use compare-and-swap") {
  CHECK(verdict([] {
          simulated::freeze_warp(simulated::random(20));
          count_under_a_lock();
        }).starts_with("deadlock"));
  const coverage seen = simulated::explore(briefly, [](std::uint64_t seed) {
    u32 total = 0;
    (seed % 2 == 0 ? simulated::freeze_warp : simulated::freeze_lane)(simulated::random(96));
    simulated::launch(96, [&](std::size_t) {
      for (u32 old = 0; !simulated::compare_exchange(&total, old, old + 1, relaxed{});) simulated::reached("retry");
    });
    expect(total == 96, "lost update");
  });
  CHECK(seen.reached("simulator.frozen") == seen.schedules);
  CHECK(seen.reached("retry") > 0);
}

TEST_CASE("misused memory is named") {
  const auto with_a_block = [](auto body) {
    return verdict([&] {
      const buffer<u32, simulated> block(4);
      simulated::note_allocated(block.data(), 16);
      simulated::launch(1, [&](std::size_t) { body(block.data()); });
    });
  };
  CHECK(with_a_block([](u32* block) { increment(block); }) == "");
  CHECK(with_a_block([](u32* block) { simulated::note_allocated(block, 16); }) == "a block was handed out twice");
  CHECK(with_a_block([](u32* block) {
          simulated::note_freed(block, 16);
          increment(block + 3);
        }) == "use of freed memory");
  CHECK(with_a_block([](u32* block) {
          simulated::note_freed(block, 16);
          simulated::note_freed(block, 16);
        }) == "a block was freed twice");
  CHECK(with_a_block([](u32* block) { simulated::load(reinterpret_cast<std::uint64_t*>(block + 1), relaxed{}); }) ==
        "a misaligned access");
  const simulated::address_space uncommitted(12345 * 4096);
  CHECK(with_a_block([&](u32*) { increment(reinterpret_cast<u32*>(uncommitted.data())); }) ==
        "a lane used an invalid address");
}

TEST_CASE("the chosen allocations are refused") {
  std::string answers;
  simulated::replay(1, [&] {
    simulated::fail_allocation(2, 2);
    for (int i = 0; i < 6; ++i) answers += simulated::may_allocate() ? 'y' : 'n';
    CHECK(simulated::times_reached("simulator.refused_allocation") == 2);
  });
  CHECK(answers == "yynnyy");
}

}  // namespace
}  // namespace slabkit::testing
