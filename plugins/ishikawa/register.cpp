#include "factorloom/registry.hpp"
#include "factorloom/solvers/ishikawa.hpp"

namespace factorloom {

void register_ishikawa(Registry& registry) {
  registry.add(
      SolverEntry{.name = "ishikawa",
                  .summary = "exact MAP for convex pairwise costs on ordered labels, by a minimum cut",
                  .precedence = 50,
                  .make = make_solver<Ishikawa>,
                  .traits = {.tasks = {Task::map}}});
}

}  // namespace factorloom
