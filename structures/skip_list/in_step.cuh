// A loop that keeps a warp's lanes together.
#pragma once

#include <slabkit/kernels/tile.cuh>

namespace slabkit::detail::towers {

/// Calls `step` until it gives true. The lanes that come here together take each step together, and leave together.
/// Without the vote the GPU would take a loop of atomic loads for a wait, and let the lanes that are done go on without
/// the rest; each group would then pay separately for every later access.
template <class Backend, class Step>
SLABKIT_INLINE void in_step(Step step) {
  const tile<Backend> lanes = tile<Backend>::active();
  bool done = false;
  do {
    if (!done) done = step();
  } while (!lanes.all(done));
}

}  // namespace slabkit::detail::towers
