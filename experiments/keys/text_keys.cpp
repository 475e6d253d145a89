#include <algorithm>
#include <array>
#include <cctype>
#include <format>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include <slabkit/experiments/harness/text.hpp>
#include <slabkit/experiments/keys/numbers.hpp>
#include <slabkit/experiments/keys/table.hpp>
#include <slabkit/experiments/keys/text_keys.hpp>

namespace slabkit::experiments {
namespace {

/// The less likely a character is to occur inside a cell, the earlier it stands.
constexpr std::string_view separators = "\t;|, ";
/// Titles, comments and the header must end within this many rows.
constexpr std::size_t head_rows = 100;

/// Not "#N/A" or "#1", which are cells.
bool is_comment(const row& line) {
  const std::string& first = line.cells[0];
  return first == "#" || first.starts_with("# ") || first.starts_with("##");
}

/// The line under the header of a Markdown table, or of a database's.
bool is_rule(const row& line) {
  const std::string all = join(line.cells, "");
  return all.size() >= 3 && all.find_first_not_of("-=+|: ") == std::string::npos;
}

bool means_empty(const std::string& cell) {
  constexpr std::array<std::string_view, 6> spellings{"", "na", "n/a", "null", "none", "\\n"};
  return cell.size() <= 4 && std::ranges::contains(spellings, lowercase(cell));
}

/// A title has no digit, or starts with a letter, or is a year and words. So "$5" or "5 kg" is a faulty key.
bool may_be_title(const std::string& cell) {
  if (parse<double>(cell)) return false;
  const bool is_dated = cell.find_first_not_of("0123456789") == 4 && cell[4] == ' ' && cell.size() > 8;
  const std::size_t first_digit = cell.find_first_of("0123456789");
  const auto is_letter = [](unsigned char each) { return std::isalpha(each) != 0; };
  return first_digit == std::string::npos || is_dated || cell[0] == '#' ||
         std::ranges::any_of(cell.substr(0, first_digit), is_letter);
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
  return widest == rows.end() ? "the file is empty" : std::format("line {} has: {}", widest->line, join(widest->cells));
}

/// Of the rows that hold the name, the widest is the header: a title may hold it too.
std::optional<layout> find_named(std::string_view text, const std::string& name, char separator) {
  std::optional<row> header;
  for (const row& each : head_of(text, separator)) {
    const bool holds_name = std::ranges::contains(each.cells, as_name(name), as_name);
    if (holds_name && (!header || each.cells.size() > header->cells.size())) header = each;
  }
  if (!header) return std::nullopt;

  const std::vector<std::string>& cells = header->cells;
  const bool exact = std::ranges::contains(cells, name);
  const auto matches = [&](const std::string& cell) { return exact ? cell == name : as_name(cell) == as_name(name); };
  if (std::ranges::count_if(cells, matches) > 1) {
    throw line_error(header->line, std::format("several columns are named '{}'; give --column a number from 1", name));
  }
  const auto column = static_cast<std::size_t>(std::ranges::find_if(cells, matches) - cells.begin());
  return layout{.separator = separator, .column = column, .header = header};
}

/// Whether a comma between digits is part of a number. It is if the header, or else some row, has no comma: a
/// spreadsheet that writes decimal commas puts no quotes round them.
bool is_one_column(std::string_view text) {
  const std::vector<row> rows = head_of(text, row_reader::no_separator);
  const auto is_numeric = [](const row& each) {
    const std::string& cell = each.cells[0];
    return cell.find_first_not_of("+-.,0123456789") == std::string::npos && std::ranges::count(cell, ',') <= 1 &&
           !cell.starts_with(',') && !cell.ends_with(',');
  };
  const auto first = std::ranges::find_if(rows, is_numeric);
  if (first == rows.end() || !std::all_of(first, rows.end(), is_numeric)) return false;
  const auto lacks_comma = [](const row& each) { return !each.cells[0].contains(','); };
  const bool has_header = first != rows.begin() && !is_comment(first[-1]);
  return has_header ? lacks_comma(first[-1]) : std::ranges::any_of(first, rows.end(), lacks_comma);
}

layout find_layout(std::string_view text, const std::string& column) {
  const bool one_column = !parse<std::size_t>(column) && is_one_column(text);
  const char likeliest = one_column ? row_reader::no_separator : find_separator(text);
  if (column.empty()) {
    if (one_column) return {};
    // A list may still have separators, which a spreadsheet left at the ends of its lines.
    const std::size_t any = text.find_last_of(";,");
    const char trailing = any == std::string_view::npos ? ',' : text[any];
    if (likeliest == row_reader::no_separator) return {.separator = trailing, .column = 0, .header = {}};
    const char* const otherwise = likeliest == ',' ? ". If the commas mark decimals, add a header" : "";
    throw std::runtime_error("it has several columns, so choose one with --column; " + list_columns(text) + otherwise);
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
  throw std::runtime_error(std::format("there is no column '{}'; {}", column, list_columns(text)));
}

/// A row's width shows a stray separator, which would move the key to another column. Between spaces, so would an
/// empty cell.
void require_aligned(const row& next, const layout& where) {
  const std::size_t width = where.header ? where.header->cells.size() : 1;
  if (next.cells.size() == width || (next.cells.size() < width && where.separator != ' ')) return;
  throw line_error(
      next.line, std::format("there are {} cells, and should be {}; {}", next.cells.size(), width,
                             next.cells.size() > width ? "is a separator inside a cell that has no quotes?"
                                                       : "spaces cannot separate cells that are empty or hold spaces"));
}

void refuse_total(const row& next) {
  const std::string label = lowercase(*std::ranges::find_if_not(next.cells, &std::string::empty));
  if (label == "total" || label == "totals" || label == "grand total" || label == "sum") {
    throw line_error(next.line, "this row looks like a total, not a key; remove it");
  }
}

/// The column, read with one decimal mark.
struct reading {
  std::optional<line_error> fault;  ///< If there is one, the rest means nothing.
  std::optional<line_error> doubt;
  key_file file;
};

reading read_column(std::string_view text, const layout& where, bool checks_width, char mark) try {
  number_list numbers(mark);
  std::size_t titles = 0;
  std::size_t blanks = 0;
  bool has_begun = where.header.has_value();
  row_reader reader(text, where.separator);
  for (row next; reader.read(next);) {
    if (where.header && (next.line <= where.header->line || next.cells == where.header->cells)) continue;
    if (is_comment(next) || is_rule(next)) continue;
    const std::string cell = where.column < next.cells.size() ? next.cells[where.column] : "";
    has_begun = has_begun || !may_be_title(cell);
    if (!has_begun) {
      ++titles;
      continue;
    }
    if (checks_width) require_aligned(next, where);
    refuse_total(next);
    if (means_empty(cell)) {
      ++blanks;
    } else {
      numbers.add(cell, next.line);
    }
  }
  if (!has_begun && titles != 0) throw std::runtime_error("no row has a number there; " + list_columns(text));
  reading result{.fault = {}, .doubt = numbers.doubt(), .file = numbers.finish()};
  result.file.blanks = blanks;
  result.file.titles = titles;
  return result;
} catch (const line_error& fault) {
  return {.fault = fault, .doubt = {}, .file = {}};
}

/// A file that is one row of numbers, perhaps in brackets, as a list. Otherwise nothing.
std::optional<std::string> turned_upright(std::string_view text) {
  text = trim(text);
  if (text.starts_with('[') && text.ends_with(']')) {
    text = text.substr(1, text.size() - 2);
  } else if (text.find_first_of("\r\n") != std::string_view::npos) {
    return std::nullopt;
  }
  const auto used = std::ranges::find_if(separators, [&](char each) { return text.contains(each); });
  if (used == separators.end()) return std::nullopt;
  std::string list(text);
  std::ranges::replace(list, *used, '\n');
  return list;
}

}  // namespace

key_file read_text_keys(std::string_view text, const std::string& column) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  const std::optional<std::string> list = column.empty() ? turned_upright(text) : std::nullopt;
  if (list) text = *list;
  const layout where = find_layout(text, column);
  const bool checks_width = where.header || column.empty();

  reading with_point = read_column(text, where, checks_width, '.');
  if (!with_point.fault && !with_point.doubt) return std::move(with_point.file);
  reading with_comma = read_column(text, where, checks_width, ',');
  if (!with_point.fault && !with_comma.fault) throw line_error(*with_point.doubt);
  if (!with_point.fault) return std::move(with_point.file);
  if (!with_comma.fault) return std::move(with_comma.file);
  throw line_error(with_comma.fault->line > with_point.fault->line ? *with_comma.fault : *with_point.fault);
}

}  // namespace slabkit::experiments
