#pragma once

#include <span>
#include <vector>

#include "factorloom/graph/pairwise_graph.hpp"

namespace factorloom::multicut {

/// The deterministic time of visiting one arc, for a `WorkCounter`.
inline constexpr double arc_visit_ns = 8;

/// The region index of each node.
using Partition = std::vector<int>;

/// An undirected graph whose edges cost their weight, of either sign, when they are cut.
class SignedGraph {
 public:
  struct Edge {
    int first = 0;
    int second = 0;
    double weight = 0;
  };
  using Arc = WeightedArc;

  /// The weights of parallel edges are summed.
  SignedGraph(int nodes, std::span<const Edge> edges);

  int size() const { return static_cast<int>(graph_.node_count()); }
  Index arc_count() const { return graph_.arc_count(); }
  std::span<const Arc> arcs(int node) const { return graph_[node]; }
  /// Returns each edge once.
  std::vector<Edge> edges() const;

  double compute_cut_cost(const Partition& regions) const;
  /// Returns the graph with one node for each of `count` groups.
  SignedGraph contract(const Partition& groups, int count) const;
  /// Returns the connected components of the regions, indexed in the order of their first nodes.
  Partition find_connected_regions(const Partition& regions) const;

 private:
  WeightedGraph graph_;
};

}  // namespace factorloom::multicut
