#pragma once

#include "factorloom/model.hpp"
#include "factorloom/query.hpp"

namespace factorloom {

/// Reads UAI evidence or, from a .tsv or .csv file or one with non-numeric tokens, a variable and a state on
/// each row, separated by a tab, a comma, a semicolon, = or spaces. Those rows may follow a header.
Evidence read_evidence(const std::string& path, const Model& model);

/// Parses "NAME=STATE", with names or indices. Either side may itself contain "=".
Observation parse_observation(std::string_view text, const Model& model);

}  // namespace factorloom
