#pragma once

#include <optional>

#include "cardinality_relaxation.hpp"

namespace factorloom::dual {

/// A binary pairwise energy on nodes that represent one or more variables. It is zero if no node is selected.
struct SizedGraph {
  struct Arc {
    int head;
    double weight;  ///< The cost if exactly one end is selected.
  };

  int node_count() const { return static_cast<int>(sizes.size()); }
  /// Completes a node, whose arcs are those appended since the previous one.
  void add_node(Index size, double cost) {
    sizes.push_back(size);
    costs.push_back(cost);
    adjacency.finish_node();
  }

  std::vector<Index> sizes;
  std::vector<double> costs;       ///< of selecting each node
  CsrGraph<Arc, Index> adjacency;  ///< with an arc in each direction
};

/// The variables that only the upper side of a bracket counts. A selected variable takes the counted label
/// and incurs the bracket's multiplier. All other variables have the labels of the lower side.
struct DisagreementGraph {
  /// Returns nothing unless the bracket has two sides, and the energy on these variables is finite and
  /// pairwise.
  static std::optional<DisagreementGraph> build(const Subproblems& subproblems,
                                                const CardinalityRelaxation& relaxation,
                                                const CardinalityRelaxation::Bracket& bracket);

  std::vector<Variable> variables;  ///< by node
  SizedGraph graph;
  Index target_count = 0;  ///< The best number of nodes to select; neither 0 nor all.
};

}  // namespace factorloom::dual
