#include <algorithm>
#include <numeric>

#include "factorloom/solvers/matching.hpp"

namespace factorloom {
namespace {

std::vector<double> to_cost_list(const UnmatchedCosts& costs) {
  return costs.each.empty() ? std::vector{costs.all} : std::vector(costs.each.begin(), costs.each.end());
}

Array make_dense_unaries(const AssignmentProblem& problem, bool has_unmatched_label) {
  if (!has_unmatched_label)
    return Array::borrow(problem.costs.data(), {problem.rows, problem.columns}, {problem.stride, 1})
        .as_immutable();
  const Shape shape{problem.rows, problem.columns + 1};
  const auto costs = std::make_shared<Buffer<double>>(shape.size());
  for (int row = 0; row < problem.rows; ++row) {
    check_planning_deadline();
    *std::ranges::copy(problem.row_costs(row), &(*costs)[row * shape[1]]).out = 0;
  }
  return Array::adopt(costs, shape);
}

}  // namespace

MatchingModel::MatchingModel(const AssignmentProblem& problem) {
  problem.validate();
  // A variable needs a label, so a row without candidates gets the unmatched label even if that is forbidden.
  bool has_unmatched_label = false;
  for (int row = 0; row < problem.rows; ++row) {
    has_unmatched_label |= problem.unmatched_row[row] < infinity || problem.entry_count(row) == 0;
  }
  const int extra_label_count = has_unmatched_label ? 1 : 0;
  AllDifferent::Unmatched unmatched{to_cost_list(problem.unmatched_row),
                                    to_cost_list(problem.unmatched_column)};
  std::shared_ptr<const Potential> factor;
  if (problem.is_dense()) {
    factor = std::make_shared<AllDifferent>(problem.columns, std::move(unmatched));
    if (problem.rows > 0) {
      model_.set_unaries(model_.add_block(problem.rows, problem.columns + extra_label_count),
                         make_dense_unaries(problem, has_unmatched_label));
    }
  } else {
    AllDifferent::Candidates candidates{{problem.starts.begin(), problem.starts.end()},
                                        {problem.targets.begin(), problem.targets.end()},
                                        {problem.costs.begin(), problem.costs.end()}};
    factor = std::make_shared<AllDifferent>(problem.columns, std::move(candidates), std::move(unmatched));
    for (int row = 0; row < problem.rows; ++row)
      model_.add_variable(problem.entry_count(row) + extra_label_count);
  }
  add_factor(std::move(factor));
}

MatchingModel::MatchingModel(GeneralMatching factor) {
  if (factor.problem().rows > 0) model_.add_block(factor.problem().rows, factor.problem().columns + 1);
  add_factor(std::make_shared<GeneralMatching>(std::move(factor)));
}

void MatchingModel::add_factor(std::shared_ptr<const Potential> potential) {
  std::vector<Variable> scope(model_.variable_count());
  std::iota(scope.begin(), scope.end(), 0);
  model_.add(std::move(scope), std::move(potential));
}

int MatchingModel::get_column(int row, Label label) const {
  if (const auto* factor = model_.groups()[0].potential->as<AllDifferent>())
    return factor->column_of(row, label);
  return label + 1 < model_.common_label_count() ? label : -1;
}

std::vector<int> MatchingModel::get_columns(Labels labels) const {
  std::vector<int> columns(labels.size());
  for (int row = 0; row < std::ssize(labels); ++row) columns[row] = get_column(row, labels[row]);
  return columns;
}

}  // namespace factorloom
