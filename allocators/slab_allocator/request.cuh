// What a search is for, and how it has fared so far.
#pragma once

#include <cstdint>

#include <slabkit/allocators/slab_allocator/size_class.cuh>

namespace slabkit::detail {

/// One word, because it stays in a register through every call that the search makes.
class request {
 public:
  enum flag : std::uint8_t {
    with_surplus = 1,  ///< It fills the warp's list too.
    scattered = 2,     ///< It starts at a random block, as lanes that search side by side must.
    contended = 4,     ///< It has lost a race, which shows that the demand is real and it may spread out.
    swept = 8,         ///< It has tried the retired blocks of its region.
    scavenging = 16,   ///< It has seen the pages run out.
    vacant = 32,       ///< Its page came from the vacant ones.
    converted = 64,    ///< It has made its page fresh.
  };

  SLABKIT_INLINE request(size_class size, std::uint32_t blocks, std::uint32_t pool_bits)
      : word_((pool_bits << 24) | (blocks << 16) | (size.id << 8)) {}

  [[nodiscard]] SLABKIT_INLINE size_class size() const { return {(word_ >> 8) % 256}; }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t blocks() const { return (word_ >> 16) % 256; }
  /// The pool has about two to the power of this many pages.
  [[nodiscard]] SLABKIT_INLINE int pool_bits() const { return static_cast<int>(word_ >> 24); }
  [[nodiscard]] SLABKIT_INLINE bool is(flag which) const { return (word_ & which) != 0; }
  SLABKIT_INLINE void set(flag which, bool value = true) {
    word_ = value ? word_ | which : word_ & ~std::uint32_t{which};
  }

 private:
  std::uint32_t word_;
};

}  // namespace slabkit::detail
