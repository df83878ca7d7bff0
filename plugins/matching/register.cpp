#include "factorloom/solvers/matching.hpp"

namespace factorloom {

void register_matching(Registry& registry) {
  registry.add(SolverEntry{
      .name = "matching",
      .summary = "unaries plus one all-different factor: assignment, M best, marginals",
      .precedence = 95,
      .make = make_solver<Matching, MatchingOptions>,
      .traits = {.tasks = {Task::map, Task::marginals, Task::log_z, Task::min_marginals, Task::m_best}}});
}

}  // namespace factorloom
