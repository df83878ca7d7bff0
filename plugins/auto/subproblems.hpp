#pragma once

#include "factorloom/solver.hpp"

namespace factorloom::portfolio {

/// Returns the solver for each of this many subproblems.
using MakeSubsolver = std::function<std::shared_ptr<const Solver>(Index subproblem_count)>;

/// Returns a plan that solves the largest connected components one by one and the others together. Returns
/// nothing if the model is connected, or if its factors, the task or the limits do not allow the split.
std::optional<Verdict> plan_by_components(const Run& run, const MakeSubsolver& make_subsolver);

}  // namespace factorloom::portfolio
