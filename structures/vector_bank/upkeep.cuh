// The host's side of `reserve` and `validate`, for containers made of paged vectors.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>

#include <slabkit/kernels/buffer.cuh>
#include <slabkit/kernels/errors.cuh>
#include <slabkit/structures/core/owner.cuh>
#include <slabkit/structures/vector_bank/paged_vector.cuh>

namespace slabkit::detail {

/// Grows the pool so that the container can hold `items` in all, however they fall among its `vectors`.
template <class Map, backend Backend, class State>
void reserve_items(owner<Backend, State>& home, std::size_t items, std::size_t vectors, stream_ref<Backend> stream) {
  if (items > pool_options::limit_bytes) throw out_of_memory("the reservation exceeds what any pool holds");
  const std::size_t wanted = Map::bytes_for(items, vectors);
  const std::size_t lacking = wanted - std::min<std::size_t>(wanted, home.totals(stream).bytes);
  // Each of the pool's own pages serves one size, and warps that allocate at once spread over several of them.
  const std::size_t spread = std::min<std::size_t>(ceil_div(Backend::resident_threads(), Backend::warp_size), 64);
  const std::size_t margin = Map::short_pages * spread * home.pool().max_block_bytes();
  if (lacking != 0 && !home.pool().make_room(lacking + margin, stream)) home.make_room(lacking, stream);
}

/// The sum of `inspect(i)` for each `i` below `count`. Waits for `stream`.
template <backend Backend, class Inspect>
[[nodiscard]] SLABKIT_HOLDS_LAMBDA vector_audit sum_audits(std::size_t count, Inspect inspect,
                                                           stream_ref<Backend> stream) {
  scratch<vector_audit, Backend> total(1, stream);
  total.zero(stream);
  const auto sum = total.data();
  Backend::launch(
      count,
      [inspect, sum] SLABKIT_HD(std::size_t i) {
        const auto add = [](std::uint64_t& to, std::uint64_t amount) {
          if (amount != 0) Backend::fetch_add(&to, amount, relaxed{});
        };
        const vector_audit found = inspect(i);
        add(sum->size, found.size);
        add(sum->bytes, found.bytes);
        add(sum->unsettled, found.unsettled);
        add(sum->missing, found.missing);
      },
      stream);
  return fetch<Backend>(total.data(), stream);
}

inline void require_sound(const std::string& container, const vector_audit& found, std::uint64_t ledger_bytes) {
  if (found.unsettled != 0) throw broken_invariant(container + ": every call that began has finished");
  if (found.missing != 0) throw broken_invariant(container + ": every item has a page");
  if (found.bytes != ledger_bytes) throw broken_invariant(container + ": every block taken from the pool is linked");
}

}  // namespace slabkit::detail
