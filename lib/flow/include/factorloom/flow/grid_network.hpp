#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "factorloom/flow/flow_stage.hpp"
#include "factorloom/runtime/buffer.hpp"

namespace factorloom {

/// A flow network whose edges are implicit: step s joins node v to node v + distance[s]. A grid of any rank
/// is laid out in C order, and an edge that would leave it has no capacity. `Amount` is int32_t or double.
///
/// All capacities and excesses are finite. For integers, the absolute excess of a node and the capacities of
/// its edges must sum to less than 2^30.
template <class Amount>
class GridNetwork {
 public:
  using Capacity = Amount;
  using Node = std::int32_t;
  /// The outgoing arcs of a node are 2s along step s and 2s + 1 against it.
  using Arc = std::uint8_t;

  static constexpr Index max_steps = 127;
  /// Rows are padded with zeros to a multiple of this many values, so that vectors may run past the last
  /// node.
  static constexpr Index padding = 64;
  /// The time of a sweep per node, in units of search visits.
  static constexpr double sweep_cost = sizeof(Amount) / 400.0;
  static constexpr FlowStage stages[] = {{0, 0, 16 * sweep_cost},   {16, 4, 16 * sweep_cost},
                                         {16, 4, 32 * sweep_cost},  {32, 5, 64 * sweep_cost},
                                         {64, 5, 128 * sweep_cost}, {128, 6}};

  /// Sets all capacities and excesses to zero. `distances` must be positive.
  GridNetwork(Index node_count, std::span<const Index> distances);

  /// Includes the memory of a `MaxFlow` on the network.
  static double estimate_memory_bytes(Index node_count, std::span<const Index> distances);

  Index node_count() const { return node_count_; }
  /// The maximum offset by which the head of an arc lies outside [0, node_count).
  Index margin() const { return margin_; }
  Index step_count() const { return std::ssize(steps_); }
  Index distance(Index step) const { return steps_[step].distance; }

  /// By node: the source supply minus the sink demand and the net outflow.
  Amount* excess() { return excess_; }
  /// By node v: the residual capacity from v to v + distance.
  Amount* forward(Index step) { return steps_[step].forward; }
  /// By node v: the residual capacity from v + distance to v.
  Amount* backward(Index step) { return steps_[step].backward; }

  /// Calls `visit(arc, head, out, in)` for the arcs of a node. `out` and `in` tell whether the arc and its
  /// reverse have residual capacity.
  template <class Visit>
  void for_each_arc(Node v, Visit&& visit) const {
    Arc arc = 0;
    for (const Step& step : steps_) {
      const Node before = v - step.distance;
      visit(arc++, v + step.distance, step.forward[v] > 0, step.backward[v] > 0);
      visit(arc++, before, step.backward[before] > 0, step.forward[before] > 0);
    }
  }
  Node head(Node v, Arc arc) const {
    return arc & 1 ? v - steps_[arc / 2].distance : v + steps_[arc / 2].distance;
  }
  Index max_degree() const { return 2 * step_count(); }
  /// Pushes up to `flow` along an arc, sets `flow` to the amount pushed, and returns whether the arc has
  /// residual capacity.
  bool push(Node v, Arc arc, Amount& flow) {
    const Step& step = steps_[arc / 2];
    const Node edge = arc & 1 ? v - step.distance : v;
    Amount& capacity = (arc & 1 ? step.backward : step.forward)[edge];
    flow = std::min(flow, capacity);
    (arc & 1 ? step.forward : step.backward)[edge] += flow;
    return (capacity -= flow) > 0;
  }

  /// Runs `sweeps` sweeps of over-relaxation. Each pushes the fraction 1 - 2^-damping of the excess
  /// difference across every edge, limited by its capacity.
  void relax(Index sweeps, int damping);
  /// The number of sweeps between polls for interruption, a power of two. Batches improve cache locality.
  Index sweeps_per_batch() const { return storage_.size() * sizeof(Amount) < 128 << 20 ? 16 : 4; }
  /// Appends the nodes of negative excess that a residual arc reaches from a node of non-negative excess.
  void find_frontier(std::vector<Node>& frontier) const;
  /// These do nothing, because arcs are implicit.
  void index_arcs() {}
  void prefetch(Node /*near_node*/, Node /*far_node*/) const {}

  struct Step {
    Node distance = 0;
    Amount* forward = nullptr;
    Amount* backward = nullptr;
  };

 private:
  Index node_count_;
  Index margin_;
  Buffer<Amount> storage_;
  Amount* excess_;
  std::vector<Step> steps_;
};

}  // namespace factorloom
