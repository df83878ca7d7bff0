#pragma once

#include "disagreement_graph.hpp"

namespace factorloom::dual {

/// Finds a good labeling whose count lies between those of the two sides of a bracket, where no multiplier
/// gives one.
///
/// Each side, and a bisection of their disagreement graph, is grown or shrunk greedily to an allowed count.
/// The multiplier search then repeats on a band around the boundary of the counted region, where the count
/// has smaller jumps.
void repair_count(const Run& run, CardinalityRelaxation& relaxation, const Subproblems& subproblems,
                  const CardinalityRelaxation::Bracket& bracket,
                  const std::optional<DisagreementGraph>& disagreement, SolverState& state);

}  // namespace factorloom::dual
