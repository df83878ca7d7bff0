// The formats of the UAI inference competitions. `file` is used in error messages.
#pragma once

#include "factorloom/model.hpp"
#include "factorloom/query.hpp"
#include "factorloom/result.hpp"

namespace factorloom {

/// Tables are used as written, for BAYES as for MARKOV: nothing is normalized.
Model parse_uai(std::string_view text, std::string_view file);
/// Writes every factor as a table of probabilities. Names are not kept. Throws if a probability would leave
/// the range of a double, or the tables would be too large.
std::string format_uai(const Model& model);

/// These two use natural logarithms instead of probabilities, as in toulbar2's .LG files.
Model parse_log_uai(std::string_view text, std::string_view file);
std::string format_log_uai(const Model& model);

/// Parses either dialect: "n variable label ...", or the same after a sample count of 1.
Evidence parse_uai_evidence(std::string_view text, std::string_view file, const Model& model);

/// Returns a MAP, MAR, PR (base 10) or MMAP result for `task`. Samples and the M best are MAP lines.
std::string format_uai_result(const Result& result, Task task);
/// Parses the labels, marginals or log Z from a MAP, MPE, MAR or PR result, with or without a sample count.
Result parse_uai_result(std::string_view text, std::string_view file, const Model& model);

}  // namespace factorloom
