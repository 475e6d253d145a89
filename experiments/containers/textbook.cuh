// The textbook queue and stack, with a node for each item and a CAS to link or unlink it.
//
// They are spared all that they can be: nodes are allocated in advance and never reused, so there is no ABA problem
// and nothing to reclaim, and a failed CAS backs off for a random time that grows with the contention.
#pragma once

#include <cstddef>
#include <cstdint>

#include <cuda/std/optional>

#include <slabkit/experiments/containers/workloads.cuh>

namespace slabkit::experiments::containers {

/// Item n lives in node n + 1, and node 0 is the queue's first dummy.
struct textbook_nodes {
  struct node {
    std::uint32_t next;
    std::uint32_t item;
  };
  struct ends {
    alignas(128) std::uint32_t head;
    alignas(128) std::uint32_t tail;
  };

  node* nodes;
  ends* list;
  std::uint32_t longest_pause;  ///< In nanoseconds: about one trip to memory for each warp.

  /// A warp's lanes retry together, since they cannot sleep apart.
  struct random_backoff {
    std::uint32_t longest;
    std::uint32_t limit = 64;
    std::uint32_t tries = 0;
    SLABKIT_INLINE void operator()() {
      Backend::pause(pick((std::size_t{++tries} << 32) + Backend::home(), limit));
      if (limit < longest) limit *= 2;
    }
  };
};

/// Treiber's.
struct cas_stack : textbook_nodes {
  [[nodiscard]] SLABKIT_INLINE bool try_push(std::uint32_t item) const {
    nodes[item + 1].item = item;
    for (random_backoff wait{longest_pause};; wait()) {
      std::uint32_t top = Backend::load(&list->head, relaxed{});
      nodes[item + 1].next = top;
      if (Backend::compare_exchange(&list->head, top, item + 1, release{})) return true;
    }
  }

  [[nodiscard]] SLABKIT_INLINE cuda::std::optional<std::uint32_t> try_pop() const {
    for (random_backoff wait{longest_pause};; wait()) {
      std::uint32_t top = Backend::load(&list->head, acquire{});
      if (top == 0) return {};
      if (Backend::compare_exchange(&list->head, top, nodes[top].next, relaxed{})) return nodes[top].item;
    }
  }
};

/// Michael and Scott's.
struct cas_queue : textbook_nodes {
  [[nodiscard]] SLABKIT_INLINE bool try_push(std::uint32_t item) const {
    nodes[item + 1].item = item;
    for (random_backoff wait{longest_pause};; wait()) {
      std::uint32_t tail = Backend::load(&list->tail, relaxed{});
      std::uint32_t next = 0;
      const bool linked = Backend::compare_exchange(&nodes[tail].next, next, item + 1, release{});
      Backend::compare_exchange(&list->tail, tail, linked ? item + 1 : next, relaxed{});
      if (linked) return true;
    }
  }

  [[nodiscard]] SLABKIT_INLINE cuda::std::optional<std::uint32_t> try_pop() const {
    for (random_backoff wait{longest_pause};; wait()) {
      std::uint32_t head = Backend::load(&list->head, relaxed{});
      const std::uint32_t next = Backend::load(&nodes[head].next, acquire{});
      if (next == 0) return {};
      if (Backend::compare_exchange(&list->head, head, next, relaxed{})) return nodes[next].item;
    }
  }
};

/// An owner with just the calls that the experiment makes.
template <class Ref>
class textbook {
 public:
  void reserve(std::size_t items) { nodes_ = buffer<textbook_nodes::node, Backend>(items + 1); }
  void clear(stream_type stream) {
    nodes_.zero(stream);
    list_.zero(stream);
  }
  [[nodiscard]] Ref ref() const {
    return {{nodes_.data(), list_.data(), static_cast<std::uint32_t>(16 * nodes_.size())}};
  }

 private:
  buffer<textbook_nodes::node, Backend> nodes_;
  buffer<textbook_nodes::ends, Backend> list_{1};
};

}  // namespace slabkit::experiments::containers
