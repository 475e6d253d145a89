// A user's own keys, from a file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace slabkit::experiments {

struct key_source {
  std::string path;
  std::string column;  ///< A name in the header, or a number from 1. Needed only if there are several.
};

struct key_file {
  /// Distinct and ascending. Text gives the first of these types that holds every number.
  std::variant<std::vector<std::uint32_t>, std::vector<std::uint64_t>, std::vector<double>> keys;
  std::size_t repeats = 0;  ///< Keys dropped because an equal one was kept.
  std::size_t blanks = 0;   ///< Rows that have other cells, but no key.
  std::size_t titles = 0;   ///< Rows above the first key, where no header was named.

  [[nodiscard]] std::size_t size() const;
  /// As the `key` axis spells it.
  [[nodiscard]] const char* type_name() const;
};

/// Reads SOSD binary (a 64-bit count, then 32- or 64-bit keys, little-endian), one number a line, or a table's column.
/// Throws `std::runtime_error`, naming the file and the cause, unless the whole file makes sense.
key_file read_keys(const key_source& source);

}  // namespace slabkit::experiments
