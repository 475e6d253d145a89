#include <fstream>
#include <string>

#include <slabkit/experiments/harness/machine.hpp>
#include <slabkit/experiments/harness/text.hpp>
#include <slabkit/kernels/backend.cuh>

namespace slabkit::experiments::machine {

bool available() { return SLABKIT_BACKEND::available(); }

#ifdef __CUDACC__

std::map<std::string, std::string> describe() {
  cudaDeviceProp device{};
  check(cudaGetDeviceProperties(&device, gpu::device()), "cudaGetDeviceProperties");
  const std::string version = std::to_string(CUDART_VERSION / 1000) + "." + std::to_string(CUDART_VERSION % 1000 / 10);
  return {{"backend", gpu::name}, {"device", device.name}, {"cuda", version}};
}

std::vector<axis> axes() { return {}; }
void prepare(const point& /*at*/) {}

#else

std::map<std::string, std::string> describe() {
  std::ifstream processors("/proc/cpuinfo");
  std::string model = "CPU";
  for (std::string line; model == "CPU" && std::getline(processors, line);) {
    if (line.starts_with("model name")) model = trim(split(line, ":").back());
  }
  return {{"backend", cpu::name}, {"device", model}, {"cpu_threads", std::to_string(cpu::resident_threads())}};
}

std::vector<axis> axes() { return {count_axis("cpu_threads", std::to_string(cpu::resident_threads())).quiet()}; }
void prepare(const point& at) { cpu::set_resident_threads(at.count("cpu_threads")); }

#endif

}  // namespace slabkit::experiments::machine
