#include "factorloom/solvers/tree_bp.hpp"

namespace factorloom {

void register_tree_bp(Registry& registry) {
  registry.add(SolverEntry{
      .name = "tree_bp",
      .summary = "min-sum and sum-product; exact on graphs without cycles",
      .precedence = 90,
      .make = make_solver<TreeBp>,
      .traits = {.tasks = {Task::map, Task::marginals, Task::log_z, Task::min_marginals, Task::samples}}});
}

}  // namespace factorloom
