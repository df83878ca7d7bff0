#pragma once

#include <vector>

#include "factorloom/analysis/common_distance.hpp"
#include "factorloom/graph/pairwise_graph.hpp"

namespace factorloom {

/// The factors of a model with a `CommonDistance`, as a weighted graph without parallel edges. The nodes are
/// the variables in breadth-first order, so that neighbors are close in memory for any numbering of the
/// variables.
struct DistanceGraph {
  using Node = std::int32_t;
  using Edge = std::int32_t;

  /// Throws `Refusal` if the model has 2^30 factors or more.
  DistanceGraph(const Model& model, const CommonDistance& common);
  /// Returns the peak memory, which is reached during construction.
  static double estimate_memory_bytes(const Model& model);

  Node node_count() const { return static_cast<Node>(variables.size()); }
  Edge edge_count() const { return higher.arc_count(); }
  /// Calls `visit(neighbor, weight)` for each edge of a node.
  template <class Visit>
  void for_each_neighbor(Node v, const Visit& visit) const {
    for (const auto [head, edge] : lower[v]) visit(head, weights[edge]);
    for (Edge edge = higher.offset(v); edge < higher.offset(v + 1); ++edge)
      visit(higher.arcs()[edge], weights[edge]);
  }

  std::vector<Variable> variables;  ///< by node
  std::vector<Node> nodes;          ///< by variable
  /// The first nodes of partitions that no edge connects, so that threads can process them independently. The
  /// last entry is the start of the vertex separator, which holds the remaining nodes.
  std::vector<Node> partition_starts;

  CsrGraph<Node> higher;        ///< the neighbors with a higher index; the arc index is the edge index
  CsrGraph<IndexedArc> lower;   ///< the neighbors with a lower index
  LargeVector<double> weights;  ///< by edge
};

}  // namespace factorloom
