#pragma once

#include <array>
#include <vector>

#include "factorloom/assignment/problem.hpp"
#include "factorloom/kernels/random.hpp"

namespace factorloom::tests {

/// A random assignment problem: dense or sparse, tied or geometric, with forbidden pairs and optional
/// members.
class RandomAssignment {
 public:
  RandomAssignment(Random& random, int rows, int columns) : rows_(rows), columns_(columns) {
    scale = std::array{1.0, 1.0, 1e3, 1e-12, 1e12}[random.below(5)];
    const int variant = random.below(5);
    const double forbidden_fraction = std::array{0.0, 0.0, 0.3, 0.8}[random.below(4)];
    const bool sparse = random.chance(0.4);
    std::vector<double> positions(rows + columns);
    for (double& position : positions) position = random.uniform();
    if (sparse) starts_.push_back(0);
    for (int row = 0; row < rows; ++row) {
      for (int column = 0; column < columns; ++column) {
        const double a = positions[row];
        const double b = positions[rows + column];
        const double cost = std::array{random.uniform(-1, 1), 1.0 * random.below(3), std::abs(a - b), a * b,
                                       std::floor(20 * std::abs(a - b * b))}[variant];
        const bool allowed = !random.chance(forbidden_fraction);
        if (sparse && !allowed && random.chance(0.9)) continue;
        costs_.push_back(allowed ? scale * cost : infinity);
        targets_.push_back(column);
      }
      if (sparse) starts_.push_back(std::ssize(costs_));
    }
    unmatched_rows_ = draw_unmatched_costs(random, rows);
    unmatched_columns_ = draw_unmatched_costs(random, columns);
  }

  AssignmentProblem problem() const {
    AssignmentProblem problem = starts_.empty()
                                    ? AssignmentProblem::dense(rows_, columns_, costs_)
                                    : AssignmentProblem::sparse(columns_, starts_, targets_, costs_);
    problem.unmatched_row.each = unmatched_rows_;
    problem.unmatched_column.each = unmatched_columns_;
    return problem;
  }

  double scale = 1;

 private:
  std::vector<double> draw_unmatched_costs(Random& random, int count) const {
    const int variant = random.below(5);
    const double shared = std::array{0.0, 0.2, 5.0}[random.below(3)];
    std::vector<double> costs(variant < 2 ? 0 : count, scale * shared);
    for (double& cost : costs) {
      if (variant == 4) cost = random.chance(0.3) ? infinity : scale * random.between(-1, 2);
    }
    return costs;
  }

  int rows_;
  int columns_;
  std::vector<Index> starts_;
  std::vector<int> targets_;
  std::vector<double> costs_;
  std::vector<double> unmatched_rows_;
  std::vector<double> unmatched_columns_;
};

}  // namespace factorloom::tests
