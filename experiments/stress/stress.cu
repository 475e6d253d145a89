#include <slabkit/experiments/stress/churn.cuh>
#include <slabkit/experiments/stress/mixed.cuh>

namespace slabkit::stress {

bool is_on_gpu() { return !Backend::on_host; }

report run(const plan& chosen) { return chosen.kind == workload::churn ? run_churn(chosen) : run_mixed(chosen); }

}  // namespace slabkit::stress
