#pragma once

#include "factorloom/toolkit/factor_graph.hpp"

namespace factorloom {

/// A factor graph without cycles, with a root for each of its trees.
struct Forest {
  /// Throws `Refusal`, naming a factor, if there is a cycle.
  explicit Forest(const Model& model);

  std::shared_ptr<const FactorTopology> topology;
  std::vector<Variable> roots;
  /// For each factor, the edge to its parent variable. Parents come first, and siblings are adjacent.
  std::vector<FactorGraph::Edge> order;
};

/// Throws `Refusal` if union-find detects a cycle, which it does for most cyclic models without a factor
/// graph.
void reject_cycles(const Model& model);

}  // namespace factorloom
