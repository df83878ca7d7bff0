// The native model format, which docs/json-format.md defines.
#pragma once

#include <string>
#include <string_view>

#include "factorloom/model.hpp"

namespace factorloom {

/// Throws an `Error` that gives `file` and the line or the path of the invalid value.
Model parse_json_model(std::string_view text, std::string_view file);

/// Potentials that the format lacks are written as tables. Throws if those exceed `max_entries_in_file`.
std::string format_json_model(const Model& model);

}  // namespace factorloom
