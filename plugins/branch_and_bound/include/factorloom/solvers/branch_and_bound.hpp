#pragma once

#include "factorloom/registry.hpp"

namespace factorloom {

struct BranchAndBoundOptions {
  /// The work limit, in estimated seconds on one core. The search stops earlier if the gap stalls, and does
  /// not stop if elimination is known to finish within the limit. Infinity continues until optimality is
  /// proven.
  double patience = infinity;
  /// Enables branching on the relaxation, and backtracking where the costs are sparse. The solver branches
  /// regardless where no tree decomposition is usable.
  bool tree_search = true;
  /// Enables mini-buckets, beam search and AND/OR search where the treewidth is moderate.
  bool decomposition = true;
  /// Enables large-neighborhood search, simulated annealing and tabu search.
  bool local_search = true;

  void read(OptionReader& reader);
};

/// Computes exact MAP for any model whose factors can be tabulated. It presolves the model, and closes the
/// gap of the linear relaxation by branch and bound and by search on a tree decomposition, while local
/// searches improve the incumbent. When stopped, it returns the best labeling and a lower bound.
class BranchAndBound final : public Solver {
 public:
  explicit BranchAndBound(const BranchAndBoundOptions& options = {});
  std::string name() const override { return "branch_and_bound"; }

 private:
  Verdict plan(const Run& run) const override;
  BranchAndBoundOptions options_;
};

void register_branch_and_bound(Registry& registry);

}  // namespace factorloom
