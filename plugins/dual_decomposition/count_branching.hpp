#pragma once

#include "cardinality_relaxation.hpp"

namespace factorloom::dual {

/// Raises the bound above the Lagrangian dual by a short best-first branch and bound, until the relative gap
/// is at most `gap`. It branches on the variable on which the two sides of a bracket disagree most strongly.
void branch_on_count(CardinalityRelaxation& relaxation, const Subproblems& subproblems,
                     const CardinalityRelaxation::Bracket& root, double gap, SolverState& state);

}  // namespace factorloom::dual
