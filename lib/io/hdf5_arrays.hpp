#pragma once

#include "factorloom/io/opengm.hpp"

namespace factorloom {

/// Returns the arrays of the group "gm", or else of the only group, down to one level of subgroups. Links to
/// other files are not followed.
Hdf5Arrays parse_hdf5(std::string_view bytes);
/// Arrays named "values" are stored as doubles, and all others as unsigned 64-bit integers.
std::string format_hdf5(const Hdf5Arrays& arrays);

}  // namespace factorloom
