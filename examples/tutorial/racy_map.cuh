// The tutorial's first attempt at `chain_map`. Its `insert` has a race, on purpose.
#pragma once

#include "chain_map.cuh"

namespace tutorial {

template <class Key, class Value, class Backend, class Compare>
struct racy_core : chain_core<Key, Value, Backend, Compare> {
  using chain_core<Key, Value, Backend, Compare>::chain_core;
  using context = slabkit::context<Backend>;

  SLABKIT_HD slabkit::insertion<Value> insert(context& call, const Key& key, const Value& value) const {
    if (const auto stored = this->find(call, key)) return {status::present, *stored};
    const lock_guard<Backend> held(this->chain_of(key).lock);
    return {this->push(call, key, value), value};
  }
};

template <class Key, class Value, class Backend = slabkit::gpu>
using racy_map = slabkit::map_of<racy_core, Key, Value, Backend, cuda::std::less<Key>>;

}  // namespace tutorial
