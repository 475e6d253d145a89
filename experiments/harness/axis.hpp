// The named dimensions of an experiment, and one choice of their values.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace slabkit::experiments {

struct axis {
  /// A count may be spelled `log2_NAME`, here and on the command line, and then its values are exponents.
  std::string name;
  /// The default values, as they would be typed: "16,128", or "6..24:2" for every second number from 6 to 24.
  std::string defaults;
  /// Gives a value's standard spelling, or throws `std::invalid_argument` saying what is allowed.
  std::function<std::string(const std::string&)> read;
  bool is_count = false;
  bool is_quiet = false;

  /// The same axis, left out of a benchmark's name unless something sets it.
  [[nodiscard]] axis quiet() const;
  /// The name without `log2_`.
  [[nodiscard]] std::string base_name() const;
  [[nodiscard]] bool answers_to(std::string_view spelling) const;
  /// The standard spellings of `values`, which were given under the name `spelling`.
  [[nodiscard]] std::vector<std::string> expand(std::string_view spelling, std::string_view values) const;
};

/// Whole numbers from `least` on, such as 3000000, 3e6 or 2^20.
axis count_axis(std::string name, std::string defaults, std::size_t least = 1);
axis number_axis(std::string name, std::string defaults, double least, double most);
axis choice_axis(std::string name, std::string defaults, std::vector<std::string> choices);

/// A value for each axis of an experiment, under the axis's base name.
class point {
 public:
  void add(const axis& dimension, std::string value, bool chosen);
  void set(std::string_view name, std::string value);

  [[nodiscard]] const std::string& text(std::string_view name) const;
  [[nodiscard]] std::size_t count(std::string_view name) const;
  [[nodiscard]] double number(std::string_view name) const;
  /// Whether the user, a preset or `set` chose the value.
  [[nodiscard]] bool is_chosen(std::string_view name) const;

  /// Such as "/log2_n:24/streams:8".
  [[nodiscard]] std::string suffix() const;
  /// With the quiet axes too.
  [[nodiscard]] std::string label() const;

 private:
  struct coordinate {
    std::string name;
    std::string value;
    bool prefers_log2;
    bool is_quiet;
    bool is_chosen;

    [[nodiscard]] std::string spelled() const;
  };

  [[nodiscard]] std::size_t place_of(std::string_view name) const;

  std::vector<coordinate> coordinates_;
};

}  // namespace slabkit::experiments
