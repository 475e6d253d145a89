// A core's operations as a tile calls them: pinned, counted, and retried when memory can be reclaimed.
// Refs and bulk calls both come through here. Every call is collective over `lanes`.
#pragma once

#include <cstddef>
#include <cstdint>

#include <cuda/std/optional>

#include <slabkit/structures/core/concepts.cuh>
#include <slabkit/structures/core/queries.cuh>

namespace slabkit::detail {

/// A core and its call, as a source for `queries`.
template <class Core>
struct pinned_core {
  using key_type = typename Core::key_type;
  using mapped_type = typename Core::mapped_type;
  using key_compare = typename Core::key_compare;

  Core core;
  context<typename Core::backend_type>* call;

  [[nodiscard]] SLABKIT_INLINE auto find(const key_type& key) const { return core.find(*call, key); }
  SLABKIT_INLINE void scan(const auto& position, auto reader) const { core.scan(position, reader); }
  [[nodiscard]] SLABKIT_INLINE auto last_before(const auto& position) const { return core.last_before(position); }
  /// For bulk queries: names the lanes that will ask the next `find` together.
  SLABKIT_INLINE void regroup(tile<typename Core::backend_type> lanes) const {
    call->lanes = lanes;
    call->in_bulk_query = true;
  }
};

template <class Core>
struct operations {
  using backend_type = typename Core::backend_type;
  using key_type = typename Core::key_type;
  using mapped_type = typename Core::mapped_type;
  using key_compare = typename Core::key_compare;
  using lanes_type = tile<backend_type>;
  using call_type = context<backend_type>;

  Core core;
  slab_allocator_ref<backend_type> pool;
  ledger* books;
  key_compare order;

  /// Calls `ask(queries)` under one pin.
  template <class Ask>
  SLABKIT_INLINE auto read(lanes_type lanes, Ask ask) const {
    visit pinned(*this, lanes);
    return ask(queries<pinned_core<Core>>({pinned.core, &pinned.call}, order));
  }

  [[nodiscard]] SLABKIT_INLINE insertion<mapped_type> insert(lanes_type lanes, const key_type& key,
                                                             const mapped_type& value) const {
    for (int attempt = 0;; ++attempt) {
      const insertion<mapped_type> result = insert_once(lanes, key, value);
      if (!may_retry(lanes, result.status, attempt)) return result;
    }
  }

  template <class Change>
  [[nodiscard]] SLABKIT_INLINE status update(lanes_type lanes, const key_type& key, Change change) const {
    for (int attempt = 0;; ++attempt) {
      const status result = update_once(lanes, key, change);
      if (!may_retry(lanes, result, attempt)) return result;
    }
  }

  /// It takes effect in whichever of the two steps succeeds. Both fail only when another thread erases in between.
  [[nodiscard]] SLABKIT_INLINE status insert_or_assign(lanes_type lanes, const key_type& key,
                                                       const mapped_type& value) const {
    for (;;) {
      status result = insert(lanes, key, value).status;
      lanes = lanes.partition(result == status::present);
      if (result != status::present) return result;
      result = update(lanes, key, [&](const mapped_type& /*old*/) { return value; });
      lanes = lanes.partition(result == status::absent);
      if (result != status::absent) return result;
    }
  }

  [[nodiscard]] SLABKIT_INLINE cuda::std::optional<mapped_type> erase(lanes_type lanes, const key_type& key) const {
    visit pinned(*this, lanes);
    const cuda::std::optional<mapped_type> removed = pinned.core.erase(pinned.call, key);
    pinned.call.settle(*books, removed ? -1 : 0);
    return removed;
  }

  [[nodiscard]] SLABKIT_INLINE insertion<mapped_type> apply(lanes_type lanes, action what, const key_type& key,
                                                            const mapped_type& value) const {
    if constexpr (has_apply<Core>) {
      for (int attempt = 0;; ++attempt) {
        const insertion<mapped_type> result = apply_once(lanes, what, key, value);
        if (!may_retry(lanes, result.status, attempt)) return result;
      }
    } else {
      lanes = lanes_type(lanes.match(static_cast<std::uint32_t>(what)));
      if (what == action::insert) return insert(lanes, key, value);
      const cuda::std::optional<mapped_type> had =
          what == action::erase ? erase(lanes, key) : read(lanes, [&](const auto& ask) { return ask.find(key); });
      return {had ? status::present : status::absent, had.value_or(value)};
    }
  }

  /// Leaves in `work` the keys that were refused.
  SLABKIT_INLINE void insert_run(lanes_type lanes, auto& work) const {
    for (int attempt = 0;; ++attempt) {
      {
        work.deal(true);  // The first keys then arrive with the pin.
        visit pinned(*this, lanes);
        const int before = work.changed();
        pinned.core.insert_run(pinned.call, work);
        pinned.call.settle(*books, work.changed() - before);
      }
      if (!lanes.any(work.refused() != 0) || !may_have_room(lanes, attempt)) return;
      work.retry_refused();
    }
  }

  SLABKIT_INLINE void erase_run(lanes_type lanes, auto& work) const {
    work.deal(true);
    visit pinned(*this, lanes);
    pinned.core.erase_run(pinned.call, work);
    pinned.call.settle(*books, -work.changed());
  }

  /// The first of `count` stamps that nobody else will get. Not collective.
  [[nodiscard]] SLABKIT_INLINE std::uint64_t take_stamps(std::uint64_t count) const {
    return backend_type::fetch_add(&books->stamps, count, relaxed{});
  }

 private:
  /// A thread's own copy of the core, and its pin.
  struct visit {
    Core core;
    call_type call;

    SLABKIT_INLINE visit(const operations& ops, lanes_type lanes) : core(approached(ops.core)), call(lanes, ops.pool) {
      if constexpr (has_enter<Core>) core.enter();
    }

    SLABKIT_INLINE static Core approached(Core copy) {
      if constexpr (has_approach<Core>) copy.approach();
      return copy;
    }
  };

  [[nodiscard]] SLABKIT_INLINE insertion<mapped_type> insert_once(lanes_type lanes, const key_type& key,
                                                                  const mapped_type& value) const {
    visit pinned(*this, lanes);
    const insertion<mapped_type> result = pinned.core.insert(pinned.call, key, value);
    pinned.call.settle(*books, result.status == status::inserted ? 1 : 0);
    return result;
  }

  [[nodiscard]] SLABKIT_INLINE insertion<mapped_type> apply_once(lanes_type lanes, action what, const key_type& key,
                                                                 const mapped_type& value) const {
    visit pinned(*this, lanes);
    const insertion<mapped_type> result = pinned.core.apply(pinned.call, what, key, value);
    const bool erased = what == action::erase && result.status == status::present;
    pinned.call.settle(*books, result.status == status::inserted ? 1 : erased ? -1 : 0);
    return result;
  }

  template <class Change>
  [[nodiscard]] SLABKIT_INLINE status update_once(lanes_type lanes, const key_type& key, Change change) const {
    visit pinned(*this, lanes);
    const status result = pinned.core.update(pinned.call, key, change);
    pinned.call.settle(*books, 0);
    return result;
  }

  /// The caller's own pin may have been what held memory back, so this is asked after the pin has gone. Narrows
  /// `lanes` to those that were refused.
  SLABKIT_INLINE bool may_retry(lanes_type& lanes, status result, int attempt) const {
    lanes = lanes.partition(result == status::out_of_memory);
    return result == status::out_of_memory && may_have_room(lanes, attempt);
  }

  [[nodiscard]] SLABKIT_INLINE bool may_have_room(lanes_type lanes, int attempt) const {
    if (attempt == pool.most_collections) return false;
    // Even if this call reclaims nothing, another's may just have, or pins that are in the way may be about to end.
    return lanes.any(lanes.leads() && pool.collect()) || attempt < 3;
  }
};

}  // namespace slabkit::detail
