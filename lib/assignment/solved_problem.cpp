#include "factorloom/assignment/solved_problem.hpp"

#include <algorithm>

#include "compensated_sum.hpp"
#include "solver.hpp"

namespace factorloom {
namespace {

using assignment::CompensatedSum;

bool has_large_duals(const Assignment& optimum, SolvedProblem::Precision precision) {
  constexpr double max_magnitude = 0x1p18;  // has a rounding error of 3e-11
  double magnitude = 0;
  for (const double dual : optimum.row_duals) magnitude += std::abs(dual);
  for (const double dual : optimum.column_duals) magnitude += std::abs(dual);
  if (magnitude <= max_magnitude || precision == SolvedProblem::Precision::absolute)
    return magnitude > max_magnitude;
  // A large unmatched cost that every assignment incurs must not mask the costs of the pairs.
  double pairs = 0;
  for (int row = 0; row < std::ssize(optimum.row_duals); ++row) {
    if (const int column = optimum.column_of_row[row]; column >= 0)
      pairs += std::abs(optimum.row_duals[row] + optimum.column_duals[column]);
  }
  return magnitude > max_magnitude * std::min(pairs, std::abs(optimum.cost));
}

}  // namespace

SolvedProblem::SolvedProblem(const AssignmentProblem& original, const Interrupt& interrupt,
                             Precision precision, const Terms& terms)
    : original_(original),
      problem_(original),
      optimum_(assignment::solve_without_reduction(original, interrupt)) {
  if (optimum_.outcome != Assignment::Outcome::optimal || !has_large_duals(optimum_, precision)) return;
  reduce(terms);
  optimum_ = assignment::solve_without_reduction(problem_, interrupt);
}

void SolvedProblem::reduce(const Terms& terms) {
  row_duals_ = std::move(optimum_.row_duals);
  column_duals_ = std::move(optimum_.column_duals);
  reduced_.resize(original_.costs.size() + original_.rows + original_.columns);
  const auto pairs = std::span(reduced_).first(original_.costs.size());
  const auto rows = std::span(reduced_).subspan(pairs.size(), original_.rows);
  const auto columns = std::span(reduced_).last(original_.columns);
  CompensatedSum offset;
  for (int row = 0; row < original_.rows; ++row) {
    int choice = 0;
    const auto next_cost = [&](double cost, double column_dual) {
      const auto [first, second] = terms ? terms(row, choice++) : std::array{cost, 0.0};
      return CompensatedSum{first, -row_duals_[row], -column_dual, second}.value();
    };
    original_.for_each_entry(row, [&](Index entry, int column) {
      pairs[entry] = next_cost(original_.costs[entry], column_duals_[column]);
    });
    rows[row] = next_cost(original_.unmatched_row[row], 0);
    offset.add(row_duals_[row]);
  }
  for (int column = 0; column < original_.columns; ++column) {
    columns[column] = original_.unmatched_column[column] - column_duals_[column];
    offset.add(column_duals_[column]);
  }
  offset_ = offset.value();
  problem_.costs = pairs;
  problem_.unmatched_row.each = rows;
  problem_.unmatched_column.each = columns;
}

double SolvedProblem::message_offset(int row, int column, double cost) const {
  if (!is_reduced()) return cost;
  return CompensatedSum{cost, -row_duals_[row], column < 0 ? 0 : -column_duals_[column], offset_}.value();
}

Assignment SolvedProblem::to_original_costs(Assignment assignment) const {
  if (!is_reduced()) return assignment;
  assignment.cost = original_.total_cost(assignment.column_of_row);
  assignment.lower_bound =
      assignment.outcome == Assignment::Outcome::optimal ? assignment.cost : assignment.lower_bound + offset_;
  std::ranges::transform(assignment.row_duals, row_duals_, assignment.row_duals.begin(), std::plus());
  std::ranges::transform(assignment.column_duals, column_duals_, assignment.column_duals.begin(),
                         std::plus());
  return assignment;
}

Assignment solve_assignment(const AssignmentProblem& problem, const Interrupt& interrupt) {
  return SolvedProblem(problem, interrupt, SolvedProblem::Precision::relative).release_optimum();
}

}  // namespace factorloom
