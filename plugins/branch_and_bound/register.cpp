#include "factorloom/error.hpp"
#include "factorloom/solvers/branch_and_bound.hpp"

namespace factorloom {

void register_branch_and_bound(Registry& registry) {
  registry.add(SolverEntry{.name = "branch_and_bound",
                           .summary = "exact anytime MAP for general models, by presolve, bounds and search",

                           .precedence = 10,
                           .make = make_solver<BranchAndBound, BranchAndBoundOptions>,
                           .traits = {.tasks = {Task::map},
                                      .exactness = Exactness::search,
                                      .bounds_energy = true,
                                      .is_anytime = true,
                                      .get_options = [](const Effort& effort) {
                                        return fmt::format("patience={}", effort.work / 1e9);
                                      }}});
}

}  // namespace factorloom
