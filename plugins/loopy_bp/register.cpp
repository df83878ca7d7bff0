#include "factorloom/solvers/loopy_bp.hpp"

namespace factorloom {

void register_loopy_bp(Registry& registry) {
  registry.add(SolverEntry{.name = "loopy_bp",
                           .summary = "sum-product and max-product on any graph; approximate",
                           .precedence = 30,
                           .make = make_solver<LoopyBp, LoopyBpOptions>,
                           .traits = {.tasks = {Task::map, Task::marginals, Task::log_z, Task::min_marginals},
                                      .exactness = Exactness::none}});
}

}  // namespace factorloom
