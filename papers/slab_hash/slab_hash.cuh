// The slab hash of Ashkiani, Farach-Colton and Owens: a fixed number of buckets, each a linked list of 128-byte slabs.
//
// A slot is one word, and goes one way: empty, then holding one key, then erased. An insert reads a list's slots in
// order and claims the first empty one by CAS, or appends a slab if there is none. The slots before it can never come
// to hold its key, so no key is stored twice, and a search may stop at an empty slot. An update or an erase takes
// effect at its CAS, and a find when it reads the key's slot; a miss takes effect at some moment when the key was
// absent, and there is one, since a key that stays in its slot throughout is found. Nothing wider than a word need be
// read at once.
//
// A slab's last word links to the next, and counts its erased slots. When all are erased the slab is *dead*: its link
// no longer changes, and `sweep` unlinks and retires it. A bucket's first slab is in the table, and never dies.
//
// Every operation is lock-free: it repeats a step only because another thread's CAS succeeded.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <type_traits>

#include <cuda/std/bit>
#include <cuda/std/functional>
#include <cuda/std/optional>

#include <slabkit/structures/core/basic_map.cuh>

namespace slabkit::papers {

struct slab_hash_tuning {
  static constexpr int slots = 15;
  static constexpr int chunks_at_once = 2;               ///< A search reads a sector, and stops there if it can.
  static constexpr std::size_t pairs_a_bucket = 9;       ///< The paper's load of 0.55.
  static constexpr std::uint32_t built_in_buckets = 32;  ///< For a map whose first insert is not a plain bulk call.
};

/// Makes long lists and dead slabs common.
struct tiny_buckets {
  static constexpr int slots = 3;
  static constexpr int chunks_at_once = 1;
  static constexpr std::size_t pairs_a_bucket = 9;
  static constexpr std::uint32_t built_in_buckets = 6;
};

namespace hashing {

/// Zero is an empty slot, and a last word with no link and nothing erased.
template <class Tuning>
struct alignas(32) slab {
  static constexpr int chunk_count = (Tuning::slots + 1) / 2;
  chunk<std::uint64_t> chunks[chunk_count];

  SLABKIT_INLINE std::uint64_t* slot(int i) { return &chunks[i / 2].words[i % 2]; }
  SLABKIT_INLINE std::uint64_t* link() { return slot(Tuning::slots); }
};

/// A slot or a link, in halves: a key's tag and its value, or the next slab's handle and the number of erased slots.
struct halves {
  std::uint64_t word;

  SLABKIT_INLINE static halves of(std::uint32_t high, std::uint32_t low) { return {(std::uint64_t{high} << 32) | low}; }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t high() const { return static_cast<std::uint32_t>(word >> 32); }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t low() const { return static_cast<std::uint32_t>(word); }
};

inline constexpr std::uint64_t empty_slot = 0;
inline constexpr std::uint64_t erased_slot = 1;

/// MurmurHash3's finalizer.
SLABKIT_HD constexpr std::uint32_t hash(std::uint32_t bits) {
  bits = (bits ^ (bits >> 16)) * 0x85ebca6b;
  bits = (bits ^ (bits >> 13)) * 0xc2b2ae35;
  return bits ^ (bits >> 16);
}

/// A slot holds its key XOR a key that belongs in another bucket. No tag is then zero, and so no key is reserved.
SLABKIT_INLINE std::uint32_t stranger_to(std::size_t bucket) {
  static_assert(hash(0) == 0 && hash(3) >= 1U << 31);
  return bucket == 0 ? 3 : 0;
}

template <class Key, class Value, class Backend, class Compare, class Tuning>
class core {
  static_assert(std::is_arithmetic_v<Key> && sizeof(Key) == 4 && sizeof(Value) == 4 && ascending<Compare, Key>,
                "slabkit: a slab_hash's slot is one word: a 32-bit number as its key, and a value of 32 bits");
  using slab = hashing::slab<Tuning>;
  using call_type = context<Backend>;

 public:
  using backend_type = Backend;
  using key_type = Key;
  using mapped_type = Value;
  using key_compare = Compare;
  using place = std::size_t;
  static constexpr int threads_per_processor = 1024;
  static constexpr std::size_t fewest_parts = Backend::on_host ? 2 : 1 << 16;

  struct state {
    slab built_in[Tuning::built_in_buckets];
    std::uint64_t table;    ///< Its address. Set once, by the first insert or by the annex, whichever comes first.
    std::uint64_t buckets;  ///< Of the annex's table.
  };

  /// The table that the first `reserve` makes.
  class annex {
   public:
    void fit(const core& map, std::size_t pairs, stream_ref<Backend> stream) {
      const std::size_t buckets = std::min<std::size_t>(ceil_div(pairs, Tuning::pairs_a_bucket), 1U << 31);
      const std::scoped_lock lock(mutex_);
      if (buckets <= Tuning::built_in_buckets || table_.size() != 0 || map.is_in_use(stream)) return;
      table_ = buffer<slab, Backend>(buckets);
      reattach(map, stream);
    }

    void reattach(const core& map, stream_ref<Backend> stream) {
      if (table_.size() == 0) return;
      table_.zero(stream);
      Backend::launch(1, offer_table{map.state_, table_.data(), table_.size()}, stream);
      Backend::wait(stream);
    }

    [[nodiscard]] std::size_t bytes() const {
      const std::scoped_lock lock(mutex_);
      return table_.size() * sizeof(slab);
    }

   private:
    mutable typename Backend::mutex mutex_;
    buffer<slab, Backend> table_;
  };

  struct offer_table {
    state* shared;
    slab* table;
    std::size_t buckets;

    SLABKIT_HD void operator()(std::size_t /*thread*/) const {
      std::uint64_t unset = 0;
      Backend::store(&shared->buckets, buckets, relaxed{});
      Backend::compare_exchange(&shared->table, unset, reinterpret_cast<std::uintptr_t>(table), release{});
    }
  };

  struct has_table {
    const state* shared;
    SLABKIT_HD bool operator()() const { return Backend::load(&shared->table, relaxed{}) != 0; }
  };

  core(state* shared, slab_allocator_ref<Backend> pool, Compare /*order*/) : state_(shared), base_(pool.base()) {}

  SLABKIT_HD void set_up() {}

  static std::size_t bytes_for(std::size_t pairs) { return bytes_to_add(0, pairs); }
  /// Each list may need a slab for its very first new pair.
  static std::size_t bytes_to_add(std::size_t size, std::size_t added) {
    const std::size_t lists = ((size + added) / Tuning::pairs_a_bucket) + Tuning::built_in_buckets;
    return ((added / Tuning::slots) + std::min(added, lists)) * sizeof(slab);
  }

  SLABKIT_INLINE void enter() {
    // Pairs with the release in `offer_table`.
    table_ = reinterpret_cast<slab*>(Backend::load(&state_->table, acquire{}));  // NOLINT(*-int-to-ptr)
    const bool is_built_in = table_ == nullptr || table_ == state_->built_in;
    buckets_ = is_built_in ? Tuning::built_in_buckets : Backend::load(&state_->buckets, relaxed{});
  }

  [[nodiscard]] SLABKIT_INLINE cuda::std::optional<Value> find(call_type& /*call*/, const Key& key) const {
    if (table_ == nullptr) return {};
    const target wanted = target_of(key);
    const stop at = search(wanted.bucket, wanted.tag);
    if (!at.holds(wanted.tag)) return {};
    return at.value();
  }

  [[nodiscard]] SLABKIT_INLINE insertion<Value> insert(call_type& call, const Key& key, const Value& value) const {
    const target wanted = (table_ != nullptr ? *this : with_table()).target_of(key);
    const std::uint64_t pair = halves::of(wanted.tag, cuda::std::bit_cast<std::uint32_t>(value)).word;
    for (slab* from = wanted.bucket;;) {
      stop at = search(from, wanted.tag);
      from = at.holder;
      if (at.holds(wanted.tag)) return {status::present, at.value()};
      if (at.index != Tuning::slots) {
        if (Backend::compare_exchange(from->slot(at.index), at.seen.word, pair, relaxed{})) break;
        Backend::reached("slab_hash.slot_lost");
      } else if (is_dead(at.seen)) {
        Backend::reached("slab_hash.dead_end");
        sweep(call, from = wanted.bucket);
      } else {
        slab* const added = static_cast<slab*>(call.allocate(sizeof(slab)));
        if (added == nullptr) return {status::out_of_memory, value};
        if (append(from, at.seen, added, pair)) break;
        Backend::reached("slab_hash.append_lost");
        call.deallocate(added, sizeof(slab));
      }
    }
    return {status::inserted, value};
  }

  template <class Change>
  [[nodiscard]] SLABKIT_INLINE status update(call_type& /*call*/, const Key& key, Change change) const {
    if (table_ == nullptr) return status::absent;
    const target wanted = target_of(key);
    const stop at = replace(wanted, [&](const Value& old) {
      return halves::of(wanted.tag, cuda::std::bit_cast<std::uint32_t>(Value(change(old)))).word;
    });
    return at.holds(wanted.tag) ? status::assigned : status::absent;
  }

  [[nodiscard]] SLABKIT_INLINE cuda::std::optional<Value> erase(call_type& call, const Key& key) const {
    if (table_ == nullptr) return {};
    const target wanted = target_of(key);
    const stop at = replace(wanted, [](const Value& /*old*/) { return erased_slot; });
    if (!at.holds(wanted.tag)) return {};
    // The release pairs with `follow`: whoever finds the slab dead, or gone, finds it so after all its erasures.
    if (at.holder != wanted.bucket && is_dead(halves{Backend::fetch_add(at.holder->link(), 1, acq_rel{}) + 1})) {
      sweep(call, wanted.bucket);
    }
    return at.value();
  }

  [[nodiscard]] SLABKIT_HD place start(std::size_t part, std::size_t parts) const {
    const core now = entered();
    return now.table_ == nullptr ? 0 : now.buckets_ * part / parts;
  }

  template <class Visitor>
  SLABKIT_HD void walk(place from, place to, Visitor& visitor) const {
    const core now = entered();
    for (place bucket = from; bucket < to; ++bucket) {
      for (slab* each = now.table_ + bucket; each != nullptr;) {
        slab* const next = now.visit(bucket, each, visitor);
        if (each != now.table_ + bucket) visitor.block(each, sizeof(slab));
        each = next;
      }
    }
  }

 private:
  static constexpr std::size_t handle_bytes = 16;

  struct target {
    slab* bucket;
    std::uint32_t tag;
  };

  /// Where a search ended: at its key, at an empty slot, or at the last slab's link.
  struct stop {
    slab* holder;
    int index;
    halves seen;

    [[nodiscard]] SLABKIT_INLINE bool holds(std::uint32_t tag) const { return seen.high() == tag; }
    [[nodiscard]] SLABKIT_INLINE Value value() const { return cuda::std::bit_cast<Value>(seen.low()); }
  };

  SLABKIT_INLINE static bool is_dead(halves link) { return link.low() == Tuning::slots; }

  [[nodiscard]] bool is_in_use(stream_ref<Backend> stream) const {
    return evaluate<bool, Backend>(has_table{state_}, stream);
  }

  [[nodiscard]] SLABKIT_INLINE core entered() const {
    core now = *this;
    now.enter();
    return now;
  }

  [[nodiscard]] SLABKIT_INLINE core with_table() const {
    std::uint64_t unset = 0;
    Backend::compare_exchange(&state_->table, unset, reinterpret_cast<std::uintptr_t>(state_->built_in), relaxed{});
    return entered();
  }

  [[nodiscard]] SLABKIT_INLINE target target_of(const Key& key) const {
    const std::uint32_t bits = key == 0 ? 0 : cuda::std::bit_cast<std::uint32_t>(key);  // -0.0 is 0.0.
    const std::size_t bucket = (std::uint64_t{hash(bits)} * buckets_) >> 32;
    return {table_ + bucket, bits ^ stranger_to(bucket)};
  }

  [[nodiscard]] SLABKIT_INLINE slab* next_of(halves link) const {
    return link.high() == 0 ? nullptr : reinterpret_cast<slab*>(base_ + (link.high() * handle_bytes));
  }

  /// Pairs with the releases in `append`, `sweep` and `erase`.
  SLABKIT_INLINE static halves follow(slab* from) { return halves{Backend::load(from->link(), acquire{})}; }

  [[nodiscard]] SLABKIT_INLINE stop search(slab* from, std::uint32_t tag) const {
    for (;;) {
      if (const stop at = search_slots(from, tag); at.index != Tuning::slots) return at;
      const halves link = follow(from);
      if (link.high() == 0) return {from, Tuning::slots, link};
      from = next_of(link);
    }
  }

  SLABKIT_INLINE static stop search_slots(slab* in, std::uint32_t tag) {
    constexpr int words_at_once = 2 * Tuning::chunks_at_once;
    stop at{in, Tuning::slots, {}};
    SLABKIT_ROLLED
    for (int first = 0; first < Tuning::slots && at.index == Tuning::slots; first += words_at_once) {
      chunk<std::uint64_t> read[Tuning::chunks_at_once];
      SLABKIT_UNROLL
      for (int i = 0; i < Tuning::chunks_at_once; ++i) read[i] = Backend::load(&in->chunks[(first / 2) + i], relaxed{});
      SLABKIT_UNROLL
      for (int i = words_at_once - 1; i >= 0; --i) {
        const halves slot{read[i / 2].words[i % 2]};
        if (slot.high() == tag || slot.word == empty_slot) at = {in, first + i, slot};
      }
    }
    return at;
  }

  /// Swaps the key's slot for `word_for(value)`, if the key is present.
  template <class Word>
  [[nodiscard]] SLABKIT_INLINE stop replace(target wanted, Word word_for) const {
    stop at = search(wanted.bucket, wanted.tag);
    while (at.holds(wanted.tag) &&
           !Backend::compare_exchange(at.holder->slot(at.index), at.seen.word, word_for(at.value()), relaxed{})) {
      Backend::reached("slab_hash.replace_lost");
    }
    return at;
  }

  [[nodiscard]] SLABKIT_INLINE bool append(slab* last, halves link, slab* added, std::uint64_t pair) const {
    for (int i = 0; i < slab::chunk_count; ++i) Backend::store(&added->chunks[i], {{i == 0 ? pair : 0, 0}}, relaxed{});
    const auto handle = static_cast<std::uint32_t>((reinterpret_cast<std::byte*>(added) - base_) / handle_bytes);
    return Backend::compare_exchange(last->link(), link.word, halves::of(handle, link.low()).word, release{});
  }

  /// Unlinks every dead slab of a list.
  SLABKIT_INLINE void sweep(call_type& call, slab* bucket) const {
    for (slab* before = bucket;;) {
      halves link = follow(before);
      slab* const current = next_of(link);
      if (is_dead(link)) {
        before = bucket;
      } else if (current == nullptr) {
        return;
      } else if (const halves onward = follow(current); !is_dead(onward)) {
        before = current;
      } else if (const halves past = halves::of(onward.high(), link.low());
                 Backend::compare_exchange(before->link(), link.word, past.word, release{})) {
        Backend::reached("slab_hash.unlink");
        call.retire(current, sizeof(slab));
      }
    }
  }

  /// Gives the next slab.
  template <class Visitor>
  SLABKIT_HD slab* visit(place bucket, slab* each, Visitor& visitor) const {
    const halves link = follow(each);
    std::uint32_t erased = 0;
    bool has_room = false;
    for (int i = 0; i < Tuning::slots; ++i) {
      const stop at{each, i, halves{*each->slot(i)}};
      visitor.require(!has_room || at.seen.word == empty_slot, "a slab's empty slots come last");
      has_room = at.seen.word == empty_slot;
      erased += at.seen.word == erased_slot ? 1 : 0;
      if (at.holds(0)) continue;
      const auto key = cuda::std::bit_cast<Key>(at.seen.high() ^ stranger_to(bucket));
      if constexpr (Visitor::checks) {
        const stop found = search(target_of(key).bucket, target_of(key).tag);
        visitor.require(found.holder == each && found.index == i, "each key is where a search for it ends");
      }
      visitor.pair(key, at.value());
    }
    visitor.require(!has_room || link.high() == 0, "only a list's last slab has room");
    visitor.require(link.low() == (each == table_ + bucket ? 0 : erased), "a link counts its slab's erased slots");
    visitor.require(!is_dead(link), "no dead slab is left in a list");
    return next_of(link);
  }

  state* state_;
  std::byte* base_;
  slab* table_ = nullptr;
  std::uint32_t buckets_ = 0;
};

}  // namespace hashing

/// It never rehashes. The first `reserve`, or else the first plain `insert`, that outgrows the built-in table
/// fixes it for the life of the map, at a bucket for every `Tuning::pairs_a_bucket` pairs.
template <class Key, class Value, class Backend = gpu, class Compare = cuda::std::less<Key>,
          class Tuning = slab_hash_tuning>
class slab_hash : public map_of<hashing::core, Key, Value, Backend, Compare, Tuning> {
  using base = map_of<hashing::core, Key, Value, Backend, Compare, Tuning>;

 public:
  using base::base;

  template <class Keys, class Values>
  std::size_t insert(Keys first, Keys last, Values values, stream_ref<Backend> stream = {}) {
    expect(detail::batch_size(first, last), stream);
    return base::insert(first, last, values, stream);
  }

  template <class Keys, class Values>
  std::size_t insert_or_assign(Keys first, Keys last, Values values, stream_ref<Backend> stream = {}) {
    expect(detail::batch_size(first, last), stream);
    return base::insert_or_assign(first, last, values, stream);
  }

 private:
  void expect(std::size_t pairs, stream_ref<Backend> stream) {
    if (this->size(stream) != 0) return;
    for (; pairs != 0; pairs /= 2) {  // A small pool gets a smaller table, and not the built-in one.
      try {
        return this->reserve(pairs, stream);
      } catch (const out_of_memory&) {  // NOLINT(bugprone-empty-catch): the insert counts what does not fit.
      }
    }
  }
};

}  // namespace slabkit::papers
