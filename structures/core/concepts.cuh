// What a structure writes, and what it gets for it.
//
// A structure writes a *core*: a small, trivially copyable view of its nodes. `map_of`, `set_of` and
// `multimap_of` turn a core into an owner with a ref and bulk calls. A batch-only structure has no core, and writes
// the owner that `bulk_map.cuh` describes.
//
// Every lane of `context.lanes` calls an operation together, each with its own arguments, and gets its own result. The
// lanes may pool their work or ignore each other. The call is pinned, and its keys are valid.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <cuda/std/optional>
#include <cuda/std/utility>

#include <slabkit/kernels/backend.cuh>
#include <slabkit/structures/core/bulk_map.cuh>
#include <slabkit/structures/core/context.cuh>
#include <slabkit/structures/core/key_run.cuh>
#include <slabkit/structures/core/keys.cuh>
#include <slabkit/structures/core/status.cuh>

namespace slabkit {
namespace archetype {

/// Sees a quiet structure's pairs and blocks.
struct visitor {
  /// Whether `require` does anything. A walk may look at other parts' nodes only if it does.
  static constexpr bool checks = true;
  /// Once for each pair, in key order if the structure has one.
  SLABKIT_HD void pair(const auto& key, const auto& value);
  /// Once for each block from `context::allocate`, after the walk's last read of it: the visitor may free it.
  SLABKIT_HD void block(void* block, std::size_t bytes);
  /// `invariant` is a string literal that says what should hold.
  SLABKIT_HD void require(bool holds, const char* invariant);
};

/// A position among the keys: true for every key before it, and false for the rest.
struct position {
  SLABKIT_HD bool operator()(const auto& key) const;
};

/// Takes a pair, and says whether it wants the next.
struct reader {
  SLABKIT_HD bool operator()(const auto& key, const auto& value) const;
};

/// A pure function from the old value to the new.
struct change {
  template <class Value>
  SLABKIT_HD Value operator()(const Value& value) const;
};

}  // namespace archetype

/// `state` is the one block that lasts as long as the structure. The owner allocates it and zeroes it.
template <class Core>
concept has_types = backend<typename Core::backend_type> && requires {
  typename Core::key_type;
  typename Core::mapped_type;
  typename Core::key_compare;
  typename Core::state;
};

template <class Core>
concept has_constructor =
    std::is_trivially_copyable_v<Core> &&
    std::constructible_from<Core, typename Core::state*, slab_allocator_ref<typename Core::backend_type>,
                            typename Core::key_compare>;

/// Called on one thread, with the state zeroed. It must not allocate.
template <class Core>
concept has_set_up = requires(Core core) { core.set_up(); };

/// Bounds the pool bytes that a number of pairs take.
template <class Core>
concept has_bytes_for = requires(std::size_t pairs) {
  { Core::bytes_for(pairs) } -> std::convertible_to<std::size_t>;
};

template <class Core>
concept has_find = requires(const Core core, context<typename Core::backend_type>& call, typename Core::key_type key) {
  { core.find(call, key) } -> std::same_as<cuda::std::optional<typename Core::mapped_type>>;
};

/// Gives `inserted` or `present` with the value now stored, or `out_of_memory` having changed nothing.
template <class Core>
concept has_insert = requires(Core core, context<typename Core::backend_type>& call, typename Core::key_type key,
                              typename Core::mapped_type value) {
  { core.insert(call, key, value) } -> std::same_as<insertion<typename Core::mapped_type>>;
};

/// Gives the value that it removed, if the key was present. It works when the pool is full.
template <class Core>
concept has_erase = requires(Core core, context<typename Core::backend_type>& call, typename Core::key_type key) {
  { core.erase(call, key) } -> std::same_as<cuda::std::optional<typename Core::mapped_type>>;
};

/// A walk over the nodes of a quiet structure, cut into `parts` that different threads take. `start(parts, parts)` is
/// the end, and parts may be empty or uneven. All starts are found before any walk begins.
template <class Core>
concept has_start = requires(const Core core, std::size_t part) {
  { core.start(part, part) } -> std::same_as<typename Core::place>;
};
template <class Core>
concept has_walk = requires(const Core core, typename Core::place place, archetype::visitor visitor) {
  core.walk(place, place, visitor);
};

/// Gets the owner, the per-thread ref, the bulk calls and the set.
template <class Core>
concept point_core = has_types<Core> && has_constructor<Core> && has_set_up<Core> && has_bytes_for<Core> &&
                     has_find<Core> && has_insert<Core> && has_erase<Core> && has_start<Core> && has_walk<Core>;

/// Replaces a value atomically, giving `assigned`, `absent` or `out_of_memory`. Gets `update` and `insert_or_assign`.
template <class Core>
concept has_update = requires(Core core, context<typename Core::backend_type>& call, typename Core::key_type key) {
  { core.update(call, key, archetype::change{}) } -> std::same_as<status>;
};

/// Gives the reader the pairs from a position on.
template <class Core>
concept has_scan = requires(const Core core) { core.scan(archetype::position{}, archetype::reader{}); };

/// Gives the pair just before a position.
template <class Core>
concept has_last_before = requires(const Core core, archetype::position before) {
  {
    core.last_before(before)
  } -> std::same_as<cuda::std::optional<cuda::std::pair<typename Core::key_type, typename Core::mapped_type>>>;
};

/// Also seeks and steps in key order, and gets bounds, ranges and the multimap. Neither call misses a key that is
/// present throughout, nor gives one that is absent throughout. Neither is collective: any lane may call them alone.
template <class Core>
concept ordered_core = point_core<Core> && has_scan<Core> && has_last_before<Core>;

// The rest of a core is optional, and only for speed.

/// `enter` is called on a thread's own copy of the core after each pin, to fetch what the operations will share.
template <class Core>
concept has_enter = requires(Core core) { core.enter(); };

/// `approach` is called on that copy just before the pin, so that its loads overlap the pin's.
template <class Core>
concept has_approach = requires(Core core) { core.approach(); };

// `copy_ranges(span, slot, end, put)`, if there is one, is how a whole warp answers a bulk `range`. `slab_map` has one.

/// `sample(part, parts)` is a key about that far through the structure, if there is one. It is called pinned, beside
/// updates, and lets many warps erase one range.
template <class Core>
concept has_sample = requires(Core core, std::size_t part) {
  { core.sample(part, part) } -> std::same_as<cuda::std::optional<typename Core::key_type>>;
};

/// Memory outside the pool, held by the owner. `fit` is told the number of pairs to expect, from a call that may wait,
/// and `reattach` that the state has been set up afresh. Several host threads may call `fit` and `bytes` at once.
template <class Core>
concept has_annex = requires(typename Core::annex annex, Core core, stream_ref<typename Core::backend_type> stream) {
  annex.fit(core, std::size_t{}, stream);
  annex.reattach(core, stream);
  { annex.bytes() } -> std::same_as<std::size_t>;
};

/// `threads_per_processor` is the bound that suits a kernel of updates, as `launch` takes it. Zero is no preference.
template <class Core>
inline constexpr int preferred_threads = 0;
template <class Core>
  requires requires { Core::threads_per_processor; }
inline constexpr int preferred_threads<Core> = Core::threads_per_processor;

/// `fewest_parts` is the least that a walk is cut into, for a structure that has many nodes even when it is empty.
template <class Core>
inline constexpr std::size_t fewest_parts = 1;
template <class Core>
  requires requires { Core::fewest_parts; }
inline constexpr std::size_t fewest_parts<Core> = Core::fewest_parts;

/// `bytes_to_add(size, added)` replaces `bytes_for(added)` where new pairs can cost more in a structure that has some.
template <class Core>
concept has_growth_bound = requires(std::size_t count) { Core::bytes_to_add(count, count); };

/// `sorts(batch, size)` says whether a batch is worth sorting first, given a recent size of the structure.
template <class Core>
concept likes_sorted_batches = requires(std::size_t count) {
  { Core::sorts(count, count) } -> std::same_as<bool>;
};

/// `insert_run` and `erase_run` finish every key of each lane's run, so that a lane need not wait for the others after
/// each key, and can use one search for several sorted keys.
template <class Core>
concept has_runs = requires(Core core, context<typename Core::backend_type>& call,
                            key_run<typename Core::key_type, typename Core::mapped_type>& work) {
  core.insert_run(call, work);
  core.erase_run(call, work);
};

/// `longest_run` limits the length of sorted runs.
template <class Core>
inline constexpr int longest_sorted_run = 32;
template <class Core>
  requires requires { Core::longest_run; }
inline constexpr int longest_sorted_run<Core> = Core::longest_run;

/// `apply` is `find`, `insert` or `erase` as each lane asks, in the same steps. A key that was there is `present`.
template <class Core>
concept has_apply = requires(Core core, context<typename Core::backend_type>& call, typename Core::key_type key,
                             typename Core::mapped_type value) {
  { core.apply(call, action{}, key, value) } -> std::same_as<insertion<typename Core::mapped_type>>;
};

/// `append` is offered each sorted batch, with its repeats, and enqueues work that takes the whole batch or none of it.
/// If it takes it, it keeps the last of equal keys, and stores their number in `*taken`, which starts as zero.
template <class Core>
concept has_append = requires(Core core, const typename Core::key_type* keys, const typename Core::mapped_type* values,
                              ledger* books, std::uint64_t* taken, stream_ref<typename Core::backend_type> stream) {
  core.append(keys, values, std::size_t{}, books, taken, stream);
};

}  // namespace slabkit
