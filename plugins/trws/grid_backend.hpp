#pragma once

#include <memory>

#include "backend.hpp"
#include "cell_grid.hpp"

namespace factorloom::trws {

/// Returns a backend that stores unaries and messages as 16-bit fixed-point numbers or as floats. Its passes
/// work in float unless they compute an exact bound.
std::unique_ptr<Backend> make_grid_backend(const CellGrid& grid, bool fixed_point);
double estimate_grid_bytes(const CellGrid& grid, bool fixed_point);

}  // namespace factorloom::trws
