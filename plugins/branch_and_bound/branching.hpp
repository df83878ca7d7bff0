#pragma once

#include "relaxation.hpp"

namespace factorloom::search::bnb {

/// Selects the branching variable, using statistics on the dead ends so far.
class BranchingHeuristic {
 public:
  explicit BranchingHeuristic(int variables) : dead_ends_(variables) {}

  /// Records that a branch on `variable` has raised the bound by `gain`.
  void record_branch(int variable, double gain, bool dead_end);
  /// Returns an unfixed variable, or -1. `root_variables` maps the network's variables to those of the root,
  /// and `gap` is the cutoff minus the bound.
  int choose_variable(const CostFunctionNetwork& network, const DualAscent& ascent, const Dual& dual,
                      std::span<const int> root_variables, double gap) const;

 private:
  std::vector<double> dead_ends_;
  double all_dead_ends_ = 0;
  double mean_gain_ = 0;
  double branches_ = 0;
};

/// Returns the live labels of a variable, best first, and the number that the preferred branch keeps.
std::pair<std::vector<Label>, Index> split_labels(const CostFunctionNetwork& network,
                                                  const DualAscent& ascent, const Dual& dual, int v);

}  // namespace factorloom::search::bnb
