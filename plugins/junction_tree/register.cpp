#include "factorloom/solvers/junction_tree.hpp"

namespace factorloom {

void register_junction_tree(Registry& registry) {
  registry.add(
      SolverEntry{.name = "junction_tree",
                  .summary = "variable elimination; exact for every query where the treewidth is low",
                  .precedence = 60,
                  .make = make_solver<JunctionTree, JunctionTreeOptions>,
                  .traits = {.exactness = Exactness::exponential, .get_options = [](const Effort& effort) {
                               return effort.goal == Effort::Goal::first_result ? "search_share=0" : "";
                             }}});
}

}  // namespace factorloom
