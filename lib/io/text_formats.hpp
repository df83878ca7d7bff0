// The parsers and writers behind `parse_model` and `format_model`; docs/formats.md defines their formats.
// `file` is used in error messages. A writer throws if its format cannot represent the model's energies.
#pragma once

#include "factorloom/model.hpp"

namespace factorloom {

Model parse_bif(std::string_view text, std::string_view file);
Model parse_xmlbif(std::string_view text, std::string_view file);
Model parse_hugin(std::string_view text, std::string_view file);
Model parse_libdai(std::string_view text, std::string_view file);
Model parse_wcsp(std::string_view text, std::string_view file);
/// Returns the exclusive upper bound on the total cost of a solution; see `below_upper_bound`.
double parse_wcsp_upper_bound(std::string_view text, std::string_view file);

std::string format_bif(const Model& model);
std::string format_xmlbif(const Model& model);
std::string format_hugin(const Model& model);
std::string format_libdai(const Model& model);
std::string format_wcsp(const Model& model);
std::string format_dot(const Model& model);

}  // namespace factorloom
