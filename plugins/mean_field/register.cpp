#include "factorloom/solvers/mean_field.hpp"

namespace factorloom {

void register_mean_field(Registry& registry) {
  registry.add(
      SolverEntry{.name = "mean_field",
                  .summary = "factorized marginals of minimum free energy; filters dense Gaussian factors",
                  .precedence = 25,
                  .make = make_solver<MeanField, MeanFieldOptions>,
                  .traits = {.tasks = {Task::map, Task::marginals, Task::log_z},
                             .exactness = Exactness::none,
                             .bounds_log_z_below = true,
                             .filters_dense_pairs = true,
                             .get_options = [](const Effort& effort) {
                               return effort.goal == Effort::Goal::log_z_bounds ? "precision=float64" : "";
                             }}});
}

}  // namespace factorloom
