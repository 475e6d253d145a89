// An unbounded, linearizable last-in, first-out stack. `queue/sequence.cuh` has what it shares with the queue.
//
// Pushes append to one vector. A batch of pops reads down from its end, and the last to leave cuts it short and frees
// the pages that it no longer needs.
//
// Progress: a call waits only for calls that are already running. `try_pop` never waits for an item to be pushed.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <slabkit/structures/queue/sequence.cuh>

namespace slabkit {
namespace detail {

struct stack_ends {
  static constexpr const char* name = "stack";
  static constexpr std::size_t vectors = 1;

  template <class T, class Backend, class Tuning, class Vector>
  [[nodiscard]] SLABKIT_INLINE static popped<T> read(page_tree<T, Backend, Tuning> tree, Vector items,
                                                     std::uint32_t rank) {
    const door_word top = items.door();
    if (rank >= top.tickets()) return {};
    return {*tree.find_item(top.spine(), top.tickets() - 1 - rank)};
  }

  template <class Tree, class Vector, class Backend>
  SLABKIT_INLINE static std::uint64_t remove(Tree /*tree*/, Vector items, tile<Backend> lanes, std::uint64_t count) {
    const std::uint64_t size = items.size();
    const std::uint64_t removed = std::min(count, size);
    if (removed != 0 && removed == size) Backend::reached("stack.emptied");
    items.truncate(lanes, size - removed);
    return removed;
  }

  template <class Tree, class Vector, class Backend>
  SLABKIT_INLINE static void clear(Tree /*tree*/, Vector items, tile<Backend> lanes) {
    items.truncate(lanes, 0);
  }

  template <class Tree, class Vector>
  [[nodiscard]] SLABKIT_INLINE static vector_audit audit(Tree /*tree*/, Vector items) {
    return items.audit();
  }
};

}  // namespace detail

template <class T, backend Backend = gpu, class Tuning = default_pages>
class stack : public detail::sequence<T, Backend, Tuning, detail::stack_ends> {
 public:
  using detail::sequence<T, Backend, Tuning, detail::stack_ends>::sequence;
};

}  // namespace slabkit
