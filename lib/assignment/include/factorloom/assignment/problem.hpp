#pragma once

#include <span>
#include <vector>

#include "factorloom/runtime/buffer.hpp"

namespace factorloom {

/// The cost of leaving a row or a column unmatched. `infinity` requires it to be matched.
struct UnmatchedCosts {
  double all = infinity;
  std::span<const double> each;  ///< if not empty, one cost per row or column, which overrides `all`

  double operator[](Index i) const { return each.empty() ? all : each[i]; }
};

/// The problem of pairing rows with columns, each at most once, at minimum total cost. A cost of `infinity`
/// forbids a pair. This is a view, so the arrays must outlive it.
///
/// An entry is a pair, identified by its index in `costs`.
struct AssignmentProblem {
  /// Views a matrix in C order. The smaller side must be matched, and unmatched members of the larger cost 0.
  static AssignmentProblem dense(int rows, int columns, std::span<const double> costs);
  /// Views compressed sparse rows: row i has the entries from starts[i] to starts[i + 1], in any order, and
  /// all other pairs are forbidden. The unmatched costs are those of `dense`.
  static AssignmentProblem sparse(int columns, std::span<const Index> starts, std::span<const int> targets,
                                  std::span<const double> costs);

  int rows = 0;
  int columns = 0;
  std::span<const double> costs;
  Index stride = 0;               ///< dense: the offset between consecutive rows
  std::span<const Index> starts;  ///< sparse
  std::span<const int> targets;   ///< sparse: the column of each entry
  UnmatchedCosts unmatched_row;
  UnmatchedCosts unmatched_column;

  bool is_dense() const { return starts.empty(); }
  Index first_entry(int row) const { return is_dense() ? row * stride : starts[row]; }
  Index entry_count(int row) const { return is_dense() ? columns : starts[row + 1] - starts[row]; }
  std::span<const double> row_costs(int row) const {
    return costs.subspan(first_entry(row), entry_count(row));
  }
  /// Returns whether the sides have equal size and one of them must be matched completely.
  bool is_perfect() const;
  /// Returns the cheapest entry that joins a row to a column, or -1.
  Index find_entry(int row, int column) const;
  /// Returns the cost of a column per row, where -1 leaves the row unmatched. No column may occur twice.
  double total_cost(std::span<const int> column_of_row) const;

  /// Calls `visit(entry, column)` for each entry of a row, forbidden ones included.
  template <class Visit>
  void for_each_entry(int row, Visit&& visit) const {
    if (is_dense()) {
      for (int column = 0; column < columns; ++column) visit(row * stride + column, column);
    } else {
      for (Index entry = starts[row]; entry < starts[row + 1]; ++entry) visit(entry, targets[entry]);
    }
  }

  /// Throws unless the sizes and indices are consistent and no cost is NaN or minus infinity. It skips the
  /// costs of a dense matrix, which solvers validate as they read them.
  void validate() const;
};

/// A problem with a mutable copy of the costs of pairs and of unmatched rows.
class EditableProblem {
 public:
  explicit EditableProblem(const AssignmentProblem& original);
  EditableProblem(const EditableProblem&) = delete;
  EditableProblem& operator=(const EditableProblem&) = delete;

  const AssignmentProblem& problem() const { return problem_; }
  /// Sets the cost of assigning a row to a column, or to none (-1).
  void set_choice(int row, int column, double cost);
  /// Sets the cost of all other choices of the row.
  void set_other_choices(int row, int column, double cost);
  void restore(int row);

 private:
  AssignmentProblem original_;
  AssignmentProblem problem_;
  LargeVector<double> costs_;
  std::vector<double> unmatched_;
};

/// A copy of a problem with rows and columns exchanged.
class TransposedProblem {
 public:
  explicit TransposedProblem(const AssignmentProblem& original);
  TransposedProblem(const TransposedProblem&) = delete;
  TransposedProblem& operator=(const TransposedProblem&) = delete;

  const AssignmentProblem& problem() const { return problem_; }

 private:
  void transpose_matrix(const AssignmentProblem& original);
  void transpose_lists(const AssignmentProblem& original);

  AssignmentProblem problem_;
  Buffer<double> costs_;
  std::vector<Index> starts_;
  LargeVector<int> targets_;
};

}  // namespace factorloom
