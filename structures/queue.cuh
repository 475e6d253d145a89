// An unbounded, linearizable first-in, first-out queue. `queue/sequence.cuh` has what it shares with the stack.
//
// Pushes append to the *back* vector. Pops read the *front* vector from `head` on, and then the back one. When the
// front is used up the back becomes the front, so no index outgrows the items that were once in the queue together.
// The pop that takes a page's last item frees that page, as soon as no pop of its batch can still be reading it.
//
// Progress: a call waits only for calls that are already running. `try_pop` never waits for an item to be pushed.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <slabkit/structures/queue/sequence.cuh>

namespace slabkit {
namespace detail {

struct alignas(128) queue_ends {
  static constexpr const char* name = "queue";
  static constexpr std::size_t vectors = 2;

  padded<vector_header> front;
  std::uint64_t head;

  template <class T, class Backend, class Tuning, class Vector>
  [[nodiscard]] SLABKIT_INLINE popped<T> read(page_tree<T, Backend, Tuning> tree, Vector back, std::uint32_t rank) {
    std::uint64_t index = Backend::load(&head, relaxed{}) + rank;
    door_word source = Vector(tree, &front.word).door();
    if (index >= source.tickets()) {
      index -= source.tickets();
      source = back.door();
    }
    if (index >= source.tickets()) return {};

    const std::uint32_t page = Vector::map::page_of(index);
    const bool spent = page != 0 && index + 1 == Vector::map::items_before(page + 1);  // Page 0 is in the spine.
    std::byte* block = tree.find(source.spine(), {page, 0});
    return {*reinterpret_cast<const T*>(block + Vector::map::offset_of(index, page)), spent ? block : nullptr, page};
  }

  template <class Tree, class Vector, class Backend>
  SLABKIT_INLINE std::uint64_t remove(Tree tree, Vector back, tile<Backend> lanes, std::uint64_t count) {
    const Vector first(tree, &front.word);
    const std::uint64_t start = Backend::load(&head, relaxed{});
    const std::uint64_t removed = std::min(count, first.size() + back.size() - start);
    if (removed == 0) return 0;

    std::uint64_t next = start + removed;
    for (std::uint64_t size = first.size(); next != 0 && next >= size; size = first.size()) {
      Backend::reached("queue.back_becomes_front");
      first.truncate(lanes, 0, Vector::map::page_of(size));
      if (lanes.leads()) first.take_over(back);
      lanes.sync();
      next -= size;
    }
    lanes.sync();
    if (lanes.leads()) Backend::store(&head, next, relaxed{});
    return removed;
  }

  template <class Tree, class Vector, class Backend>
  SLABKIT_INLINE void clear(Tree tree, Vector back, tile<Backend> lanes) {
    Vector(tree, &front.word).truncate(lanes, 0, Vector::map::page_of(head));
    back.truncate(lanes, 0);
  }

  template <class Tree, class Vector>
  [[nodiscard]] SLABKIT_INLINE vector_audit audit(Tree tree, Vector back) {
    const vector_audit older = Vector(tree, &front.word).audit(Vector::map::page_of(head));
    const vector_audit newer = back.audit();
    return {older.size - head + newer.size, older.bytes + newer.bytes, older.unsettled + newer.unsettled,
            older.missing + newer.missing};
  }
};

}  // namespace detail

template <class T, backend Backend = gpu, class Tuning = default_pages>
class queue : public detail::sequence<T, Backend, Tuning, detail::queue_ends> {
 public:
  using detail::sequence<T, Backend, Tuning, detail::queue_ends>::sequence;
};

}  // namespace slabkit
