// All of a queue or a stack but the choice of which items a pop takes.
//
// Pushes and pops take turns in batches (`rooms.cuh`). A batch of pushes appends to a paged vector, and each push takes
// effect with its ticket there. A batch of pops changes nothing while it reads: the pop of rank r takes the item that r
// pops in a row would expose, or finds the container empty, and the last to leave removes them all. No item is written
// while it can be read, and no pointer is compared, so nothing tears and there is no ABA problem.
//
// A bulk call has a room of its own. Its threads carry no particular item: each pushes the input's next one or writes
// the output's next place. So it keeps its order, and what it achieves is always a prefix.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <cuda/std/optional>

#include <slabkit/kernels/moments.cuh>
#include <slabkit/structures/core/context.cuh>
#include <slabkit/structures/core/owner.cuh>
#include <slabkit/structures/queue/rooms.cuh>
#include <slabkit/structures/vector_bank/paged_vector.cuh>
#include <slabkit/structures/vector_bank/upkeep.cuh>

namespace slabkit::detail {

template <class Ends>
struct sequence_state {
  room pushes;
  room pops;
  turns order;
  padded<vector_header> back;       ///< Where pushes go.
  padded<std::uint64_t> back_size;  ///< As it was when this turn began.
  Ends ends;
};

/// What a pop read. If `spent_page` is set, the pop frees it once its batch has left.
template <class T>
struct popped {
  cuda::std::optional<T> item;
  std::byte* spent_page = nullptr;
  std::uint32_t page = 0;
};

/// `Ends` is the state that pops need. Given the tree and the back vector, it has
/// - `read(rank)`, for each pop of a batch;
/// - `remove(lanes, count)`, which removes up to `count` items and says how many;
/// - `clear(lanes)` and `audit()`.
template <class T, backend Backend, class Tuning, class Ends>
class sequence_ref {
  using vector_type = paged_vector<T, Backend, Tuning>;
  using tree_type = typename vector_type::tree_type;

 public:
  sequence_ref(tree_type tree, sequence_state<Ends>* state) : tree_(tree), state_(state) {}

  /// False if the pool is full, which the owner's `wait` also reports.
  [[nodiscard]] SLABKIT_INLINE bool try_push(const T& item) const {
    const tile<Backend> lanes = callers_of<Backend>(state_);
    const bool pushed = push_in(lanes, state_->pushes, [&](T* slot, std::uint64_t) { *slot = item; });
    tally(lanes, !pushed, &tree_.books().lost.refused);
    return pushed;
  }

  /// Nothing if the container is empty.
  [[nodiscard]] SLABKIT_INLINE cuda::std::optional<T> try_pop() const {
    return pop_in(callers_of<Backend>(state_), state_->pops, [](const T&, std::uint32_t) {});
  }

  // The rest are the bodies of the owner's kernels.

  template <class Items>
  [[nodiscard]] SLABKIT_INLINE bool push_next(room& call, Items items) const {
    return push_in(tile<Backend>::active(), call, [&](T* slot, std::uint64_t index) {
      *slot = items[call.served + (index - state_->back_size.word)];
    });
  }

  template <class Out>
  [[nodiscard]] SLABKIT_INLINE bool pop_next(room& call, Out out) const {
    const auto deliver = [&](const T& item, std::uint32_t rank) { out[call.served + rank] = item; };
    return pop_in(tile<Backend>::active(), call, deliver).has_value();
  }

  SLABKIT_INLINE void clear(tile<Backend> lanes) const { state_->ends.clear(tree_, back(), lanes); }

  [[nodiscard]] SLABKIT_INLINE vector_audit audit() const {
    vector_audit found = state_->ends.audit(tree_, back());
    found.unsettled += state_->order.requested != state_->order.current || state_->back_size.word != back().size();
    return found;
  }

 private:
  // The most in one batch. Pops have fewer, since those that free a page wait for the batch to end.
  static constexpr std::uint32_t push_admissions = 64;
  static constexpr std::uint32_t pop_admissions = 8;

  [[nodiscard]] SLABKIT_INLINE vector_type back() const { return {tree_, &state_->back.word}; }

  template <class Write>
  [[nodiscard]] SLABKIT_INLINE bool push_in(tile<Backend> lanes, room& place, Write write) const {
    const visit<Backend> stay(lanes, place, state_->order, push_admissions);
    const auto [slot, index] = back().append();
    if (slot != nullptr) write(slot, index);
    if (stay.leave()) {
      if (lanes.leads()) settle(place, static_cast<std::int64_t>(back().size() - state_->back_size.word));
      stay.end_turn();
    }
    return slot != nullptr;
  }

  template <class Deliver>
  [[nodiscard]] SLABKIT_INLINE cuda::std::optional<T> pop_in(tile<Backend> lanes, room& place, Deliver deliver) const {
    const visit<Backend> stay(lanes, place, state_->order, pop_admissions);
    const popped<T> mine = state_->ends.read(tree_, back(), stay.rank());
    if (mine.item) deliver(*mine.item, stay.rank());
    const std::uint32_t turn = mine.spent_page != nullptr ? stay.turn() : 0;
    if (stay.leave()) {
      const std::uint64_t removed = state_->ends.remove(tree_, back(), lanes, stay.batch_size());
      if (lanes.leads()) settle(place, -static_cast<std::int64_t>(removed));
      stay.end_turn();
    }
    if (mine.spent_page != nullptr) {
      stay.await_end_of(turn);
      tree_.deallocate(mine.spent_page, mine.page);
    }
    lanes.sync();
    return mine.item;
  }

  SLABKIT_INLINE void settle(room& place, std::int64_t change) const {
    place.served += change < 0 ? -change : change;
    state_->back_size.word = back().size();
    tree_.books().template add<Backend>(change, 0);
  }

  tree_type tree_;
  sequence_state<Ends>* state_;
};

/// Ref calls and bulk calls may run at once. `clear`, `validate` and destruction need the container to be quiet.
template <class T, backend Backend, class Tuning, class Ends>
class sequence {
  static_assert(require_storable<no_value, T>());
  using owner_type = owner<Backend, sequence_state<Ends>>;

 public:
  using value_type = T;
  using backend_type = Backend;
  using ref_type = sequence_ref<T, Backend, Tuning, Ends>;

  /// In a pool of its own.
  sequence() = default;
  explicit sequence(const slab_allocator<Backend>& pool) : owner_(pool) {}

  sequence(sequence&&) noexcept = default;
  sequence& operator=(sequence&&) noexcept = default;
  ~sequence() {
    if (owner_) owner_type::unless_device_failed([this] { clear(); });
  }

  [[nodiscard]] ref_type ref() const { return {{owner_.pool().ref(), owner_.books()}, owner_.state()}; }
  /// Exact when the container is quiet. Beside running calls it may lag some that have returned.
  [[nodiscard]] std::size_t size(stream_ref<Backend> stream = {}) const { return owner_.size(stream); }
  [[nodiscard]] std::size_t memory_usage(stream_ref<Backend> stream = {}) const { return owner_.memory_usage(stream); }

  /// Waits for `stream`, then throws `out_of_memory` if ref or `_async` pushes have found the pool full.
  void wait(stream_ref<Backend> stream = {}) const { owner_.wait(stream); }

  /// Grows the pool so that the container can hold `items` in all.
  void reserve(std::size_t items, stream_ref<Backend> stream = {}) {
    reserve_items<page_map<sizeof(T), Tuning>>(owner_, items, Ends::vectors, stream);
  }

  /// Pushes the items in order, growing the pool. If it cannot, throws `out_of_memory`: the last `count()` items were
  /// not pushed, and the rest were.
  template <class Items>
  void push(Items first, Items last, stream_ref<Backend> stream = {}) {
    std::size_t left = length_of(first, last);
    const auto push_rest = [&](receipt* outcome) {
      enqueue_pushes(last - left, left, &outcome->done, &outcome->lost.refused, stream);
      left = fetch<Backend>(&outcome->lost.refused, stream);
    };
    throw_if_any(owner_.growing(push_rest, stream).lost);
  }

  /// Pushes as many of the first items as the pool has room for, and writes that number to `count_out` unless null.
  template <class Items>
  void push_async(Items first, Items last, std::uint64_t* count_out, stream_ref<Backend> stream) {
    enqueue_pushes(first, length_of(first, last), count_out, &owner_.books()->lost.refused, stream);
  }

  template <class Items>
  void push_async(Items first, Items last, stream_ref<Backend> stream = {}) {
    push_async(first, last, nullptr, stream);
  }

  /// Pops up to `limit` items into `out`, in order, and says how many.
  template <class Out>
  [[nodiscard]] std::size_t pop(Out out, std::size_t limit, stream_ref<Backend> stream = {}) {
    const scratch<std::uint64_t, Backend> count(1, stream);
    pop_async(out, limit, count.data(), stream);
    return fetch<Backend>(count.data(), stream);
  }

  template <class Out>
  SLABKIT_HOLDS_LAMBDA void pop_async(Out out, std::size_t limit, std::uint64_t* count_out,
                                      stream_ref<Backend> stream = {}) {
    if (limit != 0) require_accessible<Backend>(out);
    const auto items = ref();
    const auto pop_one = [items, out] SLABKIT_HD(room& call) { return items.pop_next(call, out); };
    in_new_room(limit, pop_one, count_out, nullptr, stream);
  }

  /// Gives every page back to the pool.
  SLABKIT_HOLDS_LAMBDA void clear(stream_ref<Backend> stream = {}) {
    const auto items = ref();
    launch_warps<Backend>(1, [items] SLABKIT_HD(tile<Backend> warp, std::size_t) { items.clear(warp); }, stream);
    owner_.reset(stream);
    Backend::wait(stream);
  }

  SLABKIT_HOLDS_LAMBDA void validate(stream_ref<Backend> stream = {}) const {
    const auto items = ref();
    const auto found = evaluate<vector_audit, Backend>([items] SLABKIT_HD() { return items.audit(); }, stream);
    const ledger::shard totals = owner_.totals(stream);
    require_sound(Ends::name, found, totals.bytes);
    if (found.size != static_cast<std::uint64_t>(totals.size)) {
      throw broken_invariant(std::string(Ends::name) + ": the size is the number of items");
    }
  }

  // These launch lambdas, which nvcc allows only in public functions.

  template <class Items>
  SLABKIT_HOLDS_LAMBDA void enqueue_pushes(Items first, std::size_t count, std::uint64_t* count_out,
                                           std::uint64_t* refused, stream_ref<Backend> stream) {
    if (count != 0) require_accessible<Backend>(first);
    const auto items = ref();
    const auto push_one = [items, first] SLABKIT_HD(room& call) { return items.push_next(call, first); };
    in_new_room(count, push_one, count_out, refused, stream);
  }

  /// Calls `step` up to `count` times; a thread stops at its first failure. Writes how many steps succeeded to `done`,
  /// and adds the rest to `undone`. Either may be null.
  template <class Step>
  SLABKIT_HOLDS_LAMBDA static void in_new_room(std::size_t count, Step step, std::uint64_t* done, std::uint64_t* undone,
                                               stream_ref<Backend> stream) {
    if (done != nullptr) require_accessible<Backend>(done);
    scratch<room, Backend> memory(1, stream);
    memory.zero(stream);
    room* const call = memory.data();
    // CPU threads have no lanes to combine, so more than one would only take turns.
    const std::size_t threads = std::min(count, Backend::warp_size == 1 ? 1 : Backend::resident_threads());
    const auto take_steps = [=] SLABKIT_HD(std::size_t i) {
      while (i < count && step(*call)) i += threads;
    };
    const auto report = [=] SLABKIT_HD(std::size_t) {
      if (done != nullptr) *done = call->served;
      if (undone != nullptr) Backend::fetch_add(undone, count - call->served, relaxed{});
    };
    Backend::template launch<1024>(threads, take_steps, stream);
    Backend::launch(1, report, stream);
  }

 private:
  owner_type owner_;
};

}  // namespace slabkit::detail
