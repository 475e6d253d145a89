// What an update did.
#pragma once

#include <cstdint>

namespace slabkit {

enum class status : std::uint8_t { inserted, present, assigned, absent, invalid_key, out_of_memory };

/// What a lane asks of `apply`.
enum class action : std::uint8_t { find, insert, erase };

/// `stored` is the value under the key after an `inserted` or a `present`, and otherwise the value that was offered.
template <class Value>
struct insertion {
  slabkit::status status;
  Value stored;
};

}  // namespace slabkit
