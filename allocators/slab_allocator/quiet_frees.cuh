// Frees that tell nobody which pages they were in, and the scan that finds them.
//
// Announcing a free takes the word's old value or a second fence, and either slows scattered frees by a fifth. So a
// warp that frees such blocks only posts their bits to `freed`, and adds their number to a count. The blocks stay used
// until some thread *absorbs* them: it takes the bits out (acquiring the warp's release), frees and announces the
// blocks, and then adds their number to `absorbed`. Each bit is counted once on either side, so once every call has
// returned, the counts differ exactly if a block is waiting. The order in which they change does not matter.
//
// As a hint, each warp also enters one of its pages among those that searches sweep, so that pages with many such
// blocks are used again before vacant ones. A thread that runs out of pages while the counts differ scans the pool.
// That also bars quiet frees until the owner's next `collect`, so a pool that stays nearly full is scanned once.
#pragma once

#include <cstdint>

#include <cuda/std/bit>

#include <slabkit/allocators/slab_allocator/page.cuh>

namespace slabkit::detail {

template <backend Backend>
class quiet_frees {
  using page = detail::page<Backend>;
  static constexpr std::uint32_t shards = quiet_books<Backend>::shards;

 public:
  SLABKIT_INLINE explicit quiet_frees(pool_map<Backend> pool) : pool_(pool) {}

  /// Advice: a quiet free is never wrong.
  [[nodiscard]] SLABKIT_INLINE bool are_barred() const { return Backend::load_hint(&books().barred) != 0; }
  SLABKIT_INLINE void bar(bool barred) const { Backend::store(&books().barred, barred ? 1 : 0, relaxed{}); }

  /// A release fence must come between the block's last use and this.
  SLABKIT_INLINE static void post(page holder, block_set freed) {
    Backend::post_add(holder.freed(freed.group), freed.mask, relaxed{});  // The bit is clear.
  }

  /// For `blocks` that have been posted. One of them is in page `sample`.
  SLABKIT_INLINE void count(std::uint32_t blocks, std::uint32_t sample) const {
    Backend::reached("allocator.quiet_free");
    Backend::post_add(&books().posted[shard_of(Backend::home(), shards)].word, blocks, relaxed{});
    pool_.waiting(pool_.control->clock.hint().last_expired()).insert_unordered(sample);
  }

  SLABKIT_NOINLINE static bool are_waiting(pool_map<Backend> pool) {
    const quiet_books<Backend>& books = pool.control->quiet;
    // Pairs with `absorb`: the blocks of this count can be found.
    std::uint32_t waiting = 0U - Backend::load(&books.absorbed.word, acquire{});
    constexpr std::uint32_t batch = shards < 8 ? shards : 8;
    SLABKIT_ROLLED
    for (std::uint32_t first = 0; first < shards; first += batch) {
      SLABKIT_UNROLL
      for (std::uint32_t i = 0; i < batch; ++i) waiting += Backend::load(&books.posted[first + i].word, relaxed{});
    }
    return waiting != 0;
  }

  /// Frees the blocks that wait in a page, and returns their number.
  SLABKIT_NOINLINE static std::uint32_t absorb(pool_map<Backend> pool, std::uint32_t number) {
    const page holder(pool, number);
    size_class size = holder.header().size();
    std::uint32_t absorbed = 0;
    SLABKIT_ROLLED
    for (std::uint32_t first = 0; size && first < holder.groups(size); first += page::chunk_groups) {
      auto taken = Backend::load(reinterpret_cast<const chunk<std::uint32_t>*>(holder.freed(first)), relaxed{});
      std::uint32_t blocks = 0;
      SLABKIT_UNROLL
      for (std::uint32_t i = 0; i < page::chunk_groups; ++i) {
        if (taken.words[i] != 0) taken.words[i] = Backend::exchange(holder.freed(first + i), 0, relaxed{});
      }
      for (const std::uint32_t mask : taken.words) blocks += cuda::std::popcount(mask);
      if (blocks == 0) continue;
      Backend::fence(acquire{});
      size = holder.header().size();  // Which cannot change while these blocks are used.
      Backend::fence(release{});
      SLABKIT_UNROLL
      for (std::uint32_t i = 0; i < page::chunk_groups; ++i) holder.clear({first + i, taken.words[i]});
      absorbed += blocks;
    }
    if (absorbed == 0) return 0;
    Backend::reached("allocator.absorb");
    holder.announce(size);
    Backend::post_add(&pool.control->quiet.absorbed.word, absorbed, release{});
    return absorbed;
  }

 private:
  [[nodiscard]] SLABKIT_INLINE quiet_books<Backend>& books() const { return pool_.control->quiet; }

  pool_map<Backend> pool_;
};

}  // namespace slabkit::detail
