#pragma once

#include "energy_change.hpp"
#include "factorloom/analysis/distance_graph.hpp"
#include "factorloom/flow/max_flow.hpp"
#include "factorloom/toolkit/unary_rows.hpp"

namespace factorloom::moves {

/// Expansion moves on any graph with one metric distance. All of them use the same network.
class GraphExpansion {
 public:
  /// `unaries` and `labels` must outlive this object. The flow of each label is cached if all fit in
  /// `available_bytes`.
  GraphExpansion(const Model& model, const CommonDistance& common, const UnaryRows& unaries,
                 double available_bytes, std::vector<Label>& labels);

  /// Excludes the unaries and the cached flows.
  static double estimate_memory_bytes(const Model& model);

  /// Applies the best expansion of `label` if it is an improvement. `energy` is as in
  /// `SparseMoves::try_move`.
  EnergyChange expand_label(Label label, double energy, const std::function<bool()>& interrupted);

 private:
  using Node = DistanceGraph::Node;

  double get_cost(Label a, Label b) const { return costs_[std::abs(a - b)]; }
  double get_unary(Node v, Label label) const { return unaries_(graph_.variables[v], label); }
  void build_network(Label label, const float* residuals);
  EnergyChange evaluate_move(Label label) const;

  const DistanceGraph graph_;
  const UnaryRows& unaries_;
  std::vector<Label>& labels_;
  std::vector<double> costs_;  // by the difference of the labels
  double max_cost_;
  std::vector<Label> node_labels_;
  std::vector<double> current_unaries_;   // by node
  std::vector<Buffer<float>> residuals_;  // by label, if cached: the forward residuals of its last move
  SparseNetwork network_;
  MaxFlow<SparseNetwork> flow_;
};

}  // namespace factorloom::moves
