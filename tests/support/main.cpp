// The entry point of every test program, whatever its backend.
#include <cstdlib>
#include <iostream>
#include <string_view>

#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <slabkit/tests/support/requirement.hpp>

namespace {

constexpr int skipped = 77;  // The test's SKIP_RETURN_CODE.

bool gpu_is_required() {
  const char* setting = std::getenv("SLABKIT_REQUIRE_GPU");  // NOLINT(concurrency-mt-unsafe)
  return setting != nullptr && std::string_view(setting) == "1";
}

}  // namespace

int main(int argc, char** argv) {
  using slabkit::testing::backend_is_available;
  if (backend_is_available == nullptr || backend_is_available()) return doctest::Context(argc, argv).run();
  if (gpu_is_required()) {
    std::cerr << "failed: SLABKIT_REQUIRE_GPU=1, but there is no GPU that this toolkit supports\n";
    return EXIT_FAILURE;
  }
  std::cout << "skipped: there is no GPU that this toolkit supports\n";
  return skipped;
}
