// Tiles for calls that may wait.
#pragma once

#include <cstdint>

#include <slabkit/kernels/tile.cuh>

namespace slabkit::detail {

/// The lanes that are here together. Adding the caller's own lane changes nothing, but stops ptxas from taking the mask
/// to be the same in every lane. Two tiles of a warp can merge after a pause, and ptxas would then fuse their leaders'
/// atomic additions into a multiple of one operand.
template <backend Backend>
SLABKIT_INLINE tile<Backend> opaque_tile() {
  return tile<Backend>(Backend::active_lanes() | tile<Backend>::alone().mask());
}

/// Those of `lanes` that name the same object.
template <backend Backend>
SLABKIT_INLINE tile<Backend> peers_at(const void* object, tile<Backend> lanes = opaque_tile<Backend>()) {
  return tile<Backend>(lanes.match(reinterpret_cast<std::uintptr_t>(object)));
}

}  // namespace slabkit::detail
