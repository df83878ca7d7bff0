#include "factorloom/solvers/graph_cut.hpp"
#include "factorloom/solvers/qpbo.hpp"

namespace factorloom {

void register_graph_cut(Registry& registry) {
  registry.add(SolverEntry{.name = "graph_cut",
                           .summary = "exact MAP for submodular binary models, by a minimum cut",
                           .precedence = 80,
                           .make = make_solver<GraphCut>,
                           .traits = {.tasks = {Task::map}, .expands_factors = true}});
  registry.add(SolverEntry{
      .name = "qpbo",
      .summary = "MAP for any binary model: persistent labels and a bound by roof duality, then fusions",
      .precedence = 46,
      .improves_labelings = true,
      .make = make_solver<Qpbo, QpboOptions>,
      .traits = {.tasks = {Task::map},
                 .exactness = Exactness::none,
                 .bounds_energy = true,
                 .expands_factors = true,
                 .fuse = [](const Model& model, Labels first, Labels second, const Control& control) {
                   return fuse(model, first, second, control);
                 }}});
}

}  // namespace factorloom
