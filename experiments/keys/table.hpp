// Rows and cells of delimited text, as RFC 4180 has them, with any separator and any kind of line end.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace slabkit::experiments {

struct row {
  std::size_t line = 0;            ///< Where it starts, from 1.
  std::vector<std::string> cells;  ///< Unquoted and trimmed, and without the empty ones at the end.
};

class row_reader {
 public:
  /// With this, each line is one cell.
  static constexpr char no_separator = '\n';

  /// A space as the separator stands for any run of spaces.
  row_reader(std::string_view text, char separator) : rest_(text), separator_(separator) {}

  /// Skips empty rows, and gives false at the end. Throws `std::runtime_error` if a quote is never closed.
  bool read(row& next);

 private:
  std::string read_cell();
  std::string read_quoted();
  bool consume(std::string_view prefix);
  bool consume_line_end();

  std::string_view rest_;
  char separator_;
  std::size_t line_ = 1;
};

}  // namespace slabkit::experiments
