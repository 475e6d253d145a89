// The slab map's operations, in the shape that `basic_map` asks for.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <slabkit/structures/core/concepts.cuh>
#include <slabkit/structures/slab_map/append.cuh>
#include <slabkit/structures/slab_map/copy_ranges.cuh>
#include <slabkit/structures/slab_map/edit.cuh>
#include <slabkit/structures/slab_map/insert.cuh>
#include <slabkit/structures/slab_map/read.cuh>
#include <slabkit/structures/slab_map/walk.cuh>

namespace slabkit::detail::slabs {

template <class Key, class Value, class Backend, class Compare, class Tuning>
class core {
  using tree_type = tree<Key, Value, Backend, Compare, Tuning>;
  using leaf = typename tree_type::leaf;
  using index = typename tree_type::index;

 public:
  using backend_type = Backend;
  using key_type = Key;
  using mapped_type = Value;
  using key_compare = Compare;
  using state = typename tree_type::state;
  using place = path<tree_type>;
  using annex = shortcut_tables<Backend, Tuning, tree_type::plain_order>;

  static constexpr int longest_run = slabs::longest_run<tree_type>;
  /// Fewer registers than this leaves would spill in the common path. It also makes a block one warp, for `workbench`.
  static constexpr int threads_per_processor = 512;

  SLABKIT_HD core(state* root, slab_allocator_ref<Backend> pool, Compare compare)
      : tree_(root, pool.base(), compare), pool_(pool) {}

  SLABKIT_HD void set_up() const { tree_.set_up(); }
  SLABKIT_INLINE void approach() { tree_.approach(); }
  SLABKIT_INLINE void enter() { tree_.enter(); }
  [[nodiscard]] auto* shortcut_words() const { return tree_.shortcut_words(); }

  /// A split leaves about half of the slots in use, or more.
  static std::size_t bytes_for(std::size_t pairs) {
    const std::size_t leaves = ceil_div(pairs, leaf::slots / 2);
    return (leaves * leaf::block_bytes) +
           ((ceil_div(leaves, (index::slots / 2) - 1) + Tuning::levels) * index::block_bytes);
  }

  /// Each new pair may split a full leaf.
  static std::size_t bytes_to_add(std::size_t size, std::size_t added) {
    return bytes_for(added + std::min(size / 2, added * (leaf::slots / 2)));
  }

  static bool sorts(std::size_t batch, std::size_t size) {
    const bool crowds = batch >= Tuning::smallest_crowding_batch && batch / Tuning::keys_a_crowded_pair >= size;
    return crowds || (batch >= Tuning::smallest_sorted_batch && batch >= size / Tuning::pairs_a_sorted_key);
  }

  SLABKIT_INLINE auto find(context<Backend>& call, const Key& key) const {
    if (!call.in_bulk_query) return slabs::find<true>(tree_, key, call.lanes.size() == 32);
    return slabs::find<false>(tree_, key, true);
  }

  SLABKIT_INLINE insertion<Value> insert(context<Backend>& call, const Key& key, const Value& value) const {
    single_key<Key, Value> work(key, value);
    slabs::insert(tree_, call, work);
    return {work.outcome(), work.value()};
  }

  SLABKIT_INLINE cuda::std::optional<Value> erase(context<Backend>& call, const Key& key) const {
    single_key<Key, Value> work(key, cell<Value>{}.value());
    slabs::erase(tree_, call, work);
    if (work.outcome() == status::absent) return {};
    return work.value();
  }

  SLABKIT_INLINE insertion<Value> apply(context<Backend>& call, action what, const Key& key, const Value& value) const {
    single_key<Key, Value> work(key, value);
    slabs::insert(tree_, call, work, {}, mixing{what});
    return {work.outcome(), work.outcome() == status::absent ? value : work.value()};
  }

  SLABKIT_INLINE void insert_run(context<Backend>& call, auto& work) const { slabs::insert(tree_, call, work); }
  SLABKIT_INLINE void erase_run(context<Backend>& call, auto& work) const { slabs::erase(tree_, call, work); }

  template <class Change>
  SLABKIT_INLINE status update(context<Backend>& call, const Key& key, Change change) const {
    return slabs::update(tree_, call.lanes, key, change);
  }

  template <class Position, class Reader>
  SLABKIT_INLINE void scan(const Position& position, Reader reader) const {
    slabs::scan(tree_, position, reader);
  }
  template <class Position>
  [[nodiscard]] SLABKIT_INLINE cuda::std::optional<cuda::std::pair<Key, Value>> last_before(
      const Position& position) const {
    return slabs::last_before(tree_, position);
  }
  template <class Span, class Put>
    requires(Backend::warp_size == 32 && tree_type::plain_order && sizeof(typename leaf::entry) <= 24)
  [[nodiscard]] SLABKIT_INLINE bool copy_ranges(const Span& span, std::size_t& slot, std::size_t end, Put put) const {
    return slabs::copy_ranges(tree_, span, slot, end, put);
  }
  [[nodiscard]] SLABKIT_HD auto sample(std::size_t part, std::size_t parts) const {
    return slabs::sample(tree_, part, parts);
  }

  void append(const Key* keys, const Value* values, std::size_t count, ledger* books, std::uint64_t* taken,
              stream_ref<Backend> stream) const {
    appender<tree_type>::append(tree_, pool_, keys, values, count, books, taken, stream);
  }

  [[nodiscard]] SLABKIT_HD place start(std::size_t part, std::size_t parts) const {
    return path_at(tree_, part, parts);
  }
  template <class Visitor>
  SLABKIT_HD void walk(const place& from, const place& to, Visitor& visitor) const {
    slabs::walk(tree_, from, to, visitor);
  }

 private:
  tree_type tree_;
  slab_allocator_ref<Backend> pool_;
};

}  // namespace slabkit::detail::slabs
