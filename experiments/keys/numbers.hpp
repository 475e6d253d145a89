// Numbers as people write them: with either decimal mark, and with or without grouped thousands.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <slabkit/experiments/keys/key_file.hpp>

namespace slabkit::experiments {

struct line_error : std::runtime_error {
  line_error(std::size_t at, const std::string& cause)
      : std::runtime_error("line " + std::to_string(at) + ": " + cause), line(at) {}
  std::size_t line;
};

/// Collects numbers, and keeps them as integers for as long as they all are.
class number_list {
 public:
  /// `mark` is '.' or ','. The other, a space or an apostrophe may group thousands.
  explicit number_list(char mark) : mark_(mark) {}

  /// Throws `line_error`, as does `finish`.
  void add(const std::string& cell, std::size_t line);
  [[nodiscard]] key_file finish();

  /// The complaint to make if the other mark suits every number too. Without a comma there is none.
  [[nodiscard]] const std::optional<line_error>& doubt() const { return doubt_; }

 private:
  char mark_;
  std::vector<std::uint64_t> naturals_;
  std::vector<double> reals_;
  std::optional<line_error> too_long_;
  std::optional<line_error> doubt_;
};

}  // namespace slabkit::experiments
