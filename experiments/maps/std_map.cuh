// The baseline on the CPU: `std::map` under a reader-writer lock. A bulk call takes the lock once, and shares its
// queries among the threads.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory_resource>
#include <mutex>
#include <optional>
#include <shared_mutex>

#include <slabkit/kernels/cpu.cuh>
#include <slabkit/kernels/errors.cuh>
#include <slabkit/structures/core/status.cuh>

namespace slabkit::experiments {

/// The ordinary heap, counted.
class counted_heap : public std::pmr::memory_resource {
 public:
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  void* do_allocate(std::size_t bytes, std::size_t /*alignment*/) override {
    void* block = ::operator new(bytes);
    bytes_ += bytes;
    return block;
  }
  void do_deallocate(void* block, std::size_t bytes, std::size_t /*alignment*/) override {
    bytes_ -= bytes;
    ::operator delete(block);
  }
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  std::size_t bytes_ = 0;
};

template <class Key, class Value>
class std_map {
  using stream_ref = cpu::stream_ref;

 public:
  using key_type = Key;
  using mapped_type = Value;
  using backend_type = cpu;
  static constexpr bool is_ordered = true;

  struct ref_type {
    std_map* map;

    [[nodiscard]] status insert(const Key& key, const Value& value) const {
      return map->insert(&key, &key + 1, &value) != 0 ? status::inserted : status::present;
    }
    [[nodiscard]] bool erase(const Key& key) const { return map->erase(&key, &key + 1) != 0; }

    [[nodiscard]] std::optional<Value> find(const Key& key) const {
      const std::shared_lock lock(map->mutex_);
      return map->look_up(key);
    }

    template <class Change>
    [[nodiscard]] status update(const Key& key, Change change) const {
      const std::scoped_lock lock(map->mutex_);
      const auto at = map->pairs_.find(key);
      if (at == map->pairs_.end()) return status::absent;
      at->second = change(at->second);
      return status::assigned;
    }

    template <class Visit>
    void for_each(const Key& low, const Key& high, Visit visit) const {
      const std::shared_lock lock(map->mutex_);
      map->scan(low, high, visit);
    }
  };

  [[nodiscard]] ref_type ref() { return {this}; }

  std::size_t insert(const Key* first, const Key* last, const Value* values, stream_ref /*on*/ = {}) {
    return write(first, last, [&](const Key& key) { return pairs_.try_emplace(key, *values++).second; });
  }

  std::size_t insert_or_assign(const Key* first, const Key* last, const Value* values, stream_ref /*on*/ = {}) {
    return write(first, last, [&](const Key& key) { return pairs_.insert_or_assign(key, *values++).second; });
  }

  std::size_t erase(const Key* first, const Key* last, stream_ref /*on*/ = {}) {
    return write(first, last, [&](const Key& key) { return pairs_.erase(key) != 0; });
  }

  void find(const Key* first, const Key* last, Value* values, bool* found, stream_ref /*on*/ = {}) const {
    const std::shared_lock lock(mutex_);
    cpu::launch(last - first, [&](std::size_t i) {
      const std::optional<Value> value = look_up(first[i]);
      found[i] = value.has_value();
      if (value) values[i] = *value;
    });
  }

  void range(const Key* lows, const Key* last, const Key* highs, std::size_t limit, Key* keys, Value* values,
             std::uint64_t* counts, stream_ref /*on*/ = {}) const {
    const std::shared_lock lock(mutex_);
    cpu::launch(last - lows, [&](std::size_t i) {
      std::size_t count = 0;
      scan(lows[i], highs[i], [&](const Key& key, const Value& value) {
        if (count < limit) std::tie(keys[(i * limit) + count], values[(i * limit) + count]) = std::tie(key, value);
        ++count;
      });
      counts[i] = count;
    });
  }

  void copy_to(Key* keys, Value* values, stream_ref /*on*/ = {}) const {
    for (const auto& pair : pairs_) std::tie(*keys++, *values++) = pair;
  }

  [[nodiscard]] std::size_t size() const { return pairs_.size(); }
  [[nodiscard]] std::size_t memory_usage() const { return heap_.bytes(); }
  void clear() { pairs_.clear(); }
  void reserve(std::size_t /*pairs*/) {}
  void wait(stream_ref /*on*/ = {}) const {}

  void validate() const {
    if (!std::ranges::is_sorted(pairs_, pairs_.value_comp())) throw broken_invariant("std_map: the keys ascend");
  }

 private:
  /// Counts the keys for which `change` gives true.
  template <class Change>
  std::size_t write(const Key* first, const Key* last, Change change) {
    const std::scoped_lock lock(mutex_);
    std::size_t changed = 0;
    for (; first != last; ++first) changed += change(*first) ? 1 : 0;
    return changed;
  }

  [[nodiscard]] std::optional<Value> look_up(const Key& key) const {
    const auto at = pairs_.find(key);
    return at == pairs_.end() ? std::nullopt : std::optional(at->second);
  }

  template <class Visit>
  void scan(const Key& low, const Key& high, Visit visit) const {
    for (auto at = pairs_.lower_bound(low); at != pairs_.end() && at->first < high; ++at) visit(at->first, at->second);
  }

  mutable std::shared_mutex mutex_;
  counted_heap heap_;
  std::pmr::map<Key, Value> pairs_{&heap_};
};

}  // namespace slabkit::experiments
