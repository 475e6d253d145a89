// What a search is for, and how it has fared so far.
#pragma once

#include <cstdint>

#include <slabkit/allocators/slab_allocator/layout.cuh>

namespace slabkit::detail {

/// One word, because it stays in a register through every call that the search makes.
class request {
 public:
  enum flag : std::uint8_t {
    with_surplus = 1,  ///< It fills the warp's list too.
    persists = 2,      ///< Its first attempt has left it short.
    failed = 4,        ///< An attempt has given it little or nothing.
    contended = 8,     ///< Two have.
    swept = 16,        ///< It has looked for expired blocks.
    scavenging = 32,   ///< It has seen the pages run out.
    list_is_low = 64,  ///< The count of its list must be reset.
  };

  /// `listed` is the count that the warp's list had.
  SLABKIT_INLINE request(size_class size, bool has_lists, std::int32_t listed)
      : word_((size.id << 7) | (has_lists ? with_surplus : 0) |
              (listed < pool_tuning::lowest_list_count ? list_is_low : 0)) {
    add_salt(listed);
  }

  [[nodiscard]] SLABKIT_INLINE size_class size() const { return {(word_ >> 7) % 32}; }
  /// Changes with each failure.
  [[nodiscard]] SLABKIT_INLINE std::uint32_t salt() const { return word_; }
  [[nodiscard]] SLABKIT_INLINE bool is(flag which) const { return (word_ & which) != 0; }
  SLABKIT_INLINE void set(flag which, bool value = true) {
    word_ = value ? word_ | which : word_ & ~std::uint32_t{which};
  }
  /// Counts a stale entry among the vacant pages, and gives two to the power of those before it, up to a limit.
  [[nodiscard]] SLABKIT_INLINE std::uint32_t count_stale() {
    const std::uint32_t before = (word_ >> 12) % 16;
    if (before < pool_tuning::longest_leap_bits) word_ += 1U << 12;
    return 1U << before;
  }
  SLABKIT_INLINE void add_salt(std::uint32_t salt) { word_ += salt << 16; }
  SLABKIT_INLINE void count_failure() {
    set(is(failed) ? contended : failed);
    add_salt(1);
  }

 private:
  std::uint32_t word_;
};

}  // namespace slabkit::detail
