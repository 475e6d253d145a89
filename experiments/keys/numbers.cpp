#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <limits>
#include <string_view>
#include <utility>

#include <slabkit/experiments/harness/text.hpp>
#include <slabkit/experiments/keys/numbers.hpp>

namespace slabkit::experiments {
namespace {

constexpr std::string_view digits = "0123456789";
constexpr double first_inexact = 0x1p53;

std::string shown(const std::string& cell) {
  constexpr std::size_t longest = 60;
  return std::format("'{}{}'", cell.substr(0, longest), cell.size() > longest ? "..." : "");
}

/// Replaces the typographer's spaces, apostrophe and minus.
std::string in_ascii(std::string text) {
  constexpr std::array<std::pair<std::string_view, const char*>, 4> plainer{
      {{"\u00A0", " "}, {"\u202F", " "}, {"\u2019", "'"}, {"\u2212", "-"}}};
  for (const auto& [fancy, plain] : plainer) {
    for (std::size_t at = 0; (at = text.find(fancy, at)) != std::string::npos;) text.replace(at, fancy.size(), plain);
  }
  return text;
}

bool are_thousands(const std::vector<std::string>& groups) {
  const auto is_digits = [](const std::string& group) { return group.find_first_not_of(digits) == std::string::npos; };
  const auto has_three = [](const std::string& group) { return group.size() == 3; };
  const std::string& first = groups.front();
  return !first.empty() && first.size() <= 3 && first[0] != '0' && std::ranges::all_of(groups, is_digits) &&
         std::all_of(groups.begin() + 1, groups.end(), has_three);
}

/// As `from_chars` takes it, or else empty.
std::string plainly(const std::string& cell, char mark) {
  if (cell.find_first_not_of(digits) == std::string::npos) return cell;
  const std::string text(trim(in_ascii(cell)));
  const std::size_t start = text.starts_with('-') || text.starts_with('+') ? 1 : 0;
  const std::size_t end = std::min(text.find(mark), text.size());
  const std::vector<std::string> groups = split(text.substr(start, end - start), mark == '.' ? ", '" : ". '");
  if (groups[0].starts_with('-') || (groups.size() > 1 && !are_thousands(groups))) return "";
  std::string plain = std::format("{}{}", text.starts_with('-') ? "-" : "", join(groups, ""));
  if (end < text.size()) plain.append(1, '.').append(text, end + 1);
  return plain;
}

}  // namespace

void number_list::add(const std::string& cell, std::size_t line) {
  const std::string text = plainly(cell, mark_);
  const auto real = parse<double>(text);
  if (!real) throw line_error(line, shown(cell) + " is not a plain number, such as 1234567 or -1.5e3");
  if (std::isnan(*real)) throw line_error(line, "NaN cannot be a key");

  if (!doubt_ && cell.contains(',')) {
    doubt_.emplace(line, "the comma in " + shown(cell) +
                             " may group thousands or mark decimals; write numbers with a point and no grouping");
  }
  const bool is_whole = text.find_first_not_of("-0123456789") == std::string::npos;
  if (is_whole && std::abs(*real) >= first_inexact && !too_long_) {
    too_long_.emplace(
        line, shown(cell) + " would be rounded: unless all keys are unsigned 64-bit integers, they are doubles");
  }
  if (const auto natural = parse<std::uint64_t>(text)) naturals_.push_back(*natural);
  reals_.push_back(*real);
}

key_file number_list::finish() {
  if (naturals_.size() < reals_.size()) {
    if (too_long_) throw line_error(*too_long_);
    return {.keys = std::move(reals_)};
  }
  constexpr auto narrow = [](std::uint64_t key) { return key <= std::numeric_limits<std::uint32_t>::max(); };
  if (!std::ranges::all_of(naturals_, narrow)) return {.keys = std::move(naturals_)};
  return {.keys = std::vector<std::uint32_t>(naturals_.begin(), naturals_.end())};
}

}  // namespace slabkit::experiments
