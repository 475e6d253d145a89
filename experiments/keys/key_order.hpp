// How the keys of an experiment lie.
#pragma once

#include <cstdint>

namespace slabkit::experiments {

enum class key_order : std::uint8_t { uniform, ascending, descending, clustered };

}  // namespace slabkit::experiments
