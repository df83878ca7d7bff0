#include "factorloom/error.hpp"
#include "factorloom/solvers/tree_reweighted.hpp"

namespace factorloom {

void register_tree_reweighted(Registry& registry) {
  registry.add(SolverEntry{
      .name = "tree_reweighted",
      .summary = "a guaranteed upper bound on log Z from spanning forests, for models of any size",

      .precedence = 10,
      .make = make_solver<TreeReweighted, TreeReweightedOptions>,
      .traits = {.tasks = {Task::marginals, Task::log_z},
                 .exactness = Exactness::none,
                 .bounds_log_z_above = true,
                 .is_anytime = true,
                 .get_options = [](const Effort& effort) {
                   return fmt::format("seconds={}", std::clamp(effort.work / 1e9, 0.0, 1e9));
                 }}});
}

}  // namespace factorloom
