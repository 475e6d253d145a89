// How a test tells the shared `main` what it needs of the machine.
#pragma once

namespace slabkit::testing {

/// Says whether the backend under test can run here. `test.cuh` sets it.
inline bool (*backend_is_available)() = nullptr;

}  // namespace slabkit::testing
