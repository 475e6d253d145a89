// Checked mode. It does without the lists, so the bitmaps alone say whether a block is allocated.
#pragma once

#include <cstddef>
#include <cstdint>
#include <sstream>
#include <stdexcept>
#include <string>

#include <slabkit/allocators/slab_allocator/page.cuh>
#include <slabkit/allocators/slab_allocator/retired_blocks.cuh>

namespace slabkit {

/// A checked pool was asked to free or retire something that was not an allocated block. It ignored those calls.
class invalid_free : public std::logic_error {
 public:
  explicit invalid_free(const detail::misuse_record& seen) : std::logic_error(describe(seen)), seen_(seen) {}

  [[nodiscard]] std::size_t double_frees() const noexcept { return seen_.double_frees; }
  [[nodiscard]] std::size_t foreign_pointers() const noexcept { return seen_.foreign_pointers; }

 private:
  static std::string describe(const detail::misuse_record& seen) {
    std::ostringstream text;
    text << "slabkit: " << seen.double_frees << " double frees and " << seen.foreign_pointers
         << " pointers that are not blocks of this pool; the last was 0x" << std::hex << seen.last_address;
    return text.str();
  }

  detail::misuse_record seen_;
};

namespace detail {

/// Takes away what has been reported, and leaves what running kernels have recorded since.
template <backend Backend>
struct forget_misuse {
  misuse_record* record;
  misuse_record reported;

  SLABKIT_HD void operator()(std::size_t /*thread*/) const {
    Backend::fetch_sub(&record->double_frees, reported.double_frees, relaxed{});
    Backend::fetch_sub(&record->foreign_pointers, reported.foreign_pointers, relaxed{});
  }
};

template <backend Backend>
class checked_calls {
 public:
  SLABKIT_NOINLINE static void deallocate(pool_layout<Backend> pool, void* block) {
    const size_class size = allocated_size(pool, block);
    if (!size) return;
    const page<Backend> holder(pool.map(), pool.map().page_of(pool.handle_of(block)));
    const block_set freed = block_set::only(pool.map().index_of(pool.handle_of(block), size));
    Backend::note_freed(block, size.bytes());
    if ((Backend::fetch_and(holder.used(freed.group), ~freed.mask, release{}) & freed.mask) == 0)
      double_free(pool, block);
    holder.announce(size);
  }

  /// The class of `block` if it is allocated and not retired. Otherwise none, and the misuse is recorded.
  SLABKIT_NOINLINE static size_class allocated_size(pool_layout<Backend> pool, const void* block) {
    const pool_map<Backend> map = pool.map();
    if (pool.offset_of(block) >= std::uint64_t{map.end_page()} * map.page_bytes()) return foreign(pool, block);
    const page<Backend> holder(map, map.page_of(pool.handle_of(block)));
    const size_class size = holder.header().size();
    if (!size) return foreign(pool, block);
    const std::uint32_t index = map.index_of(pool.handle_of(block), size);
    if (index >= holder.blocks(size) || pool.address_of(holder.handle(index, size)) != block)
      return foreign(pool, block);

    const block_set own = block_set::only(index);
    const retired_word retired{Backend::load(holder.retired(own.group), relaxed{})};
    const std::uint32_t allocated = Backend::load(holder.used(own.group), relaxed{}) & ~retired.mask();
    return (allocated & own.mask) != 0 ? size : double_free(pool, block);
  }

  SLABKIT_INLINE static size_class double_free(pool_layout<Backend> pool, const void* block) {
    return record(pool, &pool.control->misuse.double_frees, block);
  }

 private:
  SLABKIT_INLINE static size_class foreign(pool_layout<Backend> pool, const void* block) {
    return record(pool, &pool.control->misuse.foreign_pointers, block);
  }

  SLABKIT_INLINE static size_class record(pool_layout<Backend> pool, std::uint64_t* count, const void* block) {
    Backend::store(&pool.control->misuse.last_address, reinterpret_cast<std::uintptr_t>(block), relaxed{});
    Backend::fetch_add(count, 1, relaxed{});
    return {};
  }
};

}  // namespace detail
}  // namespace slabkit
