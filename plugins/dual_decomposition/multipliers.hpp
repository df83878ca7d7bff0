#pragma once

#include "factorloom/run.hpp"
#include "subproblems.hpp"

namespace factorloom::dual {

/// A point of the Lagrangian dual: costs that have been moved from the variables to the factors and counts.
/// Any finite values give a lower bound. Forbidden labels are infinite wherever they appear.
class Multipliers {
 public:
  /// Initializes all multipliers of allowed labels to zero.
  explicit Multipliers(const Subproblems& subproblems);
  Multipliers(const Multipliers&) = delete;
  Multipliers& operator=(const Multipliers&) = delete;

  double* row(Edge e) const { return rows_[e]; }
  Rows rows(Factor f) const {
    return {&rows_[subproblems_.graph.first_edge(f)], subproblems_.graph.scope(f).size()};
  }
  /// Returns the offset of an edge's row in `values`, for arrays of the same layout.
  Index offset(Edge e) const { return rows_[e] - values.data(); }
  std::span<double> get_count_multipliers(const Count& count) {
    return std::span(values).subspan(count.first, count.size);
  }

  /// Writes a variable's unaries minus its multipliers.
  void compute_belief(Variable v, std::span<double> out) const;
  /// Returns the sum of the minima of all subproblems less its possible rounding error, or -infinity if
  /// interrupted.
  double compute_bound(const Run& run) const;
  /// Returns the number of factors or variables in one parallel task.
  Index grain() const { return grain_; }

  /// One for each member, then a row for each edge of the factors that are not counted.
  LargeVector<double> values;

 private:
  double compute_min_belief(Variable v, std::vector<double>& scratch) const;

  const Subproblems& subproblems_;
  LargeVector<double*> rows_;
  Index grain_ = 1;
};

}  // namespace factorloom::dual
