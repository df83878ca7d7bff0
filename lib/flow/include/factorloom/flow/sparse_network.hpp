#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "factorloom/flow/flow_stage.hpp"
#include "factorloom/graph/pairwise_graph.hpp"

namespace factorloom {

/// A flow network with explicit edges, which may be parallel. Capacities may be infinite.
class SparseNetwork {
 public:
  using Capacity = double;
  using Node = std::int32_t;
  /// Arc 2e + i leaves `ends[i]` of edge e.
  using Arc = std::uint32_t;

  struct Edge {
    Node ends[2];
    double capacity[2];  ///< the residual capacity from each end to the other
  };
  using Edges = LargeVector<Edge>;

  static constexpr Index max_size = std::numeric_limits<Node>::max() - 1;  ///< in nodes, and in edges
  /// A search visit takes as long as about eight sweeps of a node.
  static constexpr FlowStage stages[] = {{0, 0, 2}, {8, 2, 6}, {24, 3, 48}, {96, 4}};

  SparseNetwork() = default;
  /// The ends of each edge must differ. The excesses start at zero.
  SparseNetwork(Index node_count, Edges edges);

  /// Includes the memory of a `MaxFlow` on the network.
  static double estimate_memory_bytes(double node_count, double edge_count) {
    return 56 * node_count + 42 * edge_count;
  }

  Index node_count() const { return std::ssize(excess_); }
  Index margin() const { return 0; }
  const Edges& edges() const { return edges_; }
  /// Only their capacities may be changed.
  std::span<Edge> edges() { return edges_; }
  /// Clears the network and returns its edges, so that their memory can be reused.
  Edges release_edges();

  /// By node: the source supply minus the sink demand and the net outflow. It is finite.
  double* excess() { return excess_.data(); }

  /// Updates the excesses for new supplies (positive) and demands (negative), and keeps the flow. Infinite
  /// values are replaced by finite ones that force the same nodes. Returns false if every cut is infinite.
  bool set_supplies(std::vector<double> supplies);
  /// Returns the magnitude of the flows whose rounding errors sweeps and flow reuse can leave at a node.
  double rounding_scale() const;

  /// Builds the adjacency lists, which `for_each_arc` requires. Further calls do nothing.
  void index_arcs();
  /// This and the following methods have the semantics of those in `GridNetwork`.
  template <class Visit>
  void for_each_arc(Node v, Visit&& visit) const {
    for (const auto [head, arc] : adjacency_[v]) visit(arc, head, is_open_[arc], is_open_[arc ^ 1]);
  }
  Node head(Node /*v*/, Arc arc) const { return edges_[arc / 2].ends[~arc & 1]; }
  /// Prefetches the arcs of `near_node` and the offset of `far_node`.
  void prefetch(Node near_node, Node far_node) const {
    __builtin_prefetch(&adjacency_.offsets()[far_node]);
    __builtin_prefetch(adjacency_[near_node].data());
    __builtin_prefetch(adjacency_.arcs().data() + adjacency_.offset(near_node + 1));
  }
  Index max_degree() const { return max_degree_; }
  bool push(Node /*v*/, Arc arc, double& flow) {
    flow = std::min(flow, capacity(arc));
    is_open_[arc ^ 1] = (capacity(arc ^ 1) += flow) > 0;
    return is_open_[arc] = (capacity(arc) -= flow) > 0;
  }

  void relax(Index sweeps, int damping);
  Index sweeps_per_batch() const { return edges_.size() < 10000 ? 8 : 1; }
  /// Also records which arcs have residual capacity, so it must follow any change of capacities other than by
  /// `push`.
  void find_frontier(std::vector<Node>& frontier);

 private:
  struct Incidence {
    Node head;
    Arc arc;

    Incidence reverse(Node tail) const { return {tail, arc ^ 1}; }
  };

  double& capacity(Arc arc) { return edges_[arc / 2].capacity[arc & 1]; }
  double sum_finite_capacities(Node v, double supply);
  bool propagate_infinite_supplies(std::span<double> supplies, double sign);

  LargeVector<double> excess_;
  std::vector<double> supplies_;
  double max_replaced_supply_ = 0;
  Edges edges_;
  CsrGraph<Incidence, Arc> adjacency_;
  Buffer<bool> is_open_;  // by arc: whether it has residual capacity; compact for cache locality
  Index max_degree_ = 0;
};

}  // namespace factorloom
