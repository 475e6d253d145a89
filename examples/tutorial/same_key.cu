// The smallest scenario that shows the tutorial's race: two threads insert one key.
#include <cstddef>
#include <stdexcept>

#include <doctest/doctest.h>

#include <slabkit/kernels/simulated.cuh>

#include "racy_map.cuh"

namespace tutorial {

using slabkit::simulated;

template <class Map>
void insert_one_key_twice() {
  simulated::explore({.schedules = 200}, [] {
    const Map map(slabkit::slab_allocator<simulated>({.max_bytes = 256 << 10}));
    const auto ref = map.ref();
    int winners = 0;
    simulated::launch(2, [&](std::size_t /*thread*/) {
      if (ref.insert(7, 1) == status::inserted && ++winners == 2) throw std::runtime_error("both threads won");
    });
  });
}

TEST_CASE("racy_map lets both threads win") {
  try {
    insert_one_key_twice<racy_map<int, int, simulated>>();
    FAIL("the race was not found");
  } catch (const slabkit::simulation_failure& failure) {
    const doctest::String report = failure.what();
    MESSAGE(report);
    CHECK(report == doctest::Contains("both threads won"));
  }
}

TEST_CASE("chain_map lets one win") { CHECK_NOTHROW((insert_one_key_twice<chain_map<int, int, simulated>>())); }

}  // namespace tutorial
