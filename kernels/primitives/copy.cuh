// From any iterator to an array.
#pragma once

#include <cstddef>
#include <iterator>
#include <memory>
#include <type_traits>

#include <slabkit/kernels/buffer.cuh>

namespace slabkit {
namespace detail {

template <class T, class In, class Out>
struct copy_body {
  In in;
  Out out;
  SLABKIT_INLINE void operator()(std::size_t i) const {
    const auto at = static_cast<std::ptrdiff_t>(i);
    out[at] = static_cast<T>(in[at]);
  }
};

template <class Iterator, class T>
concept points_into_array_of = std::contiguous_iterator<Iterator> && std::is_same_v<std::iter_value_t<Iterator>, T>;

}  // namespace detail

/// Converts `count` elements to `T`, and writes them to `out`.
template <class T, backend Backend, class In, class Out>
void copy_as(In in, Out out, std::size_t count, stream_ref<Backend> stream = {}) {
  Backend::launch(count, detail::copy_body<T, In, Out>{in, out}, stream);
}

/// The `count` elements at `first` as an array: their own if they already form one, and otherwise a copy in `storage`.
template <class T, backend Backend, class Iterator>
[[nodiscard]] const T* as_array(Iterator first, [[maybe_unused]] std::size_t count,
                                [[maybe_unused]] scratch<T, Backend>& storage,
                                [[maybe_unused]] stream_ref<Backend> stream = {}) {
  if constexpr (detail::points_into_array_of<Iterator, T>) {
    return std::to_address(first);
  } else {
    storage = scratch<T, Backend>(count, stream);
    copy_as<T, Backend>(first, storage.data(), count, stream);
    return storage.data();
  }
}

}  // namespace slabkit
