#include "factorloom/solvers/moves.hpp"

namespace factorloom {

void register_moves(Registry& registry) {
  registry.add(SolverEntry{
      .name = "expansion",
      .summary = "approximate MAP for metric pairwise costs, by expansion moves",
      .precedence = 42,
      .improves_labelings = true,
      .make = make_solver<Expansion, MoveOptions>,
      .traits = {.tasks = {Task::map}, .exactness = Exactness::none, .neighborhood = Neighborhood::large}});
  registry.add(SolverEntry{
      .name = "swap",
      .summary = "approximate MAP for semi-metric pairwise costs, by swap moves",
      .precedence = 40,
      .improves_labelings = true,
      .make = make_solver<Swap, MoveOptions>,
      .traits = {.tasks = {Task::map}, .exactness = Exactness::none, .neighborhood = Neighborhood::large}});
}

}  // namespace factorloom
