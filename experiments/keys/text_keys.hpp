// Keys from text: one number a line, or a column of a table.
#pragma once

#include <string>
#include <string_view>

#include <slabkit/experiments/keys/key_file.hpp>

namespace slabkit::experiments {

/// In the text's order, with repeats. Throws `std::runtime_error`, naming the line and the cause.
key_file read_text_keys(std::string_view text, const std::string& column);

}  // namespace slabkit::experiments
