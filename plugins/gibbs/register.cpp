#include "factorloom/solvers/gibbs.hpp"

namespace factorloom {

void register_gibbs(Registry& registry) {
  registry.add(SolverEntry{
      .name = "gibbs",
      .summary = "Gibbs sampling and annealing; a baseline for marginals, samples and MAP",
      .precedence = 15,
      .make = make_solver<Gibbs, GibbsOptions>,
      .traits = {.tasks = {Task::map, Task::marginals, Task::samples}, .exactness = Exactness::none}});
}

}  // namespace factorloom
