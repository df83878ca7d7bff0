#pragma once

#include <string>

#include "factorloom/model.hpp"
#include "factorloom/query.hpp"
#include "factorloom/result.hpp"

namespace factorloom {

/// The limits on the sizes that a file may declare.
inline constexpr Index max_labels_in_file = 100'000'000;   ///< The sum over all variables.
inline constexpr Index max_entries_in_file = 250'000'000;  ///< The sum over all tables.
inline constexpr Index max_implied_in_file = 50'000'000;   ///< Values that the file does not list.

/// Reads a model, gzipped or not, in the format that the file's extension names. Errors give the file and
/// line.
Model read_model(const std::string& path);
/// Writes a model atomically. Throws if the format cannot represent the model's energies.
void write_model(const std::string& path, const Model& model);

/// These two work on a file's contents in memory. The extension of `name` selects the format.
Model parse_model(std::string_view bytes, const std::string& name);
std::string format_model(const Model& model, const std::string& name);

/// Returns whether the format for the extension of `name` stores the names of variables and labels.
bool format_keeps_names(const std::string& name);

/// A model with the exclusive upper bound on the energy of a solution, which only .wcsp files have.
struct ModelFile {
  Model model;
  double upper_bound = infinity;
};
ModelFile read_model_file(const std::string& path);
/// Removes the labelings whose energy is at least `upper_bound`. If none remains, the status is `infeasible`
/// where that is proven, and otherwise `unknown`. The bound does not apply to sum-product tasks.
Result below_upper_bound(Result result, Task task, double upper_bound);

}  // namespace factorloom
