// What an algorithm may ask of the machine that runs it. The GPU backend's headers document each call.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>

#include <slabkit/kernels/cpu.cuh>
#include <slabkit/kernels/gpu.cuh>
#include <slabkit/kernels/words.cuh>

namespace slabkit {

template <class B>
concept has_atomics = requires(std::uint64_t* address, std::uint64_t value, chunk<std::uint32_t>* wide) {
  B::load(address, acquire{});
  B::load(wide, acquire{});
  B::load_line(address, relaxed{});
  B::load_hint(address);
  B::load_hint(wide);
  B::store(address, value, release{});
  B::store(wide, *wide, relaxed{});
  { B::compare_exchange(address, value, value, acq_rel{}) } -> std::same_as<bool>;
  B::exchange(address, value, acq_rel{});
  B::fetch_add(address, value, acq_rel{});
  B::fetch_sub(address, value, acq_rel{});
  B::fetch_or(address, value, acq_rel{});
  B::fetch_and(address, value, acq_rel{});
  B::fetch_max(address, value, acq_rel{});
  B::post_add(address, value, release{});
  B::post_and(address, value, release{});
  B::fence(seq_cst{});
};

template <class B>
concept has_lanes = requires(lane_mask lanes, std::uint32_t value) {
  { B::warp_size } -> std::convertible_to<int>;
  B::lane();
  B::active_lanes();
  B::ballot(lanes, true);
  B::match(lanes, value);
  B::shuffle(lanes, value, 0);
  B::sum(lanes, value);
  B::sync(lanes);
  B::home();
  B::pause(value);
};

template <class B>
concept has_runtime = requires(void* memory, std::size_t bytes, typename B::stream_ref stream) {
  typename B::stream;
  typename B::address_space;
  typename B::mutex;
  { B::on_host } -> std::convertible_to<bool>;
  B::resident_threads();
  B::wait(stream);
  B::deallocate(B::allocate(bytes));
  B::deallocate_scratch(B::allocate_scratch(bytes, stream), stream);
  B::copy(memory, memory, bytes, stream);
  B::zero(memory, bytes, stream);
  B::require_accessible(memory);
};

/// A backend also has the templates `launch` and `concurrently`, and the calls of `silent_probes`.
template <class B>
concept backend = has_atomics<B> && has_lanes<B> && has_runtime<B>;

template <class Backend>
using stream_ref = typename Backend::stream_ref;

/// Waits a little longer at each call, so that waiting threads leave a contended word to the one that holds it.
template <backend Backend>
class backoff {
 public:
  SLABKIT_INLINE void operator()() {
    Backend::pause(nanoseconds_);
    if (nanoseconds_ < longest) nanoseconds_ *= 2;
  }

 private:
  static constexpr std::uint32_t longest = 4096;
  std::uint32_t nanoseconds_ = 32;
};

}  // namespace slabkit
