// A vector's blocks in the pool: finding, linking and freeing them. `page_map.cuh` has the shape.
#pragma once

#include <cstddef>
#include <cstdint>

#include <slabkit/allocators/slab_allocator.cuh>
#include <slabkit/kernels/tile.cuh>
#include <slabkit/structures/core/ledger.cuh>
#include <slabkit/structures/vector_bank/page_map.cuh>

namespace slabkit::detail {

/// A link is a block's place in the pool, or 0. It is stored with release, after a node has been zeroed, and loaded
/// with acquire. Calls that follow links ask `wait()` at each missing one, and give null once it says no.
template <class T, backend Backend, class Tuning>
class page_tree {
 public:
  using map = page_map<sizeof(T), Tuning>;

  struct never_wait {
    SLABKIT_INLINE bool operator()() const { return false; }
  };

  page_tree(slab_allocator_ref<Backend> pool, ledger* books) : pool_(pool), books_(books) {}

  [[nodiscard]] SLABKIT_INLINE ledger& books() const { return *books_; }
  [[nodiscard]] SLABKIT_INLINE std::size_t place_of(const std::byte* block) const { return block - pool_.base(); }

  /// A block of the size that `page` takes, or null.
  [[nodiscard]] SLABKIT_INLINE std::byte* allocate(std::uint32_t page) const {
    void* block = pool_.allocate_or_collect(map::bytes_of(page));
    if (block != nullptr) books_->add<Backend>(0, map::bytes_of(page));
    return static_cast<std::byte*>(block);
  }

  SLABKIT_INLINE void deallocate(std::byte* block, std::uint32_t page) const {
    pool_.deallocate(block);
    books_->add<Backend>(0, -std::int64_t{map::bytes_of(page)});
  }

  SLABKIT_INLINE static void zero_links(std::byte* block, std::uint32_t links) {
    auto* chunks = reinterpret_cast<chunk<std::uint32_t>*>(block);
    for (std::uint32_t i = 0; i < links / chunk<std::uint32_t>::size; ++i) Backend::store(&chunks[i], {}, relaxed{});
  }

  template <class Wait = never_wait>
  [[nodiscard]] SLABKIT_INLINE std::byte* find(std::size_t spine, block_name name, Wait&& wait = {}) const {
    return name.page == 0 ? pool_.base() + spine : follow(link_to(spine, name, wait), wait);
  }

  template <class Wait = never_wait>
  [[nodiscard]] SLABKIT_INLINE T* find_item(std::size_t spine, std::uint64_t index, Wait&& wait = {}) const {
    const std::uint32_t page = map::page_of(index);
    std::byte* block = find(spine, {page, 0}, wait);
    return block == nullptr ? nullptr : reinterpret_cast<T*>(block + map::offset_of(index, page));
  }

  /// The blocks above `name` must have suppliers.
  SLABKIT_INLINE void link(std::size_t spine, block_name name, std::byte* block) const {
    if (name.height != 0) zero_links(block, map::fan_out);
    const auto wait_for_parent = [] {
      Backend::reached("vector.waits_for_node");
      Backend::pause(64);
      return true;
    };
    const auto handle = static_cast<std::uint32_t>(place_of(block) / link_unit);
    Backend::store(link_to(spine, name, wait_for_parent), handle, release{});
  }

  /// Frees the pages from `first` up to `end`, and the nodes that serve no page before `kept`. Collective; the tree
  /// is quiet. The spine stays.
  SLABKIT_INLINE void prune(tile<Backend> lanes, std::size_t spine, std::uint32_t kept, std::uint32_t first,
                            std::uint32_t end) const {
    for (std::uint32_t page = (first == 0 ? 1 : first) + lanes.rank(); page < end; page += lanes.size()) {
      unlink(spine, {page, 0});
    }
    lanes.sync();
    if (!lanes.leads()) return;
    // Nodes may have been supplied for page `end` without the page itself.
    for (std::uint32_t page = end / map::fan_out * map::fan_out; page != 0 && page >= kept; page -= map::fan_out) {
      for (int height = 1; height <= map::nodes_before(page); ++height) unlink(spine, {page, height});
    }
    if (kept <= map::direct_pages && map::direct_pages <= end) unlink(spine, {map::direct_pages, 1});
  }

 private:
  static constexpr std::size_t link_unit = 16;

  template <class Wait>
  [[nodiscard]] SLABKIT_INLINE std::byte* follow(const std::uint32_t* link, Wait& wait) const {
    if (link == nullptr) return nullptr;
    std::uint32_t handle = 0;
    while ((handle = Backend::load(link, acquire{})) == 0) {
      if (!wait()) return nullptr;
    }
    return pool_.base() + (handle * link_unit);
  }

  template <class Wait>
  [[nodiscard]] SLABKIT_INLINE std::uint32_t* link_to(std::size_t spine, block_name name, Wait& wait) const {
    std::uint32_t* link = reinterpret_cast<std::uint32_t*>(pool_.base() + spine) + map::spine_link(name.page);
    for (int height = map::tree_height(name.page); height > name.height; --height) {
      auto* node = reinterpret_cast<std::uint32_t*>(follow(link, wait));
      if (node == nullptr) return nullptr;
      link = node + map::node_link(name.page, height);
    }
    return link;
  }

  SLABKIT_INLINE void unlink(std::size_t spine, block_name name) const {
    never_wait wait;
    std::uint32_t* link = link_to(spine, name, wait);
    if (std::byte* block = follow(link, wait)) {
      Backend::store(link, 0, relaxed{});
      deallocate(block, name.page);
    }
  }

  slab_allocator_ref<Backend> pool_;
  ledger* books_;
};

}  // namespace slabkit::detail
