#pragma once

#include "disagreement_graph.hpp"

namespace factorloom::dual {

/// Returns whether the model without its count is binary, pairwise and submodular.
bool is_attractive_cut(const Subproblems& subproblems);

/// For a count on such a model, raises the bound above the Lagrangian dual by the minimum cost of a boundary
/// through the disagreement graph. It stops once the relative gap is at most `gap`.
void bound_disagreement(const Run& run, CardinalityRelaxation& relaxation,
                        const CardinalityRelaxation::Bracket& bracket, const DisagreementGraph& disagreement,
                        double gap, SolverState& state);

}  // namespace factorloom::dual
