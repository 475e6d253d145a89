// The one kernel through which the suite makes every ref call. Lanes with different calls diverge, as a user's may.
#pragma once

#include <cstddef>
#include <cstdint>

#include <slabkit/structures/core/position.cuh>
#include <slabkit/structures/core/status.cuh>
#include <slabkit/tests/conformance/elements.cuh>
#include <slabkit/tests/history/clock.cuh>

namespace slabkit::conformance {

template <class Map>
struct kind_of {
  static constexpr bool is_ordered = requires { requires Map::is_ordered; };
  static constexpr bool is_multi = requires { requires Map::is_multi; };
  static constexpr bool is_set = requires { requires Map::is_set; };

  template <class Entry>
  SLABKIT_HD static element numbers_of(const Entry& entry) {
    if constexpr (is_set)
      return {decode(entry), 0};
    else
      return {decode(entry.first), decode(entry.second)};
  }
};

template <class Map>
class interpreter : kind_of<Map> {
  using backend_type = typename Map::backend_type;
  using key_type = typename Map::key_type;
  using mapped_type = typename Map::mapped_type;
  using ref_type = typename Map::ref_type;
  using kind_of<Map>::is_ordered;
  using kind_of<Map>::is_multi;
  using kind_of<Map>::is_set;
  static constexpr bool is_assignable =
      requires(ref_type ref, key_type key, mapped_type value) { ref.insert_or_assign(key, value); };
  /// Half of the calls that `apply` can make go through it; on the GPU only where it is more than those calls.
  static constexpr bool applies = requires(ref_type ref, key_type key, mapped_type value) {
    ref.apply(action::find, key, value);
    requires backend_type::on_host || ref_type::applies_together;
  };

 public:
  interpreter(ref_type ref, const script& calls) : ref_(ref), script_(calls) {}

  static constexpr bool has(op what) {
    switch (what) {
      case op::insert:
      case op::erase:
      case op::find:
      case op::contains:
        return true;
      case op::find_or_insert:
        return !is_multi && !is_set;
      case op::insert_or_assign:
      case op::update:
        return is_assignable;
      case op::erase_pair:
      case op::count:
      case op::equal_range:
        return is_multi;
      case op::erase_from:  // The bulk calls cover these two, through the same code.
      case op::count_from:
        return false;
      default:
        return is_ordered && what < op::size;
    }
  }

  SLABKIT_HD void operator()(std::size_t thread) const {
    const history::clock_ref<backend_type> clock{script_.clock};
    const bool recorded = script_.outcomes != nullptr;
    for (std::size_t i = thread; i < script_.count; i += script_.threads) {
      call next = script_.calls[recorded ? i : 0];
      if (next.what == op::nothing) continue;
      if (!recorded) next = {next.what, static_cast<id>(next.key + (i * script_.stride)), static_cast<id>(i)};
      report result{{}, script_.given + (i * script_.limit), recorded ? script_.limit : 0};
      if (clock.ticks != nullptr) result.start = clock.now();
      perform(next, result);
      if (clock.ticks != nullptr) result.end = clock.now();
      if (recorded) script_.outcomes[i] = result;
    }
  }

 private:
  struct report : outcome {
    element* slots;
    std::size_t limit;

    /// Says whether there is room for more.
    SLABKIT_HD bool give(element next) {
      if (given < limit) slots[given++] = next;
      return ++count <= limit;
    }
    SLABKIT_HD void give_if_any(const auto& entry) {
      if (entry) give(kind_of<Map>::numbers_of(*entry));
    }
  };

  SLABKIT_INLINE void perform(const call& next, report& result) const {
    const op what = next.what;
    const auto key = encode<key_type>(next.key);
    const auto value = encode<mapped_type>(next.value);
    if constexpr (applies) {
      if (next.value % 2 != 0 && (what == op::find || what == op::erase || what == op::find_or_insert))
        return apply(what, key, value, result);
    }
    if (what == op::erase) {
      result.count = ref_.erase(key);
    } else if (what == op::contains) {
      result.count = ref_.contains(key);
    } else if (what == op::find) {
      if (const auto found = ref_.find(key)) result.give({decode(key), decode(*found)});
    } else if (what == op::insert) {
      if constexpr (is_set)
        result.status = ref_.insert(key);
      else
        result.status = ref_.insert(key, value);
    }
    if constexpr (has(op::find_or_insert)) {
      if (what == op::find_or_insert) {
        const auto [status, stored] = ref_.find_or_insert(key, value);
        result.status = status;
        if (status == status::inserted || status == status::present) result.give({decode(key), decode(stored)});
      }
    }
    if constexpr (is_assignable) {
      const auto add = [amount = next.value](const mapped_type& old) {
        return encode<mapped_type>(decode(old) + amount);
      };
      if (what == op::insert_or_assign) result.status = ref_.insert_or_assign(key, value);
      if (what == op::update) result.status = ref_.update(key, add);
    }
    if constexpr (is_multi) {
      const auto note = [&](const mapped_type& each) { result.give({decode(key), decode(each)}); };
      if (what == op::erase_pair) result.count = ref_.erase(key, value);
      if (what == op::count) result.count = ref_.count(key);
      if (what == op::equal_range) ref_.for_each_equal(key, note);
    }
    if constexpr (is_ordered) perform_ordered(what, key, encode<key_type>(next.high), result);
  }

  SLABKIT_INLINE void apply(op what, const key_type& key, const mapped_type& value, report& result) const {
    const action asked = what == op::find ? action::find : what == op::erase ? action::erase : action::insert;
    const auto [status, stored] = ref_.apply(asked, key, value);
    if (asked == action::insert) result.status = status;
    if (asked == action::erase)
      result.count = status == status::present ? 1 : 0;
    else if (status == status::inserted || status == status::present)
      result.give({decode(key), decode(stored)});
  }

  SLABKIT_INLINE void perform_ordered(op what, const key_type& key, const key_type& high, report& result) const {
    const auto note = [&](const key_type& each, const auto&... value) {
      return result.give({decode(each), (id{0} + ... + decode(value))});
    };
    if (what == op::lower_bound) result.give_if_any(ref_.lower_bound(key));
    if (what == op::upper_bound) result.give_if_any(ref_.upper_bound(key));
    if (what == op::floor) result.give_if_any(ref_.floor(key));
    if (what == op::predecessor) result.give_if_any(ref_.predecessor(key));
    if (what == op::front) result.give_if_any(ref_.front());
    if (what == op::back) result.give_if_any(ref_.back());
    if (what == op::pop_min) result.give_if_any(ref_.pop_min());
    if (what == op::count_range) result.count = ref_.count_range(key, high);
    if (what == op::erase_range) result.count = ref_.erase_range(key, high);
    if (what == op::range) ref_.for_each(key, high, note);
    if (what == op::range_from) ref_.for_each(key, unbounded, note);
  }

  ref_type ref_;
  script script_;
};

#ifdef __CUDACC__
template <class Body>
__global__ void run_in_any_blocks(std::size_t threads, Body body) {
  const std::size_t in_block = (((threadIdx.z * blockDim.y) + threadIdx.y) * blockDim.x) + threadIdx.x;
  const std::size_t thread = (std::size_t{blockIdx.x} * blockDim.x * blockDim.y * blockDim.z) + in_block;
  if (thread < threads) body(thread);
}
#endif

template <class Map>
void run_script(typename Map::ref_type ref, const script& calls, stream_ref<typename Map::backend_type> stream) {
  const interpreter<Map> body(ref, calls);
  if constexpr (Map::backend_type::on_host) {
    Map::backend_type::launch(calls.threads, body, stream);
  } else {
#ifdef __CUDACC__
    const auto [x, y, z] = calls.block;
    run_in_any_blocks<<<ceil_div(calls.threads, x * y * z), dim3(x, y, z), 0, stream.get()>>>(calls.threads, body);
    check(cudaGetLastError(), "kernel launch");
#endif
  }
}

}  // namespace slabkit::conformance
