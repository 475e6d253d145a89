// Puts the papers' structures in the harness that the tests run. Elsewhere they are built only when they are named.
#include <slabkit/experiments/maps/adapter.cuh>
#include <slabkit/papers/gpu_lsm/gpu_lsm.cuh>
#include <slabkit/papers/slab_hash/slab_hash.cuh>

namespace slabkit::experiments {
namespace {

/// A structure that states a largest size stays out of the headline.
constexpr std::size_t largest = papers::lsm::most_entries;

[[maybe_unused]] const bool registered =
    register_map<papers::gpu_lsm<u32, u32, SLABKIT_BACKEND>>("gpu_lsm", "u32", largest) &&
    register_map<papers::slab_hash<u32, u32, SLABKIT_BACKEND>>("slab_hash", "u32", largest);

}  // namespace
}  // namespace slabkit::experiments
