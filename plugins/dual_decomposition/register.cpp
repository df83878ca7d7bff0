#include "factorloom/solvers/dual_decomposition.hpp"

namespace factorloom {

void register_dual_decomposition(Registry& registry) {
  registry.add(
      SolverEntry{.name = "dual_decomposition",
                  .summary = "MAP with a lower bound for any mix of factors, hard constraints included",
                  .precedence = 36,
                  .make = make_solver<DualDecomposition, DualDecompositionOptions>,
                  .traits = {.tasks = {Task::map},
                             .exactness = Exactness::none,
                             .bounds_energy = true,
                             .propagates_constraints = true,
                             .get_options = [](const Effort& effort) {
                               return effort.goal == Effort::Goal::first_result ? "iterations=50" : "";
                             }}});
}

}  // namespace factorloom
