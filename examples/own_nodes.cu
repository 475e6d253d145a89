// A structure of your own on the slab allocator: two streams push and pop the nodes of shared linked stacks.
//
// A popped node may still be under another thread's eyes, so it is retired and not freed. That also rules out the ABA
// problem: while a thread holds its guard, no address that it has read can come back as a new node.
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <numeric>
#include <vector>

#include <slabkit/allocators/slab_allocator.cuh>

using Backend = SLABKIT_BACKEND;
using slabkit::acquire;
using slabkit::relaxed;
using slabkit::release;

struct node {
  std::uint64_t next;  // An offset from the pool's base. No block has offset 0.
  std::uint64_t value;
};

struct linked_stack {
  slabkit::slab_allocator_ref<Backend> pool;
  std::uint64_t* top;

  SLABKIT_HD bool push(std::uint64_t value) const {
    void* block = pool.allocate_or_collect(sizeof(node));
    if (block == nullptr) return false;
    auto* const added = static_cast<node*>(block);
    *added = {.next = Backend::load(top, relaxed{}), .value = value};
    const auto offset = static_cast<std::uint64_t>(static_cast<std::byte*>(block) - pool.base());
    for (std::uint64_t seen = added->next; !Backend::compare_exchange(top, seen, offset, release{});)
      added->next = seen;
    return true;
  }

  /// Gives 0 if the stack is empty.
  [[nodiscard]] SLABKIT_HD std::uint64_t pop() const {
    const auto guard = pool.pin();
    for (std::uint64_t seen = Backend::load(top, acquire{}); seen != 0;) {
      auto* const first = reinterpret_cast<node*>(pool.base() + seen);
      if (!Backend::compare_exchange(top, seen, first->next, acquire{})) continue;
      guard.retire(first);
      return first->value;
    }
    return 0;
  }
};

int main() {
  constexpr std::size_t threads = 2048;  // In each stream.
  constexpr std::size_t stacks = 512;
  constexpr std::uint64_t rounds = 128;  // The nodes of all rounds would fill the pool twice.
  const slabkit::slab_allocator<Backend> pool({.initial_bytes = 4 << 20, .max_bytes = 4 << 20});
  const slabkit::buffer<std::uint64_t, Backend> tops{std::vector<std::uint64_t>(stacks)};
  const slabkit::buffer<std::uint64_t, Backend> balances(2 * threads);

  Backend::concurrently(2, [&](int which, slabkit::stream_ref<Backend> stream) {
    const auto ref = pool.ref();
    std::uint64_t* const top = tops.data();
    std::uint64_t* const balance = balances.data() + (which * threads);
    const auto churn = [=] SLABKIT_HD(std::size_t thread) {
      balance[thread] = 0;
      for (std::uint64_t round = 1; round <= rounds; ++round) {
        const linked_stack stack{ref, &top[(thread + round) % stacks]};
        const std::uint64_t value = (thread * rounds) + round;
        if (stack.push(value)) balance[thread] += value - stack.pop();
      }
    };
    Backend::launch(threads, churn, stream);
  });

  const std::vector<std::uint64_t> each = balances.to_vector();
  const bool balanced = std::accumulate(each.begin(), each.end(), std::uint64_t{0}) == 0;
  const slabkit::pool_statistics after = pool.statistics();
  std::cout << (balanced ? "Every value pushed was popped. " : "Values were lost! ") << after.bytes_in_use
            << " bytes are in use, and " << after.bytes_waiting << " are waiting to be reused.\n";
  return balanced && after.bytes_in_use == 0 ? 0 : 1;
}
