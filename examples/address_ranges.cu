// Which network does an address belong to? Store each range under its first address, and ask for the `floor`.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <vector>

#include <slabkit/structures/slab_map.cuh>

using Backend = SLABKIT_BACKEND;
using address = std::uint32_t;

struct network {
  address last;
  std::uint32_t number;
};

int main() {
  // Ranges of 1 to 500 addresses, with gaps between them. `owners` is the slow way to look one up.
  constexpr std::uint32_t nobody = 0;
  std::vector<address> firsts;
  std::vector<network> networks;
  std::vector<std::uint32_t> owners;
  for (std::uint32_t number = 1; number <= 1000; ++number) {
    owners.insert(owners.end(), (number * 31) % 100, nobody);
    firsts.push_back(static_cast<address>(owners.size()));
    owners.insert(owners.end(), 1 + ((number * 97) % 500), number);
    networks.push_back({.last = static_cast<address>(owners.size() - 1), .number = number});
  }

  const slabkit::buffer<address, Backend> keys(firsts);
  const slabkit::buffer<network, Backend> values(networks);
  slabkit::slab_map<address, network, Backend> ranges;
  ranges.insert(keys.begin(), keys.end(), values.begin());

  const slabkit::buffer<std::uint32_t, Backend> answers(owners.size());
  const auto ref = ranges.ref();
  std::uint32_t* const out = answers.data();
  Backend::launch(answers.size(), [=] SLABKIT_HD(std::size_t i) {
    const auto wanted = static_cast<address>(i);
    const auto range = ref.floor(wanted);  // The last range that starts at or below the address.
    out[i] = range && wanted <= range->second.last ? range->second.number : nobody;
  });

  const std::vector<std::uint32_t> found = answers.to_vector();
  std::cout << std::ranges::count(found, nobody) << " of " << found.size() << " addresses belong to no network.\n";
  return found == owners ? 0 : 1;
}
