#pragma once

#include <array>
#include <functional>

#include "factorloom/assignment/solve.hpp"

namespace factorloom {

/// A problem with its optimum, from which rankings and messages are computed.
///
/// Those computations subtract the duals from the costs, and very large duals would cancel the digits of
/// small costs. Such duals are therefore subtracted once with compensated summation, and the reduced problem
/// replaces the original. Every assignment costs `offset()` less in it than in the original.
class SolvedProblem {
 public:
  /// The rounding error is about 1e-10, or that fraction of the optimum and of the cost of its pairs.
  enum class Precision : std::uint8_t { absolute, relative };
  /// Returns the two terms of a cost that is a rounded sum. A row's choices are its entries, then unmatched.
  using Terms = std::function<std::array<double, 2>(int row, int choice)>;

  /// The arrays of `original` must outlive this object. Throws as `solve_assignment` does.
  explicit SolvedProblem(const AssignmentProblem& original, const Interrupt& interrupt = {},
                         Precision precision = Precision::absolute, const Terms& terms = {});
  SolvedProblem(const SolvedProblem&) = delete;
  SolvedProblem& operator=(const SolvedProblem&) = delete;

  /// Returns the original or the reduced problem. Their costs have the same layout.
  const AssignmentProblem& problem() const { return problem_; }
  const Assignment& optimum() const& { return optimum_; }
  double offset() const { return offset_; }

  /// Returns the term that converts the message of `problem()` for a row's choice of a column, or of none
  /// (-1), to the original's message plus `cost`.
  double message_offset(int row, int column, double cost) const;
  /// Converts the cost, bound and duals of an assignment of `problem()` to those of the original.
  Assignment to_original_costs(Assignment assignment) const;
  /// Moves the optimum out, in the original's costs.
  Assignment release_optimum() && { return to_original_costs(std::move(optimum_)); }

 private:
  bool is_reduced() const { return !row_duals_.empty() || !column_duals_.empty(); }
  void reduce(const Terms& terms);

  AssignmentProblem original_;
  AssignmentProblem problem_;
  Assignment optimum_;
  double offset_ = 0;
  std::vector<double> row_duals_;  // the subtracted duals
  std::vector<double> column_duals_;
  LargeVector<double> reduced_;  // the costs of the pairs, then of unmatched rows, then of unmatched columns
};

}  // namespace factorloom
