// What only CUDA has: blocks of any shape, and graphs.
#include <cstddef>
#include <vector>

#include <slabkit/tests/allocators/workloads.cuh>

namespace slabkit::testing {

__global__ void __maxnreg__(32) run_in_shape(stamp_and_free body) {
  const std::size_t within = (((threadIdx.z * blockDim.y) + threadIdx.y) * blockDim.x) + threadIdx.x;
  body((std::size_t{blockIdx.x} * blockDim.x * blockDim.y * blockDim.z) + within);
}

TEST_CASE("thread blocks of any shape work at full occupancy") {
  const pool_type pool = fixed_pool(256 * mib);
  for (const dim3 shape :
       {dim3(1), dim3(31), dim3(33), dim3(1024), dim3(7, 9), dim3(32, 32), dim3(3, 5, 7), dim3(8, 8, 16)}) {
    const std::size_t block_threads = std::size_t{shape.x} * shape.y * shape.z;
    const auto blocks = static_cast<unsigned>(ceil_div(gpu::resident_threads(), block_threads));
    const buffer<outcome> seen(std::vector<outcome>(1));
    run_in_shape<<<blocks, shape>>>({{pool.ref(), {.rounds = 4, .doublings = 4}, seen.data(), 0}});
    check(cudaGetLastError(), "kernel launch");
    const outcome result = fetch<gpu>(seen.data());
    CHECK(result.allocated == 4 * blocks * block_threads);
    CHECK(result.damaged == 0);
  }
  CHECK(is_all_free(pool));
}

TEST_CASE("reclamation goes on under graph replay") {
  constexpr std::size_t threads = 1 << 12;
  constexpr std::size_t replays = 100;  // Which allocate five times the pool.
  const pool_type pool = fixed_pool(8 * mib);
  const shared_slots slots(64);
  const buffer<outcome> seen(std::vector<outcome>(1));
  const gpu::stream stream;

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal), "cudaStreamBeginCapture");
  gpu::launch(threads, read_and_replace{{pool.ref(), {.doublings = 4}, seen.data(), 0}, slots.data(), slots.size()},
              stream);
  check(cudaStreamEndCapture(stream.get(), &graph), "cudaStreamEndCapture");
  check(cudaGraphInstantiate(&replay, graph), "cudaGraphInstantiate");
  for (std::size_t i = 0; i < replays; ++i) check(cudaGraphLaunch(replay, stream.get()), "cudaGraphLaunch");

  const outcome result = fetch<gpu>(seen.data(), stream);
  CHECK(result.allocated == replays * threads);
  CHECK(result.damaged == 0);
  check(cudaGraphExecDestroy(replay), "cudaGraphExecDestroy");
  check(cudaGraphDestroy(graph), "cudaGraphDestroy");
}

}  // namespace slabkit::testing
