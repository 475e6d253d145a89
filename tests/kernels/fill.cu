#include <array>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <stdexcept>
#include <vector>

#include <slabkit/kernels/fill.cuh>
#include <slabkit/tests/support/test.cuh>

using namespace slabkit;
using namespace slabkit::testing;

namespace {

template <std::size_t Size>
using bytes = std::array<std::uint8_t, Size>;

constexpr std::uint8_t untouched = 0xEE;

/// Runs `write(first, count, value)` inside a larger buffer, at several alignments and lengths.
template <std::size_t Size, class Write>
void check_every_shape(Write write) {
  bytes<Size> value;
  std::iota(value.begin(), value.end(), 1);
  for (const std::size_t offset : {0, 1, 4, 15}) {
    for (const std::size_t count : {std::size_t{0}, std::size_t{1}, std::size_t{5}, 70'001 / Size}) {
      std::vector<std::uint8_t> expected(offset + (count * Size) + 32, untouched);
      const buffer<std::uint8_t, Backend> memory(expected);
      for (std::size_t i = 0; i < count * Size; ++i) expected[offset + i] = value[i % Size];
      write(reinterpret_cast<bytes<Size>*>(memory.data() + offset), count, value);
      CAPTURE(offset);
      CAPTURE(count);
      CHECK(memory.to_vector() == expected);
    }
  }
}

}  // namespace

TEST_CASE_TEMPLATE("fill writes its range and nothing else", T, bytes<1>, bytes<3>, bytes<12>, bytes<16>, bytes<1001>) {
  check_every_shape<sizeof(T)>(
      [](T* first, std::size_t count, const T& value) { fill<Backend>(first, first + count, value); });
}

TEST_CASE_TEMPLATE("the GPU's way to fill is right on any backend", T, bytes<2>, bytes<7>, bytes<12>, bytes<48>) {
  check_every_shape<sizeof(T)>([](T* first, std::size_t count, const T& value) {
    std::array<std::byte, sizeof(T)> raw;
    std::memcpy(raw.data(), &value, sizeof(T));
    const detail::repeater<sizeof(T)> write(first, count * sizeof(T), raw);
    Backend::launch(write.threads(), write);
  });
}

TEST_CASE("fill refuses a backward range, and memory that the backend cannot reach") {
  const buffer<int, Backend> memory(4);
  CHECK_THROWS_AS(fill<Backend>(memory.end(), memory.begin(), 1), std::invalid_argument);
  std::vector<int> host(4);
  if (on_gpu) CHECK_THROWS_AS(fill<Backend>(host.data(), host.data() + 4, 1), std::invalid_argument);
}

TEST_CASE("fill reaches past 2^32 elements") {
  if (!on_gpu) return skip("it takes 8 GiB");
  const buffer<std::uint16_t, Backend> memory((std::size_t{1} << 32) + 6);
  fill<Backend>(memory.begin(), memory.end(), 0);
  fill<Backend>(memory.begin(), memory.end() - 1, 0x1234);
  CHECK(fetch<Backend>(memory.end() - 1000) == 0x1234);
  CHECK(fetch<Backend>(memory.end() - 2) == 0x1234);
  CHECK(fetch<Backend>(memory.end() - 1) == 0);
}
