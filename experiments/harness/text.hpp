// Reading what a user typed. Each parser takes the whole text or gives nothing.
#pragma once

#include <charconv>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace slabkit::experiments {

template <class Number>
std::optional<Number> parse(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

/// Splits at any of `separators`, and keeps empty parts.
std::vector<std::string> split(std::string_view text, std::string_view separators);
std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");
/// With the fewest digits that read back as `number`, and never an exponent.
std::string plain_text(double number);
std::string lowercase(std::string_view text);
std::string_view trim(std::string_view text);

}  // namespace slabkit::experiments
