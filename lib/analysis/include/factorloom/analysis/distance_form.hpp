// Model files usually store a stereo or Potts model as one table per edge. Converting such a model to one
// distance cost, on a stencil if its edges form a grid, gives it the specialized kernels.
#pragma once

#include <optional>

#include "factorloom/solver.hpp"

namespace factorloom {

/// Returns the verdict of a pairwise MAP solver on the converted model, with an engine that solves the
/// original one. Tables may be rounded to six digits; the lower bound is reduced by the sum of their errors.
///
/// Returns nothing if the model is small, if conversion is not profitable, or unless all variables have the
/// same label count of at least 3 and every table is a constant plus a non-negative multiple of one distance.
std::optional<Verdict> plan_in_distance_form(const Solver& solver, const Run& run);

}  // namespace factorloom
