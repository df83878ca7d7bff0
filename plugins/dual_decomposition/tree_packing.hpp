#pragma once

#include "disagreement_graph.hpp"

namespace factorloom::dual {

/// Computes a lower bound on the energy of selecting `target` nodes, from flows between all nodes as in the
/// multicommodity bounds for graph bisection.
///
/// After a maximum flow, the energy is a constant plus the residual capacity of the arcs from unselected to
/// selected nodes. Flow from an unselected root to the selected nodes must cross those arcs, and so must flow
/// from the unselected nodes to a selected root. A flow tree out of a root and one into it, packed into the
/// residual capacity, thus add to the bound on whichever side the root is.
class TreePacking {
 public:
  /// Selecting n nodes costs at least `peak - max(rise * (target - n), fall * (n - target))`.
  struct PiecewiseLinearBound {
    Index target = 0;
    double peak = 0;
    double rise = 0;
    double fall = 0;
  };

  /// Nodes have size one, no weight is negative, and 0 < target < nodes.
  TreePacking(const Run& run, const SizedGraph& graph, Index target);

  /// Packs the two trees of one more root, if they are cheap enough.
  void pack();
  /// Moves the peak, at some cost to its height.
  void move_target(Index shift);
  const PiecewiseLinearBound& bound() const { return bound_; }

 private:
  /// The shortest paths out of a root, or into it.
  struct Tree {
    struct Arc {
      int head;
      float length;
    };
    struct Visit {
      float distance;  // negative once the node is in the tree
      int parent;
      int arc;    // from the parent
      int below;  // the nodes whose flow takes that arc
    };
    LargeVector<Arc> arcs;  // by arc
    LargeVector<Visit> visits;
    std::vector<int> order;
    std::vector<std::vector<int>> buckets;
    Index opposite_count = 0;  // how many of its nodes must be on the other side from the root
    double cost = 0;           // in length, for each unit of the bound
    double limit = 0;          // the units that would fill an arc
  };

  void grow_tree(Tree& tree, bool inward) const;
  void measure_load(Tree& tree) const;
  void set_residual(int arc, double residual);

  LargeVector<int> first_ = {0};
  std::vector<int> reverse_;
  LargeVector<double> residuals_;
  double unit_ = 0;  // the mean capacity
  Tree trees_[2];
  int root_ = 0;
  double typical_cost_ = infinity;
  Random random_;
  PiecewiseLinearBound bound_;
};

}  // namespace factorloom::dual
