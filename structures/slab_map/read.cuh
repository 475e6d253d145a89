// The operations that change nothing. Each reads a leaf, and trusts what it read only if the leaf is then unchanged.
#pragma once

#include <cuda/std/optional>
#include <cuda/std/utility>

#include <slabkit/structures/slab_map/tree.cuh>

namespace slabkit::detail::slabs {

template <bool Shared, class Tree>
SLABKIT_INLINE cuda::std::optional<typename Tree::mapped_type> find(const Tree& tree,
                                                                    const typename Tree::key_type& key, bool together) {
  using leaf = typename Tree::leaf;
  for (backoff<typename Tree::backend_type> wait;; wait()) {
    const auto sight = tree.template seek_key<leaf, Shared>(0, key, 0, together);
    if (sight.outcome == verdict::busy) continue;
    const leaf& slab = tree.template get<leaf>(sight.at);
    cell<typename Tree::item_type> value{};
    if (sight.exact) value = slab.item(sight.rank - 1);
    if (slab.unchanged(sight.seen)) {
      if (sight.exact) return Tree::value_of(value);
      return {};
    }
    Tree::backend_type::reached("slab_map.reread");
  }
}

template <class Tree, class Position>
using moving = moving_position<Position, typename Tree::key_type, typename Tree::key_compare>;

/// Gives the reader a leaf's pairs from `slot` on, a few at a time, and keeps `rest` just after the last one given.
/// The result is `right` at the end of the leaf, `here` if the reader has had enough, and `busy` if the leaf changed.
template <class Tree, class Position, class Reader>
SLABKIT_INLINE verdict read_leaf(const typename Tree::leaf& slab, control seen, int slot, Position& rest,
                                 Reader& reader) {
  using key_type = typename Tree::key_type;
  constexpr int width = cells_a_chunk<key_type>;
  if (slot == seen.count()) return slab.unchanged(seen) ? verdict::right : verdict::busy;
  for (int base = slot / width * width; base < seen.count(); base += width) {
    cell<key_type> keys[width];
    cell<typename Tree::item_type> values[width]{};
    slab.template read_keys<false>(base, keys);
    slab.read_items(base, values);
    if (!slab.unchanged(seen)) return verdict::busy;
    SLABKIT_UNROLL
    for (int i = 0; i < width; ++i) {
      if (base + i < slot || base + i >= seen.count()) continue;
      if (!reader(keys[i].value(), Tree::value_of(values[i]))) return verdict::here;
      rest.move_after(keys[i].value());
    }
  }
  return verdict::right;
}

/// A live leaf's low bound is the high bound that its left neighbour had when it pointed to it, so stepping right
/// skips no key.
template <class Tree, class Position, class Reader>
SLABKIT_INLINE void scan(const Tree& tree, const Position& position, Reader reader) {
  using leaf = typename Tree::leaf;
  moving<Tree, Position> rest(position, tree.order());
  for (backoff<typename Tree::backend_type> wait;; wait()) {
    const auto sight = tree.template seek<leaf>(0, rest, position);
    if (sight.outcome == verdict::busy) continue;
    handle current = sight.at;
    control seen = sight.seen;
    for (int slot = sight.rank; seen.open(); slot = 0) {
      const verdict outcome = read_leaf<Tree>(tree.template get<leaf>(current), seen, slot, rest, reader);
      if (outcome == verdict::busy) break;
      if (outcome == verdict::here || seen.next() == 0) return;
      current = seen.next();
      seen = tree.template get<leaf>(current).observe();
    }
    Tree::backend_type::reached("slab_map.rescan");
  }
}

template <class Tree, class Position>
SLABKIT_INLINE auto last_before(const Tree& tree, const Position& position)
    -> cuda::std::optional<cuda::std::pair<typename Tree::key_type, typename Tree::mapped_type>> {
  using leaf = typename Tree::leaf;
  moving<Tree, Position> rest(position, tree.order());
  for (backoff<typename Tree::backend_type> wait;;) {
    const auto sight = tree.template seek<leaf>(0, rest, position);
    const leaf& slab = tree.template get<leaf>(sight.at);
    cell<typename Tree::item_type> value{};
    if (sight.outcome == verdict::here && sight.has_last) value = slab.item(sight.rank - 1);
    if (sight.outcome == verdict::busy || !slab.unchanged(sight.seen)) {
      wait();
    } else if (sight.has_last) {
      return cuda::std::pair{sight.last.value(), Tree::value_of(value)};
    } else if (sight.at == tree.first_of(0)) {
      return {};
    } else {  // `last` is the leaf's low bound.
      rest.move_before(sight.last.value());
    }
  }
}

}  // namespace slabkit::detail::slabs
