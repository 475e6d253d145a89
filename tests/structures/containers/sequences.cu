// The queue and the stack.
#include <algorithm>
#include <cstdint>
#include <deque>
#include <random>
#include <utility>
#include <vector>

#include <slabkit/structures/queue.cuh>
#include <slabkit/structures/stack.cuh>
#include <slabkit/tests/history/clock.cuh>
#include <slabkit/tests/history/history.hpp>
#include <slabkit/tests/structures/containers/scenarios.cuh>

using namespace slabkit;
using namespace slabkit::testing;

namespace {

struct fifo {
  static constexpr bool reverses = false;
  static constexpr auto check = history::check_queue;
  static constexpr const char* own_path = "queue.back_becomes_front";
  using of_numbers = queue<std::uint32_t, Backend>;
  using of_parcels = queue<parcel, Backend, tiny_pages>;
};

struct lifo {
  static constexpr bool reverses = true;
  static constexpr auto check = history::check_stack;
  static constexpr const char* own_path = "stack.emptied";
  using of_numbers = stack<std::uint32_t, Backend>;
  using of_parcels = stack<parcel, Backend, tiny_pages>;
};

template <class Container>
auto pop_up_to(Container& container, std::size_t limit) {
  const buffer<typename Container::value_type, Backend> out(limit);
  const std::size_t count = container.pop(out.data(), limit);
  auto items = out.to_vector();
  items.resize(count);
  return items;
}

/// Everything in the container, in the order in which it was pushed.
template <class Order>
std::vector<std::uint32_t> drain(typename Order::of_numbers& container) {
  std::vector<std::uint32_t> items = pop_up_to(container, container.size() + 3);
  if (Order::reverses) std::reverse(items.begin(), items.end());
  return items;
}

void push_all(auto& container, const std::vector<std::uint32_t>& items) {
  const buffer<std::uint32_t, Backend> stored(items);
  container.push(stored.begin(), stored.end());
}

/// Random pushes and pops from some of the lanes of three kernels, each call recorded.
template <class Ref>
struct traffic {
  static constexpr std::size_t kernels = 3;
  static constexpr std::size_t threads = scaled(600, 8, 32);
  static constexpr std::size_t rounds = scaled(3, 100, 2);

  Ref container;
  history::clock_ref<Backend> clock;
  history::transfer* calls;
  std::uint64_t seed;
  std::size_t first_thread;

  SLABKIT_HD void operator()(std::size_t index) const {
    const std::size_t thread = first_thread + index;
    const std::uint32_t one_lane_in = !on_simulator ? 1 : (seed % 16 == 0 ? 1 : 6);
    if (index != 0 && dice(seed, ~thread) % one_lane_in != 0) return;
    for (std::size_t id = thread * rounds; id < (thread + 1) * rounds; ++id) {
      history::transfer call{{thread, clock.now(), 0}, dice(seed, id) % 10 < 4 + (seed % 5), id};
      bool refused = false;
      if (call.is_push) {
        refused = !container.try_push(parcel::of(id));
      } else {
        const auto item = container.try_pop();
        call.value = item ? item->id() : history::none;
      }
      call.during.end = refused ? 0 : clock.now();
      calls[id] = call;
    }
  }
};

template <class Order>
void run_traffic(std::uint64_t seed, auto before_calls) {
  using body = traffic<typename Order::of_parcels::ref_type>;
  const slab_allocator<Backend> pool = small_pool(traffic_pool_bytes);
  {
    typename Order::of_parcels container(pool);
    const history::clock<Backend> clock;
    const buffer<history::transfer, Backend> log(
        std::vector<history::transfer>(body::kernels * body::threads * body::rounds));
    before_calls();
    Backend::concurrently(body::kernels, [&](int kernel, stream_ref<Backend> stream) {
      Backend::launch(body::threads, body{container.ref(), clock.ref(), log.data(), seed, kernel * body::threads},
                      stream);
    });
    container.validate();

    std::vector<history::transfer> calls = log.to_vector();
    const auto refused = [](const history::transfer& call) { return call.is_push && call.during.end == 0; };
    expect(std::erase_if(calls, refused) == reported_losses(container), "wait counts the refused pushes");
    std::erase_if(calls, [](const history::transfer& call) { return call.during.end == 0; });
    if (seed % 4 != 0) {  // Otherwise the destructor has items to free.
      std::uint64_t time = std::uint64_t{1} << 60;
      for (const parcel& item : pop_up_to(container, container.size())) {
        calls.push_back({{0, time, time + 1}, false, item.id()});
        time += 2;
      }
      calls.push_back({{0, time, time + 1}, false, history::none});
    }
    Order::check(calls);
  }
  expect(pool.bytes_in_use() == 0, "every block returns to the pool");
}

template <class Ref>
struct push_index {
  Ref container;
  std::size_t first = 0;
  SLABKIT_HD void operator()(std::size_t i) const {
    static_cast<void>(container.try_push(static_cast<std::uint32_t>(first + i)));
  }
};

}  // namespace

TEST_CASE_TEMPLATE("concurrent pushes and pops are linearizable, and leak nothing", Order, fifo, lifo) {
  explore(10'000,
          {Order::own_path, "rooms.extended_batch", "rooms.missed_batch", "rooms.waits_for_turn",
           "vector.waits_for_page", "vector.waits_for_node", "vector.refused", "vector.ticket_void"},
          [](std::uint64_t seed) { run_traffic<Order>(seed, [seed] { sometimes_refuse_allocations(seed); }); });
}

TEST_CASE_TEMPLATE("a refused allocation loses no item, wherever it falls", Order, fifo, lifo) {
  if (!on_simulator) return skip("only the simulator can refuse a chosen allocation");
  CHECK(refuse_each_allocation([](std::uint64_t seed, auto arm) { run_traffic<Order>((80 * seed) + 64, arm); }) > 30);
}

TEST_CASE_TEMPLATE("random bulk calls agree with a deque", Order, fifo, lifo) {
  const slab_allocator<Backend> pool({.initial_bytes = small_pool_bytes});
  typename Order::of_numbers container(pool);
  const std::size_t empty_bytes = container.memory_usage();
  CHECK(empty_bytes <= 4096);
  std::deque<std::uint32_t> model;
  std::mt19937 random(1);
  for (int step = 0; step < 40; ++step) {
    std::vector<std::uint32_t> items(random() % (step % 4 == 0 ? scaled(2'000'000, 60'000, 2000) : 50));
    if (random() % 2 == 0) {
      for (std::uint32_t& item : items) item = random() % 2 == 0 ? random() : (random() % 2) - 1;  // 0 and -1 too.
      push_all(container, items);
      model.insert(model.end(), items.begin(), items.end());
    } else {
      const std::size_t limit = items.size();
      for (items.clear(); items.size() < limit && !model.empty();) {
        items.push_back(Order::reverses ? model.back() : model.front());
        Order::reverses ? model.pop_back() : model.pop_front();
      }
      REQUIRE(pop_up_to(container, limit) == items);
    }
    REQUIRE(container.size() == model.size());
    container.validate();
    CHECK(container.memory_usage() == pool.bytes_in_use());
  }
  CHECK(drain<Order>(container) == std::vector(model.begin(), model.end()));
  CHECK(container.memory_usage() == empty_bytes);
}

TEST_CASE_TEMPLATE("concurrent bulk pushes each keep their order", Order, fifo, lifo) {
  const std::size_t each = scaled(1'500'000, 5000, 200);
  const buffer<std::uint32_t, Backend> items(counting(3 * each));
  typename Order::of_numbers container(slab_allocator<Backend>({.initial_bytes = small_pool_bytes}));
  container.reserve(3 * each);
  Backend::concurrently(3, [&](int i, stream_ref<Backend> stream) {
    container.push_async(items.data() + (i * each), items.data() + ((i + 1) * each), stream);
  });
  CHECK(reported_losses(container) == 0);
  std::vector<std::uint32_t> found = drain<Order>(container);
  std::stable_sort(found.begin(), found.end(), [&](auto a, auto b) { return a / each < b / each; });
  CHECK(found == counting(3 * each));
}

TEST_CASE_TEMPLATE("a full pool takes a prefix, says so, and works again once there is room", Order, fifo, lifo) {
  if (on_simulator) return skip("filling a pool takes too long; it refuses chosen allocations instead");
  const std::size_t offered = small_pool_bytes;
  const buffer<std::uint32_t, Backend> items(counting(offered));
  typename Order::of_numbers container(small_pool());
  std::size_t refused = 0;
  try {
    container.push(items.begin(), items.end());
  } catch (const out_of_memory& full) {
    refused = full.count();
  }
  const std::size_t taken = offered - refused;
  REQUIRE(refused > 0);
  CHECK(taken * sizeof(std::uint32_t) > small_pool_bytes / 4);
  CHECK(container.size() == taken);
  CHECK(reported_losses(container) == 0);
  CHECK_THROWS_AS(container.reserve(offered), out_of_memory);

  Backend::launch(1000, push_index{container.ref()});
  CHECK(reported_losses(container) == 1000);
  container.validate();
  CHECK(drain<Order>(container) == counting(taken));

  const buffer<std::uint64_t, Backend> count(1);
  container.push_async(items.begin(), items.end(), count.data(), {});
  const std::size_t lost = reported_losses(container);
  CHECK(lost + count.to_vector()[0] == offered);
  CHECK(drain<Order>(container) == counting(offered - lost));
}

TEST_CASE_TEMPLATE("clear and moves keep the pool's books", Order, fifo, lifo) {
  const slab_allocator<Backend> pool = small_pool();
  {
    typename Order::of_numbers first(pool);
    push_all(first, counting(300));
    CHECK(pop_up_to(first, 100).size() == 100);
    push_all(first, counting(50));
    first.clear();
    CHECK(first.size() == 0);
    CHECK(first.memory_usage() == pool.bytes_in_use());

    push_all(first, counting(70));
    typename Order::of_numbers second(pool);
    push_all(second, counting(5));
    second = std::move(first);
    typename Order::of_numbers third(std::move(second));
    third.validate();
    CHECK(drain<Order>(third) == counting(70));
  }
  CHECK(pool.bytes_in_use() == 0);
}

namespace {

template <class Ref>
struct push_then_pop {
  Ref container;
  std::uint32_t* popped;
  SLABKIT_HD void operator()(std::size_t i) const {
    popped[i] = container.try_push(static_cast<std::uint32_t>(i)) ? container.try_pop().value_or(~0U) : ~0U;
  }
};

}  // namespace

// On the GPU, waiting for a page splits a warp, whose parts then pop as separate tiles and may merge again.
TEST_CASE_TEMPLATE("a thread that has pushed always finds something to pop", Order, fifo, lifo) {
  const buffer<std::uint32_t, Backend> popped(scaled(1 << 21, 2000, 500));
  typename Order::of_numbers container(small_pool(scaled(64, 1, 1) * small_pool_bytes));
  Backend::launch(popped.size(), push_then_pop{container.ref(), popped.data()});
  std::vector<std::uint32_t> found = popped.to_vector();
  std::sort(found.begin(), found.end());
  CHECK(found == counting(popped.size()));
  container.validate();
}

#ifdef __CUDACC__
namespace {

/// Odd lanes push, and even lanes move an item from one container to another.
template <class Ref>
__global__ void push_or_move(Ref from, Ref to) {
  const unsigned in_block = threadIdx.x + (blockDim.x * (threadIdx.y + (blockDim.y * threadIdx.z)));
  const unsigned thread = (blockIdx.x * blockDim.x * blockDim.y * blockDim.z) + in_block;
  if (thread % 2 != 0) {
    static_cast<void>(from.try_push(thread / 2));
  } else if (const auto item = from.try_pop()) {
    static_cast<void>(to.try_push(*item));
  }
}

}  // namespace

TEST_CASE_TEMPLATE("blocks of any shape may push and pop from different branches", Order, fifo, lifo) {
  typename Order::of_numbers from;
  typename Order::of_numbers to;
  for (const dim3 block : {dim3(1), dim3(31), dim3(33), dim3(16, 16), dim3(5, 7, 3)}) {
    const unsigned blocks = 4000;
    push_or_move<<<blocks, block>>>(from.ref(), to.ref());
    check(cudaGetLastError(), "push_or_move");
    std::vector<std::uint32_t> found = drain<Order>(from);
    for (const std::uint32_t item : drain<Order>(to)) found.push_back(item);
    std::sort(found.begin(), found.end());
    CHECK(found == counting(blocks * block.x * block.y * block.z / 2));
  }
}

TEST_CASE_TEMPLATE("a graph of bulk calls gives the same results each time", Order, fifo, lifo) {
  const std::size_t size = 100'000;
  const buffer<std::uint32_t, Backend> items(counting(size));
  buffer<std::uint32_t, Backend> out(size);
  buffer<std::uint64_t, Backend> counts(2);
  typename Order::of_numbers container;
  std::vector<std::uint32_t> expected = counting(size);
  if (Order::reverses) std::reverse(expected.begin(), expected.end());
  replay_in_graph(
      [&](stream_ref<Backend> stream) {
        out.zero(stream);
        container.push_async(items.begin(), items.end(), counts.data(), stream);
        container.pop_async(out.data(), size + 9, counts.data() + 1, stream);
      },
      [&] {
        CHECK(counts.to_vector() == std::vector<std::uint64_t>{size, size});
        CHECK(out.to_vector() == expected);
      });
}

TEST_CASE_TEMPLATE("after reserve, no call waits for another stream", Order, fifo, lifo) {
  const buffer<std::uint32_t, Backend> items(counting(100'000));
  typename Order::of_numbers container;
  container.reserve(items.size());
  beside_a_busy_default_stream([&](stream_ref<Backend> stream) {
    container.push(items.begin(), items.end(), stream);
    CHECK(container.size(stream) == items.size());
    CHECK(container.pop(items.data(), items.size(), stream) == items.size());
    container.wait(stream);
  });
}
#endif
