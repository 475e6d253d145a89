#include <cstdlib>

#include <slabkit/allocators/slab_allocator.cuh>
#include <slabkit/tests/conformance/device.hpp>
#include <slabkit/tests/conformance/streams.cuh>
#include <slabkit/tests/history/clock.cuh>
#include <slabkit/tests/support/test.cuh>

namespace slabkit::conformance::device {
namespace {

using testing::Backend;
using allocator = slab_allocator<Backend>;

struct read_time {
  history::clock_ref<Backend> clock;
  std::uint64_t* out;
  SLABKIT_HD void operator()(std::size_t /*thread*/) const { *out = clock.now(); }
};

template <class B>
void on_host_threads(int count, const std::function<void(int, void*)>& work) {
  if constexpr (B::on_host) {
    B::concurrently(count, [&](int which, stream_ref<B> /*stream*/) { work(which, nullptr); });
  } else {
    const std::vector<typename B::stream> streams(count);
    cpu::concurrently(count, [&](int which, stream_ref<cpu> /*stream*/) {
      work(which, streams[which].get());
      B::wait(streams[which]);
    });
  }
}

allocator& allocator_of(const pool& erased) { return *static_cast<allocator*>(erased.get()); }

}  // namespace

kind which() {
  if (testing::on_gpu) return kind::gpu;
  return testing::on_cpu ? kind::cpu : kind::simulated;
}

std::size_t scaled(std::size_t for_gpu, std::size_t for_cpu, std::size_t for_simulator) {
  static const bool small = std::getenv("SLABKIT_SMALL") != nullptr;  // NOLINT(concurrency-mt-unsafe)
  return testing::scaled(small ? for_cpu : for_gpu, for_cpu, for_simulator);
}

std::size_t resident_threads() { return Backend::resident_threads(); }

void concurrently(int count, const std::function<void(int, void*)>& work) { on_host_threads<Backend>(count, work); }
void wait(void* stream) { Backend::wait(stream_from<Backend>(stream)); }

void read_clock(std::uint64_t* clock, std::uint64_t* out, void* stream) {
  Backend::launch(1, read_time{{clock}, out}, stream_from<Backend>(stream));
}

std::shared_ptr<void> allocate(std::size_t bytes) {
  const auto memory = std::make_shared<scratch<std::byte, Backend>>(bytes, stream_ref<Backend>{});
  return {memory, memory->data()};
}

std::shared_ptr<void> upload(const void* host, std::size_t bytes) {
  std::shared_ptr<void> memory = allocate(bytes);
  Backend::copy(memory.get(), host, bytes);
  Backend::wait();
  return memory;
}

void download(void* host, const void* memory, std::size_t bytes) {
  Backend::copy(host, memory, bytes);
  Backend::wait();
}

pool::pool(std::size_t initial_bytes, std::size_t max_bytes)
    : allocator_(std::make_shared<allocator>(pool_options{.initial_bytes = initial_bytes, .max_bytes = max_bytes})) {}

std::size_t pool::bytes_in_use() const { return allocator_of(*this).bytes_in_use(); }
std::size_t pool::bytes_reserved() const { return allocator_of(*this).bytes_reserved(); }
std::size_t pool::bytes_waiting() const { return allocator_of(*this).statistics().bytes_waiting; }
void pool::collect(void* stream) const { allocator_of(*this).collect(stream_from<Backend>(stream)); }
void pool::reserve(std::size_t bytes) const { allocator_of(*this).reserve(bytes); }

}  // namespace slabkit::conformance::device
