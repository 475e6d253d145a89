// The counts that a structure keeps about itself.
#pragma once

#include <cstddef>
#include <cstdint>

#include <slabkit/kernels/backend.cuh>

namespace slabkit {

/// Items that were not stored, and that nobody has been told about yet.
struct losses {
  std::uint64_t refused;  ///< The pool was full.
  std::uint64_t invalid;  ///< The key was NaN.
};

/// Each warp adds to one shard, so that no word is written by all. Only the sum over the shards means anything.
struct ledger {
  struct alignas(64) shard {
    std::int64_t size;
    std::int64_t bytes;
  };
  static constexpr int shard_count = 16;

  shard shards[shard_count];
  losses lost;
  std::uint64_t stamps;  ///< How many places in the order of equal keys a multimap has given out.

  template <backend Backend>
  SLABKIT_INLINE void add(std::int64_t size, std::int64_t bytes) {
    if (size == 0 && bytes == 0) return;
    const std::uint32_t home = Backend::home();
    shard& mine = shards[(home + (home / 64)) % shard_count];
    if (size != 0) Backend::post_add(&mine.size, size, relaxed{});
    if (bytes != 0) Backend::post_add(&mine.bytes, bytes, relaxed{});
  }

  template <backend Backend>
  [[nodiscard]] SLABKIT_HD shard total() const {
    shard sum{};
    for (const shard& each : shards) {
      sum.size += Backend::load(&each.size, relaxed{});
      sum.bytes += Backend::load(&each.bytes, relaxed{});
    }
    // Beside running updates, an erase may be seen without the insert before it.
    return {.size = sum.size < 0 ? 0 : sum.size, .bytes = sum.bytes < 0 ? 0 : sum.bytes};
  }
};

}  // namespace slabkit
