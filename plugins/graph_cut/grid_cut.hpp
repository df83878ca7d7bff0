#pragma once

#include "factorloom/flow/max_flow.hpp"
#include "factorloom/graph/grid_view.hpp"
#include "factorloom/run.hpp"
#include "quadratic.hpp"

namespace factorloom::cuts {

/// A binary grid model in which each group has one finite submodular table and non-negative weights.
struct GridTerms {
  GridView view;
  std::vector<PairTerms> terms;  ///< by group
  double max_influence = 0;      ///< the maximum energy difference that the factors of one site can cause
};

/// Returns the terms of a model, or nothing if it has another form.
std::optional<GridTerms> find_grid_terms(const Model& model);

/// The minimum cut problem of `GridTerms` on a `GridNetwork`.
template <class Amount>
class GridCut {
 public:
  enum class LoadStatus : std::uint8_t { loaded, infeasible, inexact };

  explicit GridCut(const GridTerms& grid);

  /// Loads the unaries, and keeps the flow of an earlier solve. Returns `inexact` if `Amount` cannot
  /// represent every cost; the object is then unusable.
  LoadStatus load(const Array& unaries);
  /// Runs `MaxFlow::solve`, and writes the sides to `labels`.
  bool solve(FlowStart start, const std::function<bool()>& interrupted, std::vector<Label>& labels);

 private:
  LoadStatus load_unaries(const Array& unaries);
  bool load_row(const GridView::Row& row, std::span<const double> weights);

  const GridTerms& grid_;
  double scale_;
  bool has_flow_ = false;
  GridNetwork<Amount> network_;
  MaxFlow<GridNetwork<Amount>> flow_;
};

}  // namespace factorloom::cuts
