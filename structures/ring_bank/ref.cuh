// Sliding windows as kernels see them.
//
// A window counts the pushes that have `begun` and those that have `finished`. Sample n lives in slot n % width, so
// nothing moves. A push takes its number from `begun`, waits until `finished` reaches it, writes the slot, and takes
// effect when it advances `finished`. A read takes effect when it loads `finished`; it starts again if a push that
// reuses its slot may have been writing by the time it has read, so it never returns half a sample.
//
// Progress: a call waits only for pushes to the same window that are already running. A read of a window's
// oldest sample repeats for as long as pushes to it follow each other without a gap.
#pragma once

#include <cassert>
#include <cstddef>
#include <cstdint>

#include <slabkit/kernels/backend.cuh>
#include <slabkit/kernels/cell.cuh>
#include <slabkit/kernels/moments/reduce_rows.cuh>

namespace slabkit {
namespace detail {

struct alignas(16) ring_counts {
  std::uint64_t begun;
  std::uint64_t finished;
};

/// The windows of a bank that nothing is pushing to, as rows for `reduce_rows`.
template <class T>
struct quiet_rings {
  ring_counts* counts;
  cell<T>* slots;
  std::size_t count, positions, longest;

  [[nodiscard]] SLABKIT_INLINE std::size_t held(std::uint64_t pushed) const {
    return pushed < longest ? pushed : longest;
  }
  [[nodiscard]] SLABKIT_INLINE cell<T>& slot(std::size_t which, std::uint64_t number) const {
    return slots[(which * longest) + (number % longest)];
  }

  [[nodiscard]] SLABKIT_INLINE extent row(std::size_t i) const {
    return {i * longest, (i * longest) + held(counts[i].finished)};
  }
  [[nodiscard]] SLABKIT_INLINE std::size_t row_at(std::size_t at) const {
    return (at < positions ? at : positions - 1) / longest;
  }
  [[nodiscard]] SLABKIT_INLINE T value(std::size_t at) const { return slots[at].value(); }
};

}  // namespace detail

template <class T, backend Backend = gpu>
class ring_bank_ref {
 public:
  explicit ring_bank_ref(detail::quiet_rings<T> rings) : rings_(rings) {}

  [[nodiscard]] SLABKIT_INLINE std::size_t count() const { return rings_.count; }
  [[nodiscard]] SLABKIT_INLINE std::size_t width() const { return rings_.longest; }

  /// How many samples the window holds: its width, once it is full.
  [[nodiscard]] SLABKIT_INLINE std::size_t size(std::size_t which) const {
    return rings_.held(Backend::load(&counts(which).finished, acquire{}));
  }

  /// Advances one window.
  SLABKIT_INLINE void push(std::size_t which, const T& sample) const {
    detail::ring_counts& window = counts(which);
    const std::uint64_t number = Backend::fetch_add(&window.begun, 1, relaxed{});
    for (backoff<Backend> wait; Backend::load(&window.finished, relaxed{}) != number; wait()) {
      Backend::reached("ring_bank.push_waits");
    }
    Backend::fence(acq_rel{});  // Acquires the last push's slot, and releases `begun` to a reader of this one.
    rings_.slot(which, number).template store<Backend>(cell<T>::of(sample), relaxed{});
    Backend::store(&window.finished, number + 1, release{});
  }

  /// The sample that was pushed `age` steps ago; the newest has age 0. `age` must be below `size(which)`.
  [[nodiscard]] SLABKIT_INLINE T at(std::size_t which, std::size_t age) const {
    const detail::ring_counts& window = counts(which);
    for (backoff<Backend> wait;; wait()) {
      const std::uint64_t pushed = Backend::load(&window.finished, acquire{});  // Pairs with the end of `push`.
      assert(age < rings_.held(pushed) && "slabkit: the window holds no sample of that age");
      const std::uint64_t number = pushed - 1 - age;
      const cell<T> sample = rings_.slot(which, number).template load<Backend>(relaxed{});
      Backend::fence(acquire{});  // Pairs with the fence in `push`.
      // The push that reuses the slot has either not had its turn, or not begun.
      if (Backend::load(&window.finished, relaxed{}) - number < width() ||
          Backend::load(&window.begun, relaxed{}) - number <= width())
        return sample.value();
      Backend::reached("ring_bank.read_again");
    }
  }

 private:
  [[nodiscard]] SLABKIT_INLINE detail::ring_counts& counts(std::size_t which) const {
    assert(which < count() && "slabkit: the bank has no such window");
    return rings_.counts[which];
  }

  detail::quiet_rings<T> rings_;
};

}  // namespace slabkit
