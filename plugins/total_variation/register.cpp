#include "factorloom/registry.hpp"
#include "factorloom/solvers/total_variation.hpp"

namespace factorloom {

void register_total_variation(Registry& registry) {
  registry.add(
      SolverEntry{.name = "total_variation",
                  .summary = "exact MAP for grids with convex unaries and linear costs, by one cut per bit",
                  .precedence = 55,
                  .make = make_solver<TotalVariation>,
                  .traits = {.tasks = {Task::map}}});
}

}  // namespace factorloom
