#include "factorloom/solvers/multicut.hpp"

namespace factorloom {

void register_multicut(Registry& registry) {
  registry.add(SolverEntry{
      .name = "multicut",
      .summary = "MAP for correlation clustering, by merging and splitting regions, with a lower bound",
      .precedence = 48,
      .make = make_solver<Multicut, MulticutOptions>,
      .traits = {
          .tasks = {Task::map}, .exactness = Exactness::none, .bounds_energy = true, .is_specialist = true}});
}

}  // namespace factorloom
