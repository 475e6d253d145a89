// How fast blocks are allocated and freed. Every sample checks that its blocks are distinct and that none leaks.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <slabkit/experiments/allocator/heaps.cuh>
#include <slabkit/experiments/harness/timing.cuh>
#include <slabkit/experiments/keys/random.cuh>

namespace slabkit::experiments::allocator {

using Backend = SLABKIT_BACKEND;

inline constexpr int full_occupancy = 2048;

/// What each request asks for: `bytes`, or a random power of two from 16 to 4,096 if that is zero.
struct sizes {
  std::uint32_t bytes;
  std::uint32_t seed = 0;

  SLABKIT_INLINE std::uint32_t operator()(std::size_t i) const {
    return bytes != 0 ? bytes : 16U << (slabkit::detail::scramble(seed + static_cast<std::uint32_t>(i)) % 9);
  }
};

/// An array of blocks from one heap, and the kernels that work on it.
template <class Ref>
class block_array {
 public:
  block_array(Ref heap, std::size_t count) : heap_(heap), blocks_(count) {}

  [[nodiscard]] void** data() const { return blocks_.data(); }

  /// One thread in every `2^spacing` asks. The kernel has so few registers that `occupancy` threads fit a processor.
  void allocate(sizes size, int spacing = 0, std::size_t occupancy = full_occupancy) const {
    const auto heap = heap_;
    auto* const blocks = data();
    const auto body = [=] SLABKIT_HD(std::size_t thread) {
      const std::size_t i = thread >> spacing;
      if (i << spacing == thread) blocks[i] = heap.allocate(size(i));
    };
    const std::size_t threads = blocks_.size() << spacing;
    if (occupancy == 1280)
      Backend::launch<1280>(threads, body, stream_);
    else if (occupancy == 1024)
      Backend::launch<1024>(threads, body, stream_);
    else
      Backend::launch<full_occupancy>(threads, body, stream_);
  }

  void free() const {
    const auto heap = heap_;
    auto* const blocks = data();
    Backend::launch<full_occupancy>(
        blocks_.size(), [=] SLABKIT_HD(std::size_t i) { heap.deallocate(blocks[i]); }, stream_);
  }

  /// Frees a random `share` of the blocks, and nulls their entries.
  void thin(double share, std::uint64_t seed) const {
    const auto heap = heap_;
    auto* const blocks = data();
    Backend::launch(
        blocks_.size(),
        [=] SLABKIT_HD(std::size_t i) {
          if (random_share(seed, i) >= share) return;
          heap.deallocate(blocks[i]);
          blocks[i] = nullptr;
        },
        stream_);
  }

  void shuffle(std::uint64_t seed) {
    buffer<void*, Backend> shuffled(blocks_.size());
    auto* const from = data();
    auto* const to = shuffled.data();
    const auto count = blocks_.size();
    Backend::launch(blocks_.size(), [=] SLABKIT_HD(std::size_t i) { to[i] = from[permute(i, count, seed)]; }, stream_);
    Backend::wait(stream_);
    blocks_ = std::move(shuffled);
  }

  /// Writes each entry's own address at both ends of its block.
  void stamp(sizes size) const {
    auto* const blocks = data();
    Backend::launch(
        blocks_.size(),
        [=] SLABKIT_HD(std::size_t i) {
          auto** const words = static_cast<void***>(blocks[i]);
          if (words != nullptr) words[0] = words[(size(i) / sizeof(void*)) - 1] = &blocks[i];
        },
        stream_);
  }

  void require_stamps(sizes size, bool allow_nulls = false) const {
    auto* const blocks = data();
    const std::uint64_t wrong = count_where<Backend>(
        blocks_.size(),
        [=] SLABKIT_HD(std::size_t i) {
          auto** const words = static_cast<void***>(blocks[i]);
          if (words == nullptr) return !allow_nulls;
          return words[0] != &blocks[i] || words[(size(i) / sizeof(void*)) - 1] != &blocks[i];
        },
        stream_);
    trial::require(wrong == 0, "every request gets a block of its own (is the pool large enough?)");
  }

  void require_distinct(sizes size) const {
    stamp(size);
    require_stamps(size);
  }

  /// Each thread frees its block from four rounds before, and allocates another. The last four are left here.
  void churn(std::uint32_t bytes, std::size_t rounds) const {
    const std::size_t threads = blocks_.size() / churn_window;
    const auto heap = heap_;
    auto* const blocks = data();
    Backend::launch<full_occupancy>(
        threads,
        [=] SLABKIT_HD(std::size_t thread) {
          void* held[churn_window] = {};
          SLABKIT_ROLLED
          for (auto left = static_cast<std::uint32_t>(rounds); left != 0; --left) {
            heap.deallocate(held[0]);
            for (std::size_t i = 1; i < churn_window; ++i) held[i - 1] = held[i];
            held[churn_window - 1] = heap.allocate(bytes);
          }
          for (std::size_t i = 0; i < churn_window; ++i) blocks[(i * threads) + thread] = held[i];
        },
        stream_);
  }

  static constexpr std::size_t churn_window = 4;

 private:
  Ref heap_;
  buffer<void*, Backend> blocks_;
  stream_ref<Backend> stream_ = shared_stream<Backend>();
};

namespace {

sizes size_of(const trial& t) { return {static_cast<std::uint32_t>(t.count("bytes"))}; }

std::size_t occupancy_of(const trial& t) { return std::stoul(t.text("occupancy")); }

void time(trial& t, auto work) { timed<Backend>(t, shared_stream<Backend>(), work); }

/// Runs `sample(blocks, heap)`, which frees what it allocates and makes `items` calls under the timer.
template <class Heap>
void measure(trial& t, std::size_t blocks_held, std::size_t items, auto sample) {
  Heap heap(t.count("pool_bytes"));
  block_array blocks(heap.ref(), blocks_held);
  while (t.next_sample()) {
    if (t.text("start") == "reset" || std::is_same_v<Heap, bump_heap<Backend>>) heap.reset(shared_stream<Backend>());
    sample(blocks, heap);
    t.items(items);
    if constexpr (requires { heap.is_empty({}); }) t.require(heap.is_empty(shared_stream<Backend>()), "no block leaks");
  }
  Backend::wait(shared_stream<Backend>());
}

template <class Heap>
void measure_allocation(trial& t, std::size_t count, sizes size, int spacing = 0) {
  measure<Heap>(t, count, count, [&](const auto& blocks, Heap& /*heap*/) {
    size.seed = static_cast<std::uint32_t>(random_bits(t.seed(), 0));
    const std::size_t occupancy = occupancy_of(t);
    time(t, [&] { blocks.allocate(size, spacing, occupancy); });
    blocks.require_distinct(size);
    blocks.free();
  });
}

template <class Heap, bool Permuted>
void measure_free(trial& t) {
  measure<Heap>(t, t.count("threads"), t.count("threads"), [&](auto& blocks, Heap& /*heap*/) {
    blocks.allocate(size_of(t));
    blocks.require_distinct(size_of(t));
    if (Permuted) blocks.shuffle(t.seed());
    time(t, [&] { blocks.free(); });
  });
}

template <class Heap>
void measure_churn(trial& t) {
  const std::size_t threads = t.count("threads");
  const std::size_t window = block_array<decltype(std::declval<Heap>().ref())>::churn_window;
  measure<Heap>(t, threads * window, threads * t.count("rounds"), [&](const auto& blocks, Heap& /*heap*/) {
    time(t, [&] { blocks.churn(size_of(t).bytes, t.count("rounds")); });
    blocks.require_distinct(size_of(t));
    blocks.free();
  });
}

/// The pool is filled, and random blocks are freed until it is `percent_full`.
template <class Heap>
void measure_in_used_pool(trial& t) {
  const std::size_t capacity = t.count("pool_bytes") / slab_allocator<Backend>::block_bytes(t.count("bytes"));
  measure<Heap>(t, t.count("threads"), t.count("threads"), [&](const auto& blocks, Heap& heap) {
    const block_array resident(heap.ref(), capacity);
    resident.allocate(size_of(t));
    resident.thin(1 - (t.number("percent_full") / 100), t.seed());
    resident.stamp(size_of(t));
    const sizes size = size_of(t);
    const std::size_t occupancy = occupancy_of(t);
    time(t, [&] { blocks.allocate(size, 0, occupancy); });
    blocks.require_distinct(size_of(t));
    resident.require_stamps(size_of(t), true);
    blocks.free();
    resident.free();
    Backend::wait(shared_stream<Backend>());
  });
}

axis threads(const char* on_gpu, const char* on_cpu) {
  return count_axis("log2_threads", by_backend<Backend>(on_gpu, on_cpu));
}

axis occupancy(const char* threads) { return choice_axis("occupancy", threads, {"2048", "1280", "1024"}).quiet(); }

template <class Heap>
void add_experiments(catalog& all) {
  constexpr bool is_malloc = std::is_same_v<Heap, malloc_heap<Backend>>;
  constexpr bool is_bump = std::is_same_v<Heap, bump_heap<Backend>>;
  const auto add = [&](std::string name, std::string about, std::vector<axis> axes, void (*run)(trial&)) {
    const std::string width = name == "allocate_one_lane" ? "warps" : "threads";
    const bool has_bytes = axes.front().name == "bytes";
    axes.push_back(count_axis("log2_pool_bytes", by_backend<Backend>("33", "29"), 1 << 20).quiet());
    axes.push_back(choice_axis("start", "reset", {"reset", "warm"}).quiet());
    const auto adjust = [=](point& at) -> std::string {
      if (has_bytes && at.count("bytes") > slab_allocator_ref<Backend>::max_block_bytes)
        return "blocks have at most 64 KiB";
      if (is_malloc && !Backend::on_host && !at.is_chosen(width))
        at.set(width, std::to_string(std::min(at.count(width), malloc_heap<Backend>::most_gpu_threads)));
      return "";
    };
    all.add({.name = std::move(name),
             .structure = Heap::name,
             .about = std::move(about),
             .axes = std::move(axes),
             .run = run,
             .adjust = adjust});
  };
  const axis bytes = count_axis("bytes", "128", 16);

  add("allocate", "Each thread allocates one block from an empty pool.",
      {count_axis("bytes", "16,128", 16), threads("23", "20"), occupancy("2048")},
      [](trial& t) { measure_allocation<Heap>(t, t.count("threads"), size_of(t)); });
  add("allocate_one_lane", "One lane of each warp allocates one block.",
      {bytes, count_axis("log2_warps", "20"), occupancy("2048")},
      [](trial& t) { measure_allocation<Heap>(t, t.count("warps"), size_of(t), Backend::on_host ? 0 : 5); });
  add("allocate_mixed", "Each thread allocates a random power of two from 16 to 4,096 bytes.",
      {threads("20", "17"), occupancy("1024")}, [](trial& t) { measure_allocation<Heap>(t, t.count("threads"), {0}); });
  add("churn",
      "In each round a thread frees its block from four rounds before and allocates another; counted in pairs.",
      {bytes, threads("18", "14"), count_axis("rounds", "64", 4).quiet()}, measure_churn<Heap>);
  if constexpr (!is_bump) {
    add("free", "Each thread frees one block, in the order of allocation.", {bytes, threads("23", "20")},
        measure_free<Heap, false>);
    add("free_permuted", "Each thread frees one block, in random order.", {bytes, threads("23", "20")},
        measure_free<Heap, true>);
  }
  if constexpr (!is_bump && !is_malloc) {
    add("allocate_nearly_full", "The pool is filled and a random tenth is freed; then each thread allocates one block.",
        {bytes, threads("20", "16"), number_axis("percent_full", "90", 0, 100).quiet(), occupancy("1024")},
        measure_in_used_pool<Heap>);
    add("allocate_by_fullness", "The pool is filled and thinned at random; then each thread allocates one block.",
        {bytes, threads("20", "16"), number_axis("percent_full", "0,25,50,75,90,98", 0, 100), occupancy("1024")},
        measure_in_used_pool<Heap>);
  }
}

const registration added([](catalog& all) {
  add_experiments<slab_heap<Backend, true>>(all);
  add_experiments<slab_heap<Backend, false>>(all);
  add_experiments<malloc_heap<Backend>>(all);
  add_experiments<bump_heap<Backend>>(all);
  all.preset("allocator", {"allocate", "allocate_one_lane", "allocate_mixed", "allocate_by_fullness", "free",
                           "free_permuted", "churn"});
  // On the GPU, the defaults are the sizes that the targets name.
  all.preset("targets", {"allocate/slab_allocator", "allocate_nearly_full/slab_allocator",
                         "allocate_one_lane/slab_allocator", "allocate_mixed/slab_allocator", "free/slab_allocator",
                         "free_permuted/slab_allocator", "churn/slab_allocator"});
});

}  // namespace
}  // namespace slabkit::experiments::allocator
