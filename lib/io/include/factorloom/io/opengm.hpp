#pragma once

#include "factorloom/model.hpp"

namespace factorloom {

/// Returns false if this build has no HDF5, in which case `parse_opengm` and `format_opengm` throw.
bool supports_hdf5();

/// Parses an additive OpenGM 2 model from the contents of its HDF5 file. Potts, distance and sparse
/// functions keep their structure. `file` is used in error messages.
Model parse_opengm(std::string_view bytes, std::string_view file);
/// Returns the contents of an HDF5 file with the model in the group "gm". Distances keep their structure, and
/// all other factors become tables.
std::string format_opengm(const Model& model);

/// Flat arrays of numbers, by their path below one group of an HDF5 file, such as "function-id-16000/values".
using Hdf5Arrays = std::map<std::string, std::vector<double>, std::less<>>;

/// These two convert between a model and the file's arrays, and do not need HDF5.
Model from_opengm_arrays(const Hdf5Arrays& arrays);
Hdf5Arrays to_opengm_arrays(const Model& model);

}  // namespace factorloom
