// Checks a batch, key by key, against what any order of its operations could have given.
#pragma once

#include <cstddef>

#include <slabkit/experiments/maps/population.cuh>

namespace slabkit::experiments {

/// What a batch did to one key.
struct account {
  static constexpr operation_set present_after = set_of(operation_kinds);

  operation_set asked;
  u32 balance;  ///< Pairs added less pairs removed, wrapping. Bulk calls tell nothing, so their inserts all count.

  template <operation... Kinds>
  [[nodiscard]] SLABKIT_INLINE bool saw() const {
    return (asked & set_of(Kinds...)) != 0;
  }
};

/// The part of an audit that runs on the backend.
template <class Key, backend Backend>
struct books {
  operations<Key> batch;
  account* accounts;
  const Key* sorted;
  u64 resident;
  bool by_ref;
  bool is_multi;

  SLABKIT_INLINE void enter(std::size_t i, bool found_after) const {
    const operation kind = batch.kinds[i];
    if (kind == operation::scan) return;
    account& key = accounts[id_of(batch.values[i])];
    Backend::fetch_or(&key.asked, set_of(kind) | (found_after ? account::present_after : 0), relaxed{});
    const u32 pairs = by_ref ? static_cast<u32>(batch.results[i]) : 1;
    if (kind == operation::insert) Backend::fetch_add(&key.balance, pairs, relaxed{});
    if (kind == operation::erase && by_ref) Backend::fetch_sub(&key.balance, pairs, relaxed{});
  }

  [[nodiscard]] SLABKIT_INLINE u32 pairs_before(u64 id) const { return id < resident ? 1 : 0; }

  [[nodiscard]] SLABKIT_INLINE u32 pairs_after(u64 id) const {
    const account key = accounts[id];
    if (key.asked == 0) return pairs_before(id);
    if ((key.asked & account::present_after) == 0) return 0;
    return is_multi ? pairs_before(id) + key.balance : 1;
  }

  /// Whether a find, during the batch or after it, may give this.
  [[nodiscard]] SLABKIT_INLINE bool may_find(u64 id, bool found, u64 value, bool after) const {
    const account key = accounts[id];
    const bool was_there = id < resident;
    const bool inserted = key.saw<operation::insert>();
    const bool erased = key.saw<operation::erase>();
    if (!found) return erased || (!was_there && !(after && inserted));
    if (id_of(value) != id || (!inserted && (!was_there || (after && erased)))) return false;
    const bool updated = key.saw<operation::assign, operation::modify>();
    return value % 2 == 1 ? updated : !(after && updated);
  }

  [[nodiscard]] SLABKIT_INLINE bool is_right(std::size_t i, bool found_after, u64 value_after) const {
    const operation kind = batch.kinds[i];
    if (kind == operation::scan) return saw_every_resident(i);
    const u64 id = id_of(batch.values[i]);
    if (kind == operation::find && !may_find(id, batch.found[i], batch.results[i], false)) return false;
    if (by_ref && pairs_before(id) + accounts[id].balance != pairs_after(id)) return false;
    return may_find(id, found_after, value_after, true);
  }

  /// No mix has both scans and erases, so a scan reads at least the resident keys up to its high end.
  [[nodiscard]] SLABKIT_INLINE bool saw_every_resident(std::size_t i) const {
    const u64 read = batch.results[i];
    const u64 end = batch.values[i] + read;
    return read <= resident + batch.count && (end >= resident || !(sorted[end] < batch.highs[i]));
  }

  /// By ref, each update says whether it took effect.
  [[nodiscard]] SLABKIT_INLINE bool took_effect(std::size_t i) const {
    const operation kind = batch.kinds[i];
    if (!by_ref) return kind == operation::assign;
    return kind != operation::find && kind != operation::scan && batch.results[i] != 0;
  }
};

template <class Key, backend Backend>
class audit {
 public:
  audit(const workload& work, stream_ref<Backend> stream)
      : work_(work), stream_(stream), accounts_(work.resident + work.fresh, stream) {}

  /// Throws if the results or the map are wrong. Gives the number of updates that changed the map.
  SLABKIT_HOLDS_LAMBDA u64 check(any_map<Key, Backend>& map, const operations<Key>& done, const Key* sorted) {
    const books<Key, Backend> kept{.batch = done,
                                   .accounts = accounts_.data(),
                                   .sorted = sorted,
                                   .resident = work_.resident,
                                   .by_ref = work_.calls == call_style::ref,
                                   .is_multi = map.traits().is_multi};
    const lookups<Key, Backend> after(map, done, stream_);
    const bool* found = after.found.data();
    accounts_.zero(stream_);
    Backend::launch(done.count, [kept, found] SLABKIT_HD(std::size_t i) { kept.enter(i, found[i]); }, stream_);

    const value_for<Key>* values = after.values.data();
    const auto is_wrong = [kept, found, values]
        SLABKIT_HD(std::size_t i) { return !kept.is_right(i, found[i], values[i]); };
    const u64 wrong = count_where<Backend>(done.count, is_wrong, stream_);
    trial::require(wrong == 0, "results that fit some order of the operations; " + std::to_string(wrong) + " do not");

    const auto gain = [kept] SLABKIT_HD(std::size_t id) {
      return kept.pairs_after(id) > kept.pairs_before(id) ? kept.pairs_after(id) - kept.pairs_before(id) : 0;
    };
    const auto is_lost = [kept] SLABKIT_HD(std::size_t id) { return kept.pairs_after(id) == 0; };
    const u64 added = sum_of<Backend>(accounts_.size(), gain, stream_);
    const u64 removed = count_where<Backend>(work_.resident, is_lost, stream_);
    trial::require(map.size() == work_.resident + added - removed, "a size that counts the keys added and removed");

    const auto took_effect = [kept] SLABKIT_HD(std::size_t i) { return kept.took_effect(i); };
    return count_where<Backend>(done.count, took_effect, stream_) + (kept.by_ref ? 0 : added + removed);
  }

  struct was_erased {
    const account* accounts;
    SLABKIT_INLINE bool operator()(u64 id) const { return accounts != nullptr && accounts[id].saw<operation::erase>(); }
  };

  /// Which keys the last checked batch erased.
  [[nodiscard]] was_erased erasures() const { return {accounts_.data()}; }

 private:
  workload work_;
  stream_ref<Backend> stream_;
  scratch<account, Backend> accounts_;
};

}  // namespace slabkit::experiments
