#pragma once

#include <algorithm>

#include "factorloom/runtime/work_counter.hpp"
#include "factorloom/search/cost_function_network.hpp"

namespace factorloom::search {

/// Maintains a labeling of a network, and the energy of every single-variable move. A move costs time linear
/// in the labels of the variable's neighbors. A forbidden entry counts as twice the maximum finite cost, so
/// that a search can cross forbidden labelings. Costs must be non-negative.
class IncrementalEvaluator {
 public:
  /// The network must outlive this object.
  explicit IncrementalEvaluator(const CostFunctionNetwork& network) : network_(network) {}

  void reset(std::vector<Label> labels, WorkCounter& counter);
  void move(int v, Label to, WorkCounter& counter);

  const std::vector<Label>& labels() const { return labels_; }
  /// Returns the energy of each label of a variable given the other labels, up to a constant.
  std::span<const double> get_energies(int v) const {
    return {&energies_[network_.label_offsets[v]], static_cast<std::size_t>(network_.label_counts[v])};
  }

 private:
  double get_penalized_cost(int position) const { return std::min(network_.costs[position], penalty_); }

  const CostFunctionNetwork& network_;
  double penalty_ = 0;
  std::vector<Label> labels_;
  std::vector<int> entries_;  // by factor: its entry under the labels
  std::vector<double> energies_;
  std::vector<int> strides_;  // parallel to the network's scopes
};

}  // namespace factorloom::search
