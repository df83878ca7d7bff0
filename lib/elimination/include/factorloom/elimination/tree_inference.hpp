#pragma once

#include "factorloom/elimination/steps.hpp"

namespace factorloom {

/// Solves the run's query on a clique tree. Sum-product tasks use likelihoods, and restart in the log domain
/// after an underflow or overflow. Throws `Interrupted` if the run must stop.
Result solve_on_clique_tree(const Run& run, const ReducedModel& model, const CliqueTree& tree,
                            const EliminationSteps& steps);

}  // namespace factorloom
