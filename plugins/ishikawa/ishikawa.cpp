#include "factorloom/solvers/ishikawa.hpp"

#include "factorloom/error.hpp"
#include "factorloom/toolkit/fixed_work.hpp"
#include "layers.hpp"

namespace factorloom {
namespace ishikawa {
namespace {

// Each label also has a unary and a supply.
double estimate_sparse_bytes(const Model& model, double edges) {
  const auto nodes = static_cast<double>(model.total_label_count());
  return SparseNetwork::estimate_memory_bytes(nodes, edges) + 16 * nodes;
}

Result solve(const Run& run, const std::optional<LinearGrid>& grid, Index edges) {
  Cut cut = grid ? solve_grid(run, *grid) : solve_sparse(run, edges, FlowStart::cold);
  if (!is_numerically_reliable(run, cut.result, cut.rounding_scale)) {
    if (estimate_sparse_bytes(run.model(), static_cast<double>(edges)) <= run.control().memory_budget() ||
        !grid) {
      cut = solve_sparse(run, edges, FlowStart::careful);
    } else {
      cut.result.status = Status::approximate;
    }
  }
  apply_rounding_error(run, cut.rounding_error, cut.result);
  return std::move(cut.result);
}

}  // namespace
}  // namespace ishikawa

Verdict Ishikawa::plan(const Run& run) const {
  if (run.query().task != Task::map) return Verdict::unsupported("it only finds MAP labelings");
  const Model& model = run.model();
  const auto grid = ishikawa::find_linear_grid(model);
  Verdict verdict{.fit = Fit::exact,
                  .reason = "costs that are convex on ordered labels are solved by one minimum cut",
                  .reusable = true};
  // The length of augmenting paths grows with the number of layers.
  const double height = static_cast<double>(model.total_label_count()) / std::max(1, model.variable_count());
  Index edges = 0;
  if (grid) {
    edges = grid->node_count() * std::ssize(grid->distances);
    verdict.memory = GridNetwork<double>::estimate_memory_bytes(grid->node_count(), grid->distances) +
                     8 * static_cast<double>(model.total_label_count());
    verdict.work = 12 * height * static_cast<double>(edges);
  } else {
    edges = model.total_label_count();
    const double max_cross_edges =
        (run.control().memory_budget() - ishikawa::estimate_sparse_bytes(model, static_cast<double>(edges))) /
        SparseNetwork::estimate_memory_bytes(0, 1);
    const LayeredGraphSize size = ModelAnalysis(model).measure_layered_graph(max_cross_edges);
    edges += size.cross_edge_count;
    if (size.is_complete && edges > SparseNetwork::max_size)
      return Verdict::unsupported(fmt::format("its graph has {} edges; expected fewer than 2^31", edges));
    apply_rounding_error(run, size.rounding_error, verdict);
    verdict.memory = ishikawa::estimate_sparse_bytes(model, static_cast<double>(edges));
    verdict.work = (100 + 12 * height) * static_cast<double>(edges);
  }
  const double setup_work = (grid ? 8 : 30) * static_cast<double>(edges);
  verdict.engine = keeping_time({.least = setup_work, .last = setup_work}, [grid, edges](const Run& started) {
    return ishikawa::solve(started, grid, edges);
  });
  return verdict;
}

}  // namespace factorloom
