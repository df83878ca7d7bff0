#pragma once

#include "factorloom/run.hpp"
#include "subproblems.hpp"

namespace factorloom::dual {

/// Improves an allowed labeling, and keeps it allowed. A move changes one variable, swaps the columns of two,
/// or assigns a high-arity factor its oracle's solution given the rest. Unlike
/// `search::ConditionalEvaluator`, it maintains the totals of the counts, so that a move does not read their
/// scopes.
class LocalSearch {
 public:
  LocalSearch(const Subproblems& subproblems, std::vector<Label>& labels);

  /// Applies moves until none improves the energy, or up to a work limit.
  void improve(const Run& run);
  /// Repairs a labeling that violates only counts. For each count, it changes the cheapest member while the
  /// count is forbidden or the change lowers the energy. This grows or shrinks regions at their boundaries.
  void repair_counts(const Run& run);

 private:
  double compute_factor_energy(Factor f);
  /// Returns the change in the counts' costs if the variable takes this label.
  double compute_count_change(Variable v, Label l) const;
  /// Returns whether that change moves a count out of its range, or further out.
  bool violates_count(Variable v, Label l) const;
  void assign(Variable v, Label l);
  /// Applies the changes if they lower the energy, and returns whether it did.
  bool try_changes(std::span<Observation> changes);

  void repair_one_count(Index c, const Run& run);
  bool move_variable(Variable v);
  bool swap_columns(Variable v, Label l);
  bool move_factor(Factor f);

  const Subproblems& subproblems_;
  std::vector<Label>& labels_;
  std::vector<Index> totals_;  // by count
  std::vector<double> costs_;
  std::vector<Label> scope_labels_;
  std::vector<Factor> touched_factors_;
  std::vector<int> touched_counts_;
  std::vector<Index> latest_;  // by variable: which of its queued changes is up to date
  Index work_ = 0;
};

}  // namespace factorloom::dual
