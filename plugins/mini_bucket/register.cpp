#include "factorloom/error.hpp"
#include "factorloom/solvers/mini_bucket.hpp"

namespace factorloom {

void register_mini_bucket(Registry& registry) {
  registry.add(
      SolverEntry{.name = "mini_bucket",
                  .summary = "marginals and guaranteed bounds on log Z at any treewidth; improves with time",
                  .precedence = 33,
                  .improves_labelings = true,
                  .make = make_solver<MiniBucket, MiniBucketOptions>,
                  .traits = {.tasks = {Task::marginals, Task::log_z},
                             .exactness = Exactness::none,
                             .bounds_log_z_below = true,
                             .bounds_log_z_above = true,
                             .is_anytime = true,
                             .get_options = [](const Effort& effort) {
                               return fmt::format("seconds={}", std::clamp(effort.work / 1e9, 0.0, 1e9));
                             }}});
}

}  // namespace factorloom
