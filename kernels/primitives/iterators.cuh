// Two iterators that CCCL 3.0 has only in Thrust, where later versions deprecate them.
#pragma once

#include <cstdint>

#if __has_include(<cuda/iterator>)
#include <cuda/iterator>
#else
#include <thrust/iterator/constant_iterator.h>
#include <thrust/iterator/tabulate_output_iterator.h>
#endif

namespace slabkit::detail {

/// `constant_iterator` reads one value for ever. `tabulate_output_iterator` calls `write(index, value)` for each store.
#if __has_include(<cuda/iterator>)
using cuda::constant_iterator;
template <class Write>
using tabulate_output_iterator = cuda::tabulate_output_iterator<Write, std::int64_t>;
#else
using thrust::constant_iterator;
template <class Write>
using tabulate_output_iterator = thrust::tabulate_output_iterator<Write, thrust::use_default, std::int64_t>;
#endif

}  // namespace slabkit::detail
