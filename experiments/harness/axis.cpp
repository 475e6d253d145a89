#include <algorithm>
#include <bit>
#include <cmath>
#include <format>
#include <stdexcept>
#include <utility>

#include <slabkit/experiments/harness/axis.hpp>
#include <slabkit/experiments/harness/text.hpp>

namespace slabkit::experiments {
namespace {

constexpr std::string_view log2_prefix = "log2_";
constexpr int largest_exponent = 48;
constexpr std::size_t longest_sweep = 10'000;

std::string without_log2(std::string_view name) {
  return std::string(name.starts_with(log2_prefix) ? name.substr(log2_prefix.size()) : name);
}

std::string power_of_two(const std::string& exponent) {
  const auto bits = parse<unsigned>(exponent);
  if (!bits || *bits > largest_exponent) {
    throw std::invalid_argument(std::format("an exponent from 0 to {}", largest_exponent));
  }
  return std::to_string(std::size_t{1} << *bits);
}

/// "6..10:2" gives 6, 8 and 10. Anything else gives itself.
std::vector<std::string> sweep(const std::string& text) {
  const std::size_t dots = text.find("..");
  if (dots == std::string::npos) return {text};
  const std::vector<std::string> rest = split(text.substr(dots + 2), ":");
  const auto first = parse<unsigned>(text.substr(0, dots));
  const auto last = parse<unsigned>(rest[0]);
  const auto step = rest.size() == 1 ? 1 : parse<unsigned>(rest[1]);
  if (rest.size() > 2 || !first || !last || !step || *step == 0 || *first > *last ||
      (*last - *first) / *step >= longest_sweep) {
    throw std::invalid_argument(std::format("a rising sweep FIRST..LAST[:STEP] of at most {} values", longest_sweep));
  }
  std::vector<std::string> values;
  for (std::size_t value = *first; value <= *last; value += *step) values.push_back(std::to_string(value));
  return values;
}

}  // namespace

axis axis::quiet() const {
  axis copy = *this;
  copy.is_quiet = true;
  return copy;
}

std::string axis::base_name() const { return without_log2(name); }

bool axis::answers_to(std::string_view spelling) const {
  return is_count ? without_log2(spelling) == base_name() : spelling == name;
}

std::vector<std::string> axis::expand(std::string_view spelling, std::string_view values) const {
  std::vector<std::string> all;
  for (const std::string& item : split(values, ",")) {
    try {
      for (const std::string& value : sweep(std::string(trim(item)))) {
        all.push_back(read(spelling.starts_with(log2_prefix) ? power_of_two(value) : value));
      }
    } catch (const std::invalid_argument& expected) {
      throw std::invalid_argument(std::format("axis {}: '{}' is not {}", spelling, item, expected.what()));
    }
  }
  return all;
}

axis count_axis(std::string name, std::string defaults, std::size_t least) {
  const auto read = [least](const std::string& text) {
    const auto value = parse<double>(text.starts_with("2^") ? power_of_two(text.substr(2)) : text);
    if (!value || *value != std::floor(*value) || *value < static_cast<double>(least) ||
        *value > std::exp2(largest_exponent)) {
      throw std::invalid_argument(std::format("a whole number from {} to 2^{}", least, largest_exponent));
    }
    return std::to_string(static_cast<std::size_t>(*value));
  };
  return {.name = std::move(name), .defaults = std::move(defaults), .read = read, .is_count = true};
}

axis number_axis(std::string name, std::string defaults, double least, double most) {
  const auto read = [least, most](const std::string& text) {
    const auto value = parse<double>(text);
    if (value && *value >= least && *value <= most) return plain_text(*value);
    throw std::invalid_argument(std::format("a number from {} to {}", least, most));
  };
  return {.name = std::move(name), .defaults = std::move(defaults), .read = read};
}

axis choice_axis(std::string name, std::string defaults, std::vector<std::string> choices) {
  const auto read = [choices = std::move(choices)](const std::string& text) {
    const auto match = std::ranges::find(choices, lowercase(text), lowercase);
    if (match == choices.end()) throw std::invalid_argument("one of " + join(choices));
    return *match;
  };
  return {.name = std::move(name), .defaults = std::move(defaults), .read = read};
}

void point::add(const axis& dimension, std::string value, bool chosen) {
  coordinates_.push_back({.name = dimension.base_name(),
                          .value = std::move(value),
                          .prefers_log2 = dimension.name.starts_with(log2_prefix),
                          .is_quiet = dimension.is_quiet,
                          .is_chosen = chosen});
}

void point::set(std::string_view name, std::string value) {
  coordinate& changed = coordinates_[place_of(name)];
  changed.is_chosen = changed.is_chosen || changed.value != value;
  changed.value = std::move(value);
}

const std::string& point::text(std::string_view name) const { return coordinates_[place_of(name)].value; }
std::size_t point::count(std::string_view name) const { return std::stoull(text(name)); }
double point::number(std::string_view name) const { return std::stod(text(name)); }
bool point::is_chosen(std::string_view name) const { return coordinates_[place_of(name)].is_chosen; }

std::string point::suffix() const {
  std::string text;
  for (const coordinate& each : coordinates_) {
    if (each.is_chosen || !each.is_quiet) text.append("/").append(each.spelled());
  }
  return text;
}

std::string point::label() const {
  std::vector<std::string> parts;
  parts.reserve(coordinates_.size());
  for (const coordinate& each : coordinates_) parts.push_back(each.spelled());
  return join(parts, "/");
}

std::string point::coordinate::spelled() const {
  if (prefers_log2 && std::has_single_bit(std::stoull(value))) {
    return std::format("{}{}:{}", log2_prefix, name, std::countr_zero(std::stoull(value)));
  }
  return name + ":" + value;
}

std::size_t point::place_of(std::string_view name) const {
  const auto match = std::ranges::find(coordinates_, name, &coordinate::name);
  if (match == coordinates_.end()) throw std::logic_error(std::format("the experiment has no axis '{}'", name));
  return match - coordinates_.begin();
}

}  // namespace slabkit::experiments
