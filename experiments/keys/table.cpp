#include <algorithm>
#include <array>
#include <stdexcept>

#include <slabkit/experiments/harness/text.hpp>
#include <slabkit/experiments/keys/table.hpp>

namespace slabkit::experiments {

bool row_reader::read(row& next) {
  next.cells.clear();
  while (next.cells.empty() && !rest_.empty()) {
    next.line = line_;
    next.cells.push_back(read_cell());
    while (!consume_line_end() && consume({&separator_, 1})) next.cells.push_back(read_cell());
    while (!next.cells.empty() && next.cells.back().empty()) next.cells.pop_back();
  }
  return !next.cells.empty();
}

std::string row_reader::read_cell() {
  while (consume(" ")) {
  }
  std::string cell = consume("\"") ? read_quoted() : "";
  const std::array stops{separator_, '\r', '\n'};
  const std::size_t end = std::min(rest_.find_first_of(stops.data(), 0, stops.size()), rest_.size());
  cell += rest_.substr(0, end);
  rest_.remove_prefix(end);
  return std::string(trim(cell));
}

std::string row_reader::read_quoted() {
  const std::size_t opened = line_;
  std::string cell;
  while (!rest_.empty()) {
    if (consume("\"\"")) {
      cell += '"';
    } else if (consume("\"")) {
      return cell;
    } else if (consume_line_end()) {
      cell += ' ';
    } else {
      cell += rest_.front();
      rest_.remove_prefix(1);
    }
  }
  throw std::runtime_error("line " + std::to_string(opened) + ": a quote is never closed; is the file cut short?");
}

bool row_reader::consume(std::string_view prefix) {
  if (!rest_.starts_with(prefix)) return false;
  rest_.remove_prefix(prefix.size());
  return true;
}

bool row_reader::consume_line_end() {
  if (!consume("\r\n") && !consume("\n") && !consume("\r")) return false;
  ++line_;
  return true;
}

}  // namespace slabkit::experiments
