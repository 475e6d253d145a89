// A stable sort on several threads.
#pragma once

#include <algorithm>
#include <cstddef>

#include <slabkit/kernels/cpu/threads.cuh>

namespace slabkit::detail {

template <class Item, class Less>
void sort_on_threads(Item* first, Item* last, Less less, std::size_t threads) {
  constexpr std::ptrdiff_t fewest_to_share = 4096;
  if (threads < 2 || last - first < fewest_to_share) return std::stable_sort(first, last, less);
  Item* const middle = first + ((last - first) * (threads / 2) / threads);
  on_threads(2, [&](int half) {
    if (half == 0)
      sort_on_threads(first, middle, less, threads / 2);
    else
      sort_on_threads(middle, last, less, threads - (threads / 2));
  });
  std::inplace_merge(first, middle, last, less);
}

}  // namespace slabkit::detail
