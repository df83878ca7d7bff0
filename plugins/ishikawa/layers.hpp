// The layered flow networks. Node l of a variable is on the sink side if its label is at least l. Infinite
// arcs keep the nodes of a variable monotone.
#pragma once

#include "factorloom/analysis/model_analysis.hpp"
#include "factorloom/flow/exactness.hpp"

#include "factorloom/flow/max_flow.hpp"

namespace factorloom::ishikawa {

inline constexpr std::string_view solver_name = "ishikawa";

struct Cut {
  Result result;
  double rounding_scale = 0;  ///< as in `SparseNetwork`
  double rounding_error = 0;  ///< as in `apply_rounding_error`
};

/// Solves any submodular model on a `SparseNetwork`, with capacity reserved for `edge_count` edges.
Cut solve_sparse(const Run& run, Index edge_count, FlowStart start);

/// Linear costs on stencils make a grid with one more axis: node l of a site is at (l - 1) * sites + site.
struct LinearGrid {
  GridView view;
  std::vector<Index> distances;
  double max_site_cost = 0;  ///< the maximum energy of the factors of one site

  Index node_count() const { return view.block.size() * (view.block.label_count() - 1); }
};

/// Returns the layered grid of a model, or nothing if it has another form.
std::optional<LinearGrid> find_linear_grid(const Model& model);
Cut solve_grid(const Run& run, const LinearGrid& grid);

}  // namespace factorloom::ishikawa
