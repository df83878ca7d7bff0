#include "factorloom/solvers/icm.hpp"

namespace factorloom {

void register_icm(Registry& registry) {
  registry.add(
      SolverEntry{.name = "icm",
                  .summary = "iterated conditional modes; a baseline for MAP, and a final local search",
                  .precedence = 12,
                  .improves_labelings = true,
                  .make = make_solver<Icm, IcmOptions>,
                  .traits = {.tasks = {Task::map},
                             .exactness = Exactness::none,
                             .neighborhood = Neighborhood::single_variable}});
}

}  // namespace factorloom
