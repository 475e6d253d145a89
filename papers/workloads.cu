// Joins the papers' workloads to the harness. The allocator papers need only the harness's own experiments.
#include <slabkit/papers/flix/workload.cuh>
#include <slabkit/papers/gpu_lsm/workload.cuh>
#include <slabkit/papers/lock_free/workload.cuh>
#include <slabkit/papers/slab_hash/workload.cuh>

namespace slabkit::experiments {
namespace {

const registration workloads([](catalog& all) {
  add_staged_workloads<SLABKIT_BACKEND>(all);
  add_bucket_workloads<SLABKIT_BACKEND>(all);
  add_lock_free_workloads<SLABKIT_BACKEND>(all);
  add_flix_workload<SLABKIT_BACKEND>(all);
});

}  // namespace
}  // namespace slabkit::experiments
