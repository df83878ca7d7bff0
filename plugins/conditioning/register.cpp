#include "factorloom/solvers/conditioning.hpp"

namespace factorloom {

void register_conditioning(Registry& registry) {
  registry.add(
      SolverEntry{.name = "conditioning",
                  .summary = "exact marginals and log Z in less memory than junction_tree, for more time",
                  .precedence = 52,
                  .make = make_solver<Conditioning, ConditioningOptions>,
                  .traits = {.tasks = {Task::marginals, Task::log_z},
                             .exactness = Exactness::exponential,
                             .saves_memory = true}});
}

}  // namespace factorloom
