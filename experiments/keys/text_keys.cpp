#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include <slabkit/experiments/harness/text.hpp>
#include <slabkit/experiments/keys/table.hpp>
#include <slabkit/experiments/keys/text_keys.hpp>

namespace slabkit::experiments {
namespace {

/// The less likely a character is to occur inside a cell, the earlier it stands.
constexpr std::string_view separators = "\t;|, ";
/// Titles, comments and the header must end within this many rows.
constexpr std::size_t head_rows = 100;

[[noreturn]] void fail(std::size_t line, const std::string& cause) {
  throw std::runtime_error(fmt::format("line {}: {}", line, cause));
}

std::string shown(const std::string& cell) {
  constexpr std::size_t longest = 60;
  return fmt::format("'{}{}'", cell.substr(0, longest), cell.size() > longest ? "..." : "");
}

/// Not "#N/A" or "#1", which are cells.
bool is_comment(const row& line) {
  const std::string& first = line.cells[0];
  return first == "#" || first.starts_with("# ") || first.starts_with("##");
}

bool starts_like_number(const std::string& cell) {
  const std::size_t first = cell.find_first_not_of("+-.,");
  return (first != std::string::npos && std::isdigit(static_cast<unsigned char>(cell[first])) != 0) ||
         parse<double>(cell).has_value();
}

std::vector<row> head_of(std::string_view text, char separator) {
  std::vector<row> rows;
  row_reader reader(text, separator);
  for (row next; rows.size() < head_rows && reader.read(next);) rows.push_back(next);
  return rows;
}

/// The separator that splits most of the first rows.
char find_separator(std::string_view text) {
  for (const char separator : separators) {
    std::vector<row> rows = head_of(text, separator);
    std::erase_if(rows, is_comment);
    const auto divided = std::ranges::count_if(rows, [](const row& each) { return each.cells.size() > 1; });
    if (std::cmp_greater(2 * divided, rows.size())) return separator;
  }
  return row_reader::no_separator;
}

/// Where the keys are.
struct layout {
  char separator = row_reader::no_separator;
  std::size_t column = 0;
  std::optional<row> header;
};

std::string as_name(std::string_view cell) { return lowercase(trim(cell.substr(cell.starts_with('#') ? 1 : 0))); }

std::string list_columns(std::string_view text) {
  const std::vector<row> rows = head_of(text, find_separator(text));
  const auto widest = std::ranges::max_element(rows, {}, [](const row& each) { return each.cells.size(); });
  return widest == rows.end() ? "the file is empty" : fmt::format("line {} has: {}", widest->line, join(widest->cells));
}

/// Of the rows that hold the name, the widest is the header: a title may hold it too.
std::optional<layout> find_named(std::string_view text, const std::string& name, char separator) {
  std::optional<row> header;
  for (const row& each : head_of(text, separator)) {
    const bool holds_name = std::ranges::count(each.cells, as_name(name), as_name) != 0;
    if (holds_name && (!header || each.cells.size() > header->cells.size())) header = each;
  }
  if (!header) return std::nullopt;

  const std::vector<std::string>& cells = header->cells;
  const bool exact = std::ranges::count(cells, name) != 0;
  const auto matches = [&](const std::string& cell) { return exact ? cell == name : as_name(cell) == as_name(name); };
  if (std::ranges::count_if(cells, matches) > 1) {
    fail(header->line, fmt::format("several columns are named '{}'; give --column a number from 1", name));
  }
  const auto column = static_cast<std::size_t>(std::ranges::find_if(cells, matches) - cells.begin());
  return layout{.separator = separator, .column = column, .header = header};
}

layout find_layout(std::string_view text, const std::string& column) {
  const char likeliest = find_separator(text);
  if (column.empty()) {
    // A list may still have separators, which a spreadsheet left at the ends of its lines.
    const std::size_t any = text.find_last_of(";,");
    const char trailing = any == std::string_view::npos ? ',' : text[any];
    if (likeliest == row_reader::no_separator) return {.separator = trailing, .column = 0, .header = {}};
    throw std::runtime_error("it has several columns, so choose one with --column; " + list_columns(text));
  }
  if (const auto number = parse<std::size_t>(column); number && *number >= 1 && *number <= text.size()) {
    const auto reaches = [&](const row& each) { return each.cells.size() >= *number; };
    if (std::ranges::any_of(head_of(text, likeliest), reaches)) {
      return {.separator = likeliest, .column = *number - 1, .header = {}};
    }
  }
  for (const char separator : likeliest + std::string(separators.substr(0, separators.find(' ')))) {
    if (const auto found = find_named(text, column, separator)) return *found;
  }
  throw std::runtime_error(fmt::format("there is no column '{}'; {}", column, list_columns(text)));
}

/// Collects numbers, and keeps them as integers for as long as they all are.
class number_list {
 public:
  void add(std::string cell, std::size_t line) {
    const std::string original = cell;
    if (cell.starts_with('+') && !cell.starts_with("+-")) cell.erase(0, 1);
    const bool has_point = cell.find('.') != std::string::npos;
    const std::size_t comma = cell.find(',');
    if (comma != std::string::npos) cell[comma] = '.';

    const auto real = parse<double>(cell);
    if (!real) fail(line, shown(original) + " is not a plain number, such as 1234567 or -1.5e3");
    if (std::isnan(*real)) fail(line, "NaN cannot be a key");
    if (comma != std::string::npos) note_comma(original, cell.size() - comma - 1, line);
    saw_point_ = saw_point_ || has_point;

    const bool is_whole = cell.find_first_not_of("-0123456789") == std::string::npos;
    if (is_whole && std::abs(*real) >= first_inexact && !too_long_) too_long_ = {line, original};
    if (const auto natural = parse<std::uint64_t>(cell)) naturals_.push_back(*natural);
    reals_.push_back(*real);
  }

  [[nodiscard]] bool empty() const { return reals_.empty(); }

  key_file finish() {
    if (comma_ && (saw_point_ || !comma_is_decimal_)) {
      fail(comma_->line, "the comma in " + shown(comma_->text) +
                             " may group thousands or mark decimals; write numbers with a point and no grouping");
    }
    if (naturals_.size() < reals_.size()) {
      if (!too_long_) return {.keys = std::move(reals_)};
      fail(too_long_->line, shown(too_long_->text) +
                                " would be rounded: unless all keys are unsigned 64-bit integers, they are doubles");
    }
    constexpr auto narrow = [](std::uint64_t key) { return key <= std::numeric_limits<std::uint32_t>::max(); };
    if (!std::ranges::all_of(naturals_, narrow)) return {.keys = std::move(naturals_)};
    return {.keys = std::vector<std::uint32_t>(naturals_.begin(), naturals_.end())};
  }

 private:
  struct occurrence {
    std::size_t line;
    std::string text;
  };

  static constexpr double first_inexact = 0x1p53;

  void note_comma(const std::string& text, std::size_t digits_after, std::size_t line) {
    if (!comma_) comma_ = {line, text};
    comma_is_decimal_ = comma_is_decimal_ || digits_after != 3;
  }

  std::vector<std::uint64_t> naturals_;
  std::vector<double> reals_;
  std::optional<occurrence> too_long_;
  std::optional<occurrence> comma_;
  bool comma_is_decimal_ = false;
  bool saw_point_ = false;
};

/// A row's width shows a stray separator, which would move the key to another column.
void require_aligned(const row& next, std::size_t width) {
  if (next.cells.size() <= width) return;
  fail(next.line, fmt::format("there are {} cells, and should be {}; is a separator inside a cell that has no quotes?",
                              next.cells.size(), width));
}

void refuse_total(const row& next) {
  const std::string label = lowercase(next.cells[0]);
  if (label == "total" || label == "totals" || label == "grand total" || label == "sum") {
    fail(next.line, "this row looks like a total, not a key; remove it");
  }
}

}  // namespace

key_file read_text_keys(std::string_view text, const std::string& column) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  const layout where = find_layout(text, column);

  number_list numbers;
  std::size_t blanks = 0;
  row_reader reader(text, where.separator);
  for (row next; reader.read(next);) {
    if (where.header && (next.line <= where.header->line || next.cells == where.header->cells)) continue;
    const std::string cell = where.column < next.cells.size() ? next.cells[where.column] : "";
    const bool is_title = !where.header && numbers.empty() && !starts_like_number(cell);
    if (is_title || is_comment(next)) continue;
    if (where.header || column.empty()) require_aligned(next, where.header ? where.header->cells.size() : 1);
    refuse_total(next);
    if (cell.empty()) {
      ++blanks;
    } else {
      numbers.add(cell, next.line);
    }
  }
  key_file file = numbers.finish();
  file.blanks = blanks;
  return file;
}

}  // namespace slabkit::experiments
