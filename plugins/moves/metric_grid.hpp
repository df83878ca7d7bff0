#pragma once

#include "factorloom/factors/distance.hpp"
#include "factorloom/graph/grid_view.hpp"
#include "factorloom/run.hpp"

namespace factorloom::moves {

/// A grid model whose costs are metric distances. All such distances are truncated linear.
struct MetricGrid {
  GridView view;
  std::vector<DistanceCost> costs;  ///< by group
  /// A power of two that brings the maximum energy of one site's factors just below 2^27.
  double scale = 1;

  /// Returns whether integers at `scale` represent a median cost with a relative error of at most 0.001.
  bool is_resolved_by_integers(const Run& run) const;
};

/// Returns the metric grid of a model, or nothing if it has another form.
std::optional<MetricGrid> find_metric_grid(const Model& model);

}  // namespace factorloom::moves
