// Range queries whose pairs a whole warp copies, so that reads and writes both fill their lines.
#pragma once

#include <cstddef>
#include <cstdint>

#include <slabkit/kernels/tile.cuh>
#include <slabkit/structures/core/query_kernels.cuh>

namespace slabkit::detail::sorted {

template <class View, class Spans, class Keys, class Values, class Counts>
struct range_kernel {
  using backend_type = typename View::backend_type;
  static constexpr int width = backend_type::warp_size;

  View view;
  Spans spans;
  std::size_t count;
  std::size_t limit;
  Keys keys;
  Values values;
  Counts counts;

  SLABKIT_INLINE void operator()(tile<backend_type> warp, std::size_t index) const {
    const auto pairs = view.pairs();
    const extent mine = measure((index * width) + warp.lane());
    for (int lane = 0; lane < width; ++lane) {
      const extent theirs = warp.shuffle(mine, lane);
      const std::size_t slot = ((index * width) + lane) * limit;
      for (std::uint64_t i = warp.lane(); i < theirs.length; i += width) {
        const auto key = pairs.key(theirs.first + i);
        const auto value = pairs.value(theirs.first + i);
        write(keys, slot + i, key);
        write(values, slot + i, value);
      }
    }
  }

 private:
  struct extent {
    std::uint64_t first;
    std::uint64_t length;
  };

  /// Writes the query's count, and gives the pairs to copy.
  [[nodiscard]] SLABKIT_INLINE extent measure(std::size_t query) const {
    extent found{0, 0};
    if (query >= count) return found;
    const queries<typename View::reader_type> ask(view.pairs(), view.compare);
    if (const auto span = spans.at(ask, query); span.valid) {
      found.first = ask.source().rank_of(span.from);
      const std::uint64_t end = ask.source().rank_of(span.until);
      found.length = end > found.first ? end - found.first : 0;
    }
    write(counts, query, found.length > limit ? limit + 1 : found.length);
    return {found.first, found.length > limit ? limit : found.length};
  }
};

}  // namespace slabkit::detail::sorted
