// The queue, the stack and the vector bank, beside the ways in which their jobs are done without them.
#include <cstddef>
#include <cstdint>

#include <slabkit/experiments/containers/textbook.cuh>
#include <slabkit/experiments/containers/workloads.cuh>
#include <slabkit/structures/queue.cuh>
#include <slabkit/structures/stack.cuh>
#include <slabkit/structures/vector_bank.cuh>

namespace slabkit::experiments::containers {
namespace {

/// Threads an SM. Unbounded, a kernel that pushes takes as many registers as the allocator's rarest path would like.
constexpr int occupancy = 1024;

template <class Container>
void push_pop(trial& t) {
  const stream_type stream = shared_stream<Backend>();
  const std::size_t threads = t.count("threads");
  const bool together = t.text("kernels") == "1";
  const buffer<std::uint32_t, Backend> popped(threads);
  Container container;
  container.reserve(threads);
  const auto ref = container.ref();
  const auto push = [ref] SLABKIT_HD(std::size_t i) { static_cast<void>(ref.try_push(static_cast<std::uint32_t>(i))); };
  const auto out = popped.data();
  const auto pop = [ref, out] SLABKIT_HD(std::size_t i) { out[i] = ref.try_pop().value_or(~0U); };
  const auto both = [push, pop] SLABKIT_HD(std::size_t i) {
    push(i);
    pop(i);
  };
  while (t.next_sample()) {
    container.clear(stream);
    if (together) {
      timed<Backend>(t, stream, [&] { Backend::launch<occupancy>(threads, both, stream); });
    } else {
      t.counter("push_seconds", timed<Backend>(t, stream, [&] { Backend::launch<occupancy>(threads, push, stream); }));
      timed<Backend>(t, stream, [&] { Backend::launch<occupancy>(threads, pop, stream); });
    }
    t.items(2 * threads);
    t.require(is_permutation(popped.data(), threads, stream), "each item is popped once");
  }
}

/// Every thread's item, sorted by the vector that it chose.
struct flat_vectors {
  explicit flat_vectors(const trial& t) : vectors(t.count("vectors")), offsets(vectors + 1), values(t.count("batch")) {}

  void finish_sample(trial& t, stream_type stream) const {
    t.items(values.size());
    const auto count = vectors;
    const auto starts = offsets.data();
    const auto items = values.data();
    const auto is_astray = [count, starts, items] SLABKIT_HD(std::size_t i) {
      const std::uint32_t which = pick(items[i], count);
      return i < starts[which] || i >= starts[which + 1];
    };
    t.require(is_permutation(values.data(), values.size(), stream), "each item is stored once");
    t.require(count_where<Backend>(values.size(), is_astray, stream) == 0, "each item is in its vector");
  }

  std::uint32_t vectors;
  buffer<std::uint64_t, Backend> offsets;
  buffer<std::uint32_t, Backend> values;
};

void push_back_to_bank(trial& t, bool time_flatten) {
  const stream_type stream = shared_stream<Backend>();
  const flat_vectors flat(t);
  vector_bank<std::uint32_t, Backend> bank(flat.vectors);
  bank.reserve(flat.values.size());
  const auto ref = bank.ref();
  const auto push = [ref] SLABKIT_HD(std::size_t i) {
    static_cast<void>(ref.push_back(pick(i, ref.count()), static_cast<std::uint32_t>(i)));
  };
  const auto flatten = [&] { bank.flatten_async(flat.offsets.data(), flat.values.data(), stream); };
  while (t.next_sample()) {
    bank.clear(stream);
    timed<Backend>(t, stream, [&] { Backend::launch<occupancy>(flat.values.size(), push, stream); });
    bank.wait(stream);
    time_flatten ? static_cast<void>(timed<Backend>(t, stream, flatten)) : flatten();
    flat.finish_sample(t, stream);
  }
}

/// Adds one to a counter, with one atomic for the lanes that share it.
SLABKIT_INLINE std::uint64_t take_one(std::uint64_t* counter) {
  const auto lanes = tile<Backend>::active();
  const tile<Backend> peers(lanes.match(reinterpret_cast<std::uintptr_t>(counter)));
  const std::uint64_t first = peers.leads() ? Backend::fetch_add(counter, peers.size(), relaxed{}) : 0;
  return lanes.shuffle(first, peers.leader()) + peers.rank();
}

/// Runs the producer twice. That is free here, and is what makes this approach dear or impossible in practice.
void count_scan_write(trial& t) {
  const stream_type stream = shared_stream<Backend>();
  const flat_vectors flat(t);
  buffer<std::uint64_t, Backend> cursors(flat.offsets.size());
  const auto vectors = flat.vectors;
  const auto next = cursors.data();
  const auto count = [vectors, next] SLABKIT_HD(std::size_t i) { take_one(&next[pick(i, vectors)]); };
  const auto out = flat.values.data();
  const auto write = [vectors, next, out]
      SLABKIT_HD(std::size_t i) { out[take_one(&next[pick(i, vectors)])] = static_cast<std::uint32_t>(i); };
  while (t.next_sample()) {
    timed<Backend>(t, stream, [&] {
      cursors.zero(stream);
      Backend::launch(flat.values.size(), count, stream);
      exclusive_sum<Backend>(cursors.data(), flat.offsets.data(), cursors.size(), stream);
      Backend::copy(cursors.data(), flat.offsets.data(), cursors.size() * sizeof(std::uint64_t), stream);
      Backend::launch(flat.values.size(), write, stream);
    });
    flat.finish_sample(t, stream);
  }
}

const registration added([](catalog& all) {
  const contest ends{"push_pop",
                     "One kernel pushes an item a thread and a second pops them, or one does both; each call counts.",
                     {count_axis("log2_threads", defaults("10,12,14,18,22", "10,12,14")),
                      choice_axis("kernels", "2", {"1", "2"}).quiet()}};
  all.add(ends.entry("queue", push_pop<queue<std::uint32_t, Backend>>));
  all.add(ends.entry("stack", push_pop<stack<std::uint32_t, Backend>>));
  all.add(ends.entry("cas_queue", push_pop<textbook<cas_queue>>, "threads", 1 << 12));
  all.add(ends.entry("cas_stack", push_pop<textbook<cas_stack>>, "threads", 1 << 12));

  const contest appends = push_back_contest();
  all.add(appends.entry("vector_bank", [](trial& t) { push_back_to_bank(t, false); }));
  all.add(appends.entry("vector_bank_flattened", [](trial& t) { push_back_to_bank(t, true); }));
  all.add(appends.entry("count_scan_write", count_scan_write));

  all.preset("targets", {"push_pop/queue/log2_threads:22", "push_pop/stack/log2_threads:22",
                         "push_back/vector_bank/vectors:1,65536/log2_batch:24"});
  all.preset("containers", {"push_pop", "push_back"});
});

}  // namespace
}  // namespace slabkit::experiments::containers
