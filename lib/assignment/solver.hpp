#pragma once

#include "factorloom/assignment/solve.hpp"

namespace factorloom::assignment {

/// Solves as `solve_assignment` does, but without reducing large duals, so it is optimal only up to their
/// rounding.
Assignment solve_without_reduction(const AssignmentProblem& problem, const Interrupt& interrupt);

}  // namespace factorloom::assignment
