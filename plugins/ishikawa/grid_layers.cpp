#include "factorloom/toolkit/unaries.hpp"
#include "layers.hpp"

namespace factorloom::ishikawa {

static_assert(GridView::max_step_count < GridNetwork<double>::max_steps, "the layers need one more step");

std::optional<LinearGrid> find_linear_grid(const Model& model) {
  const Label labels = model.common_label_count();
  const std::optional<GridView> steps = ModelAnalysis(model).get_grid();
  if (!steps || labels < 2) return {};
  LinearGrid grid{*steps, steps->distances};
  grid.distances.push_back(model.variable_count());
  for (const Group* group : grid.view.groups) {
    const auto* cost = group->potential->as<DistanceCost>();
    if (cost == nullptr || cost->norm != Norm::linear || cost->weight < 0 || group->min_weight < 0 ||
        !is_untruncated(*cost, labels)) {
      return {};
    }
    grid.max_site_cost += 2 * (*cost)(0, labels - 1) * group->max_weight *
                          static_cast<double>(group->scopes.stencil()->steps.size());
  }
  if (!(grid.max_site_cost > 0 && grid.max_site_cost < 1e200) ||
      model.total_label_count() > SparseNetwork::max_size - 1000)
    return {};
  return grid;
}

Cut solve_grid(const Run& run, const LinearGrid& grid) {
  const Index sites = grid.view.block.size();
  const Index layers = grid.view.block.label_count() - 1;
  const Array unaries = block_unaries(run.model(), grid.view.block, run.query().evidence);
  GridNetwork<double> network(sites * layers, grid.distances);
  std::vector<double> row(layers + 1);
  double max_unary = 0;
  for (Index site = 0; site < sites; ++site) {
    unaries.read(site * (layers + 1), row);
    const double minimum = std::ranges::min(row);
    if (minimum == infinity) return {{.status = Status::infeasible}};
    // A label whose unary exceeds the maximum cost of the site's factors is never optimal, so unaries are
    // clamped.
    for (double& energy : row) energy = std::min(energy - minimum, 2 * grid.max_site_cost);
    max_unary = std::max(max_unary, std::ranges::max(row));
    for (Index l = 0; l < layers; ++l) network.excess()[l * sites + site] = row[l + 1] - row[l];
  }
  std::fill_n(network.forward(network.step_count() - 1), (layers - 1) * sites, infinity);
  grid.view.for_each_row([&](const GridView::Row& edges) {
    const Group& group = *grid.view.groups[edges.group];
    const double cost = (*group.potential->as<DistanceCost>())(0, 1);
    row.resize(edges.length);
    for (Index i = 0; i < edges.length; ++i) row[i] = cost * group.weight(edges.first_factor + i);
    for (Index l = 0; l < layers; ++l) {
      std::ranges::copy(row, network.forward(edges.step) + l * sites + edges.first_edge);
      std::ranges::copy(row, network.backward(edges.step) + l * sites + edges.first_edge);
    }
  });
  MaxFlow<GridNetwork<double>> flow;
  const bool finished = flow.solve(network, FlowStart::cold, make_interrupt_callback(run, solver_name));
  std::vector<Label> labels(sites);
  for (Index l = 0; l < layers; ++l) {
    for (Index site = 0; site < sites; ++site) labels[site] += flow.sides()[l * sites + site] > 0 ? 1 : 0;
  }
  return {make_cut_result(run, finished, std::move(labels)), max_unary};
}

}  // namespace factorloom::ishikawa
