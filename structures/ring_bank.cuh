// Many sliding windows of one width, in which nothing is shifted. `ring_bank/ref.cuh` has the protocol.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include <slabkit/kernels/buffer.cuh>
#include <slabkit/kernels/moments.cuh>
#include <slabkit/structures/core/keys.cuh>
#include <slabkit/structures/ring_bank/ref.cuh>
#include <slabkit/structures/ring_bank/statistics.cuh>

namespace slabkit {

namespace detail {

/// Not a lambda, since the host allocates for each copy of one, and a step takes only microseconds.
template <class Ref, class Samples>
struct advance_windows {
  Ref bank;
  Samples samples;
  SLABKIT_INLINE void operator()(std::size_t i) const { bank.push(i, samples[i]); }
};

}  // namespace detail

/// Pushes may run beside each other and beside ref calls. `copy_to`, `statistics`, `clear` and `validate` need the
/// bank to be quiet. Each `_async` call can be captured in a graph, and its plain twin waits for the stream.
template <class T, backend Backend = gpu>
class ring_bank {
  static_assert(require_storable<no_value, T>());

 public:
  using value_type = T;
  using backend_type = Backend;
  using ref_type = ring_bank_ref<T, Backend>;

  /// `count` empty windows of `width` samples.
  ring_bank(std::size_t count, std::size_t width) : width_(width), slots_(slots_for(count, width)), counts_(count) {
    clear();
  }

  [[nodiscard]] ref_type ref() const { return ref_type(rings()); }
  [[nodiscard]] std::size_t count() const { return counts_.size(); }
  [[nodiscard]] std::size_t width() const { return width_; }
  [[nodiscard]] std::size_t memory_usage() const {
    return (slots_.size() * sizeof(cell<T>)) + (count() * sizeof(detail::ring_counts));
  }

  /// Advances every window: window `i` takes `samples[i]`.
  template <class Samples>
  void push_async(Samples samples, stream_ref<Backend> stream = {}) {
    static_assert(!host_span<Samples>, "slabkit: push_async takes an iterator; only push takes host memory");
    if (count() != 0) require_accessible<Backend>(samples);
    // This bound gives small blocks, whose fences then run on different SMs.
    Backend::template launch<1024>(count(), detail::advance_windows<ref_type, Samples>{ref(), samples}, stream);
  }

  template <class Samples>
    requires(!host_span<Samples>)
  void push(Samples samples, stream_ref<Backend> stream = {}) {
    push_async(samples, stream);
    Backend::wait(stream);
  }

  /// The same, from host memory.
  template <host_span Samples>
  void push(const Samples& samples, stream_ref<Backend> stream = {}) {
    if (std::size(samples) != count()) {
      throw std::invalid_argument("slabkit: ring_bank::push was given " + std::to_string(std::size(samples)) +
                                  " samples for " + std::to_string(count()) + " windows");
    }
    push(detail::upload<Backend>(samples, stream).data(), stream);
  }

  /// Writes how many samples each window holds.
  template <class Out>
  SLABKIT_HOLDS_LAMBDA void sizes_async(Out out, stream_ref<Backend> stream = {}) const {
    if (count() != 0) require_accessible<Backend>(out);
    const auto bank = ref();
    Backend::launch(count(), [bank, out] SLABKIT_HD(std::size_t i) { out[i] = bank.size(i); }, stream);
  }

  template <class Out>
  void sizes(Out out, stream_ref<Backend> stream = {}) const {
    sizes_async(out, stream);
    Backend::wait(stream);
  }

  /// Writes window `i`, oldest first, from `out[i * width()]` on. The places that it cannot yet fill are left alone.
  template <class Out>
  SLABKIT_HOLDS_LAMBDA void copy_to_async(Out out, stream_ref<Backend> stream = {}) const {
    if (count() != 0) require_accessible<Backend>(out);
    const auto bank = rings();
    Backend::launch(
        slots_.size(),
        [bank, out] SLABKIT_HD(std::size_t at) {
          const std::size_t which = at / bank.longest;
          const std::size_t rank = at % bank.longest;
          const std::uint64_t pushed = bank.counts[which].finished;
          if (rank < bank.held(pushed)) out[at] = bank.slot(which, pushed - bank.held(pushed) + rank).value();
        },
        stream);
  }

  template <class Out>
  void copy_to(Out out, stream_ref<Backend> stream = {}) const {
    copy_to_async(out, stream);
    Backend::wait(stream);
  }

  /// Writes a `window_statistics<T>` for each window. They are computed afresh from its samples, so they never drift.
  template <class Out>
  void statistics_async(Out* out, stream_ref<Backend> stream = {}) const {
    static_assert(std::is_arithmetic_v<T>, "slabkit: only windows of numbers have statistics");
    if (count() != 0) require_accessible<Backend>(out);
    detail::reduce_rows<detail::window_sums<T>, Backend>(rings(), out, stream);
  }

  template <class Out>
  void statistics(Out* out, stream_ref<Backend> stream = {}) const {
    statistics_async(out, stream);
    Backend::wait(stream);
  }

  /// The same, in host memory.
  [[nodiscard]] std::vector<window_statistics<T>> statistics(stream_ref<Backend> stream = {}) const {
    const scratch<window_statistics<T>, Backend> out(count(), stream);
    statistics_async(out.data(), stream);
    return out.to_vector(stream);
  }

  void clear(stream_ref<Backend> stream = {}) {
    counts_.zero(stream);
    Backend::wait(stream);
  }

  void validate(stream_ref<Backend> stream = {}) const {
    for (const detail::ring_counts& window : counts_.to_vector(stream)) {
      if (window.begun != window.finished) throw broken_invariant("ring_bank: every push that began has finished");
    }
  }

 private:
  static std::size_t slots_for(std::size_t count, std::size_t width) {
    if (width == 0) throw std::invalid_argument("slabkit: a ring_bank's windows need a width of at least 1");
    if (count > SIZE_MAX / width) throw std::length_error("slabkit: ring_bank: count times width overflows");
    return count * width;
  }

  [[nodiscard]] detail::quiet_rings<T> rings() const {
    return {counts_.data(), slots_.data(), count(), slots_.size(), width_};
  }

  std::size_t width_;
  buffer<cell<T>, Backend> slots_;
  buffer<detail::ring_counts, Backend> counts_;
};

}  // namespace slabkit
