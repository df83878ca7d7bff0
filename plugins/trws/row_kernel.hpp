// The SIMD kernels for any graph with a distance cost. A row is one value per label, padded to entire
// vectors.
#pragma once

#include <span>
#include <vector>

#include "factorloom/analysis/distance_graph.hpp"

namespace factorloom::trws {

/// The pairwise energy, before the weight of each edge.
struct RowCost {
  /// A label may take the value of one that is `shift` away, at this cost.
  struct Step {
    Index shift = 0;
    double cost = 0;
  };

  RowCost(const DistanceCost& cost, Label label_count);

  DistanceCost unit;
  Label labels;
  Index row_size;
  /// Applied in order, these give the distance transform up to the truncation.
  std::vector<Step> steps;
};

/// Consecutive nodes of a graph.
template <class T>
struct Rows {
  const DistanceGraph* graph = nullptr;
  DistanceGraph::Node begin = 0;
  DistanceGraph::Node end = 0;
  bool forward = true;
  const T* unaries = nullptr;  ///< by node: finite, and padded with infinity
  T* messages = nullptr;       ///< by edge: its last message, which is finite
  Label* decoded = nullptr;    ///< by node, or null
};

/// Updates the messages of the nodes, and returns their contribution to the bound.
double sweep_rows(const RowCost& cost, const Rows<float>& rows);
double sweep_rows(const RowCost& cost, const Rows<double>& rows);

}  // namespace factorloom::trws
