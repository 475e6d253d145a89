// A hash table of 256 chains, for 32- and 64-bit integer keys. docs/adding.md builds it step by step.
//
// A writer holds its chain's lock, and a reader holds none. An update takes effect at the one store that links or
// unlinks its node, which releases; every link is read with an acquire. A node's pair never changes, and an unlinked
// node keeps its link, so a reader that stands on it still reaches the rest of the chain. A writer waits only for the
// lock's holder, which is running.
#pragma once

#include <cstddef>
#include <cstdint>

#include <cuda/std/functional>
#include <cuda/std/optional>

#include <slabkit/structures/core/basic_map.cuh>

namespace tutorial {

using slabkit::acquire;
using slabkit::relaxed;
using slabkit::release;
using slabkit::status;

template <class Backend>
class lock_guard {
 public:
  SLABKIT_HD explicit lock_guard(std::uint32_t& lock) : lock_(&lock) {
    for (slabkit::backoff<Backend> wait; Backend::exchange(lock_, 1, acquire{}) != 0;) wait();
  }
  SLABKIT_HD ~lock_guard() { Backend::store(lock_, 0, release{}); }

 private:
  std::uint32_t* lock_;
};

template <slabkit::word Key, class Value, class Backend, class Compare>
class chain_core {
 public:
  using backend_type = Backend;
  using key_type = Key;
  using mapped_type = Value;
  using key_compare = Compare;
  using context = slabkit::context<Backend>;

  using link = std::uintptr_t;  // A node's address, or 0. Atomics work on integers.
  struct node {
    link next;
    Key key;
    Value value;
  };
  struct chain {
    link head;
    std::uint32_t lock;
  };
  static constexpr std::size_t chain_count = 256;
  struct state {
    chain chains[chain_count];
  };

  SLABKIT_HD chain_core(state* shared, slabkit::slab_allocator_ref<Backend> /*pool*/, Compare /*order*/)
      : chains_(shared->chains) {}
  SLABKIT_HD void set_up() {}
  static std::size_t bytes_for(std::size_t pairs) {
    return pairs * slabkit::slab_allocator_ref<Backend>::block_bytes(sizeof(node));
  }

  SLABKIT_HD cuda::std::optional<Value> find(context& /*call*/, const Key& key) const {
    const node* found = search(key).found;
    if (found == nullptr) return {};
    return found->value;
  }

  SLABKIT_HD slabkit::insertion<Value> insert(context& call, const Key& key, const Value& value) const {
    if (const auto stored = find(call, key)) return {status::present, *stored};
    const lock_guard<Backend> held(chain_of(key).lock);
    if (const auto stored = find(call, key)) return {status::present, *stored};  // It may have come meanwhile.
    return {push(call, key, value), value};
  }

  SLABKIT_HD cuda::std::optional<Value> erase(context& call, const Key& key) const {
    const lock_guard<Backend> held(chain_of(key).lock);
    const auto [from, found] = search(key);
    if (found == nullptr) return {};
    Backend::store(from, Backend::load(&found->next, relaxed{}), release{});
    call.retire(found, sizeof(node));
    return found->value;
  }

  using place = std::size_t;  // A chain's number.
  [[nodiscard]] SLABKIT_HD place start(std::size_t part, std::size_t parts) const { return part * chain_count / parts; }
  SLABKIT_HD void walk(place first, place last, auto& visitor) const {
    for (chain* each = chains_ + first; each != chains_ + last; ++each) {
      for (node *at = follow(&each->head), *next = nullptr; at != nullptr; at = next) {
        next = follow(&at->next);
        visitor.require(&chain_of(at->key) == each, "each key is in its own chain");
        if (visitor.checks) visitor.require(search(at->key).found == at, "no key is stored twice");
        visitor.pair(at->key, at->value);
        visitor.block(at, sizeof(node));
      }
    }
  }

 protected:
  [[nodiscard]] SLABKIT_HD chain& chain_of(const Key& key) const {
    return chains_[((static_cast<std::uint64_t>(key) * 0x9E3779B97F4A7C15) >> 56) % chain_count];
  }

  /// The caller holds the chain's lock.
  SLABKIT_HD status push(context& call, const Key& key, const Value& value) const {
    auto* added = static_cast<node*>(call.allocate(sizeof(node)));
    if (added == nullptr) return status::out_of_memory;
    link* head = &chain_of(key).head;
    Backend::store(&added->key, key, relaxed{});
    added->value = value;
    Backend::store(&added->next, Backend::load(head, relaxed{}), relaxed{});
    Backend::store(head, reinterpret_cast<link>(added), release{});
    return status::inserted;
  }

 private:
  struct match {
    link* from;
    node* found;  ///< Null if the key is absent.
  };

  SLABKIT_HD static node* follow(const link* from) { return reinterpret_cast<node*>(Backend::load(from, acquire{})); }

  [[nodiscard]] SLABKIT_HD match search(const Key& key) const {
    for (link* from = &chain_of(key).head;;) {
      node* at = follow(from);
      if (at == nullptr || Backend::load(&at->key, relaxed{}) == key) return {from, at};
      from = &at->next;
    }
  }

  chain* chains_;
};

template <class Key, class Value, class Backend = slabkit::gpu>
using chain_map = slabkit::map_of<chain_core, Key, Value, Backend, cuda::std::less<Key>>;

}  // namespace tutorial
