#pragma once

#include "factorloom/assignment/problem.hpp"
#include "factorloom/cli/invocation.hpp"
#include "factorloom/io/cost_table.hpp"

namespace factorloom::match {

/// The problem that the arguments of `match` describe.
class Input {
 public:
  explicit Input(const cli::Invocation& arguments);
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;

  const AssignmentProblem& problem() const { return problem_; }
  /// Holds the row and column names, and the costs unless they came from a .npy file.
  const CostTable& sheet() const { return sheet_; }
  /// The capacity of each column, if --capacity is given.
  const std::optional<std::vector<int>>& capacities() const { return capacities_; }

  /// Each returns the name, or the index if the file has no names.
  std::string get_row_name(int row) const;
  std::string get_column_name(int column) const;

 private:
  void read_matrix(const std::string& path, bool scores);
  void read_capacities(std::string_view text);
  void set_unmatched_costs(const cli::Invocation& arguments);

  CostTable sheet_;
  Array matrix_;
  std::optional<std::vector<int>> capacities_;
  AssignmentProblem problem_;
};

}  // namespace factorloom::match
