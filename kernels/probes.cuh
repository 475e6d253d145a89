// The points at which an algorithm tells its backend what it is doing.
#pragma once

#include <cstddef>

#include <slabkit/kernels/config.cuh>

namespace slabkit {

/// The real backends ignore these calls. A checking backend hides them with its own.
struct silent_probes {
  /// A rare path was taken. `path` is a string literal, such as "slab_map.split".
  SLABKIT_HD static void reached(const char* /*path*/) {}

  /// Asked once for each request to an allocator, which acts as if it were full when the answer is no.
  SLABKIT_HD static bool may_allocate() { return true; }

  /// The block now belongs to the caller of `allocate`.
  SLABKIT_HD static void note_allocated(const void* /*block*/, std::size_t /*bytes*/) {}

  /// From now until it is allocated again, nobody may touch the block.
  SLABKIT_HD static void note_freed(const void* /*block*/, std::size_t /*bytes*/) {}
};

}  // namespace slabkit
