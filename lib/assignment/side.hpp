#pragma once

#include <algorithm>
#include <vector>

#include "factorloom/assignment/solve.hpp"
#include "scan.hpp"

namespace factorloom::assignment {

/// Longer dense rows have a candidate list.
inline constexpr int max_short_row_length = 256;
static_assert(max_short_row_length >= max_candidate_count);

struct Edges {
  const int* columns = nullptr;
  const double* costs = nullptr;
  Index size = 0;
  double unlisted_bound = infinity;  ///< a lower bound on the values of the other columns
};

/// A row's best column, its value, and a lower bound on the value of every other.
struct Choice {
  int column = -1;
  double value = infinity;
  double second = infinity;
};

/// The rows or the columns of a problem. The two are symmetric, so the algorithms call the side that they
/// search from "rows". A column's value for a row is the cost of the pair minus the column's dual.
///
/// A long dense row is accessed through a candidate list of its best columns. A search from one side only
/// lowers the duals of the other, so the bound on the unlisted columns stays valid, and the row is scanned
/// again only when that bound is reached.
class Side {
 public:
  void reset(int count, const UnmatchedCosts& unmatched_costs, WorkCounter& counter);
  /// Makes this side the rows of `problem`, and `other` its columns.
  void attach(const AssignmentProblem& problem, Side& other);
  bool is_attached() const { return problem_ != nullptr; }

  int size() const { return static_cast<int>(partner.size()); }
  const AssignmentProblem& problem() const { return *problem_; }
  Side& other() const { return *other_; }
  WorkCounter& counter() const { return *counter_; }

  /// Returns whether the row is unmatched although its dual is below its unmatched cost.
  bool is_active(int row) const { return partner[row] < 0 && dual[row] < unmatched[row]; }
  void find_active(std::vector<int>& rows) const;

  /// Pairs a row with a column, and returns the row that this displaces, or -1.
  int match(int row, int column) {
    const int displaced = std::exchange(other_->partner[column], row);
    if (displaced >= 0) partner[displaced] = -1;
    partner[row] = column;
    return displaced;
  }
  void unmatch(int row) { other_->partner[std::exchange(partner[row], -1)] = -1; }
  /// Moves each row of a path to the next column. The last row gets `column` or, if that is -1, stays
  /// unmatched.
  template <class Row>
  void augment_path(int root, int last_row, int column, const Row* reached_from) {
    if (column < 0) dual[last_row] = unmatched[last_row];
    for (int row = last_row;; row = static_cast<int>(reached_from[column])) {
      if (column >= 0) other_->partner[column] = row;
      column = std::exchange(partner[row], column);
      if (row == root) return;
    }
  }

  Edges get_edges(int row) const {
    if (has_candidate_lists_) {
      const Index first = Index{row} * max_candidate_count;
      return {&listed_columns_[first], &listed_costs_[first], lists_[row].size, lists_[row].unlisted_bound};
    }
    const Index first = problem_->first_entry(row);
    const int* columns = problem_->is_dense() ? listed_columns_.data() : problem_->targets.data() + first;
    return {columns, problem_->costs.data() + first, problem_->entry_count(row), infinity};
  }

  /// Returns the best listed column.
  Choice choose_listed(int row) const {
    const Edges list = get_edges(row);
    const double* duals = other_->dual.data();
    Choice choice;
    for (Index k = 0; k < list.size; ++k) {
      const double value = list.costs[k] - duals[list.columns[k]];
      choice.second = std::min(choice.second, std::max(choice.value, value));
      choice.column = value < choice.value ? list.columns[k] : choice.column;
      choice.value = std::min(choice.value, value);
    }
    choice.second = std::min(choice.second, list.unlisted_bound);
    counter_->count_work(list.size + 1);
    return choice;
  }
  /// Returns the best of all columns, unless none has a value below `threshold`.
  Choice choose(int row, double threshold) {
    const Choice choice = choose_listed(row);
    if (std::min(choice.value, threshold) <= choice.second) return choice;
    refresh(row);
    return choose_listed(row);
  }

  /// Rebuilds a row's candidate list.
  void refresh(int row);
  /// Rebuilds all candidate lists in parallel.
  void refresh_all();
  /// Keeps the bounds valid after the duals of the other side have increased by at most `increase`.
  void lower_unlisted_bounds(double increase);
  /// Returns the work of scanning a dense row.
  Index get_scan_work() const { return problem_->columns / 8 + max_candidate_count; }

  std::vector<int> partner;  ///< -1 for none
  std::vector<double> dual;
  std::vector<double> unmatched;

 private:
  void rescan(int row, Index seed);

  const AssignmentProblem* problem_ = nullptr;
  Side* other_ = nullptr;
  WorkCounter* counter_ = nullptr;
  bool has_candidate_lists_ = false;
  std::vector<CandidateList> lists_;
  Buffer<int> listed_columns_;  // for short dense rows: one list of all columns
  Buffer<double> listed_costs_;
};

}  // namespace factorloom::assignment
