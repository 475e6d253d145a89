// A backend's stream as the suite holds it.
#pragma once

#include <slabkit/kernels/backend.cuh>

namespace slabkit::conformance {

template <backend Backend>
stream_ref<Backend> stream_from([[maybe_unused]] void* handle) {
  if constexpr (Backend::on_host)
    return {};
  else
    return static_cast<typename stream_ref<Backend>::value_type>(handle);
}

}  // namespace slabkit::conformance
