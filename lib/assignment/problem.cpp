#include "factorloom/assignment/problem.hpp"

#include <algorithm>
#include <numeric>

#include "compensated_sum.hpp"
#include "factorloom/error.hpp"
#include "factorloom/kernels/parallel.hpp"
#include "scan.hpp"

namespace factorloom {
namespace {

AssignmentProblem set_default_unmatched_costs(AssignmentProblem problem) {
  if (problem.rows > problem.columns) problem.unmatched_row.all = 0;
  if (problem.columns > problem.rows) problem.unmatched_column.all = 0;
  return problem;
}

void validate_unmatched(const UnmatchedCosts& costs, int count, std::string_view side) {
  require(costs.each.empty() || std::ssize(costs.each) == count,
          "{} unmatched costs for {} {}; expected one each", costs.each.size(), count, side);
  require(costs.all >= assignment::min_cost, "the cost of unmatched {} is {}; expected a number >= {}", side,
          costs.all, assignment::min_cost);
  if (!costs.each.empty()) assignment::require_costs(costs.each);
}

}  // namespace

AssignmentProblem AssignmentProblem::dense(int rows, int columns, std::span<const double> costs) {
  require(std::ssize(costs) == Index{rows} * columns,
          "{} costs for {} rows and {} columns; expected one per pair", costs.size(), rows, columns);
  return set_default_unmatched_costs({.rows = rows, .columns = columns, .costs = costs, .stride = columns});
}

AssignmentProblem AssignmentProblem::sparse(int columns, std::span<const Index> starts,
                                            std::span<const int> targets, std::span<const double> costs) {
  require(!starts.empty(), "starts is empty; expected one offset per row, then the entry count");
  return set_default_unmatched_costs({.rows = static_cast<int>(starts.size() - 1),
                                      .columns = columns,
                                      .costs = costs,
                                      .starts = starts,
                                      .targets = targets});
}

bool AssignmentProblem::is_perfect() const {
  const auto is_required = [](const UnmatchedCosts& side) {
    return side.each.empty() ? side.all == infinity : std::ranges::min(side.each) == infinity;
  };
  return rows == columns && (is_required(unmatched_row) || is_required(unmatched_column));
}

Index AssignmentProblem::find_entry(int row, int column) const {
  if (is_dense()) return row * stride + column;
  Index found = -1;
  for_each_entry(row, [&](Index entry, int target) {
    if (target == column && (found < 0 || costs[entry] < costs[found])) found = entry;
  });
  return found;
}

double AssignmentProblem::total_cost(std::span<const int> column_of_row) const {
  assignment::CompensatedSum total;
  int matched_count = 0;
  for (int row = 0; row < rows; ++row) {
    if (column_of_row[row] < 0) {
      total.add(unmatched_row[row]);
      continue;
    }
    const Index entry = find_entry(row, column_of_row[row]);
    total.add(entry < 0 ? infinity : costs[entry]);
    ++matched_count;
  }
  if (matched_count < columns && unmatched_column.each.empty()) {
    total.add((columns - matched_count) * unmatched_column.all);
  } else if (matched_count < columns) {
    std::vector<bool> is_matched(columns);
    for (const int column : column_of_row) {
      if (column >= 0) is_matched[column] = true;
    }
    for (int column = 0; column < columns; ++column)
      total.add(is_matched[column] ? 0 : unmatched_column[column]);
  }
  return total.value();
}

void AssignmentProblem::validate() const {
  require(rows >= 0 && columns >= 0, "an assignment problem cannot have {} rows and {} columns", rows,
          columns);
  validate_unmatched(unmatched_row, rows, "rows");
  validate_unmatched(unmatched_column, columns, "columns");
  if (is_dense()) {
    require(stride >= columns && (rows == 0 || (rows - 1) * stride + columns <= std::ssize(costs)),
            "{} costs do not hold {} rows of {} at a stride of {}", costs.size(), rows, columns, stride);
    return;
  }
  require(std::ssize(starts) == Index{rows} + 1 && starts.front() == 0 && std::ranges::is_sorted(starts) &&
              starts.back() == std::ssize(targets),
          "the starts of {} sparse rows must ascend from 0 to the number of entries, {}", rows,
          targets.size());
  require(costs.size() == targets.size(), "{} costs for {} entries", costs.size(), targets.size());
  for (const int target : targets) {
    require(target >= 0 && target < columns, "an entry has column {}; expected an index below {}", target,
            columns);
  }
  assignment::require_costs(costs);
}

EditableProblem::EditableProblem(const AssignmentProblem& original)
    : original_(original), problem_(original), costs_(original.costs.size()), unmatched_(original.rows) {
  for (int row = 0; row < original.rows; ++row) restore(row);
  problem_.costs = costs_;
  problem_.unmatched_row.each = unmatched_;
}

void EditableProblem::set_choice(int row, int column, double cost) {
  if (column < 0) unmatched_[row] = cost;
  problem_.for_each_entry(
      row, [&](Index entry, int target) { costs_[entry] = target == column ? cost : costs_[entry]; });
}

void EditableProblem::set_other_choices(int row, int column, double cost) {
  if (column >= 0) unmatched_[row] = cost;
  problem_.for_each_entry(
      row, [&](Index entry, int target) { costs_[entry] = target == column ? costs_[entry] : cost; });
}

void EditableProblem::restore(int row) {
  std::ranges::copy(original_.row_costs(row), costs_.begin() + original_.first_entry(row));
  unmatched_[row] = original_.unmatched_row[row];
}

TransposedProblem::TransposedProblem(const AssignmentProblem& original)
    : problem_{.rows = original.columns,
               .columns = original.rows,
               .unmatched_row = original.unmatched_column,
               .unmatched_column = original.unmatched_row} {
  original.is_dense() ? transpose_matrix(original) : transpose_lists(original);
  problem_.costs = {costs_.data(), static_cast<std::size_t>(costs_.size())};
}

void TransposedProblem::transpose_matrix(const AssignmentProblem& original) {
  constexpr Index tile = 32;
  const Index rows = original.rows;
  costs_ = Buffer<double>(rows * original.columns);
  problem_.stride = rows;
  const Index tiles_per_task = 1 + assignment::entries_per_task / (tile * rows + 1);
  parallel_for(original.columns, tile * tiles_per_task, [&](Index begin, Index end) {
    for (Index left = begin; left < end; left += tile) {
      for (Index top = 0; top < rows; top += tile) {
        for (Index j = left; j < std::min(left + tile, end); ++j) {
          for (Index i = top; i < std::min(top + tile, rows); ++i) {
            costs_[j * rows + i] = original.costs[i * original.stride + j];
          }
        }
      }
    }
  });
}

void TransposedProblem::transpose_lists(const AssignmentProblem& original) {
  costs_ = Buffer<double>(std::ssize(original.targets));
  targets_.resize(original.targets.size());
  starts_.assign(Index{original.columns} + 1, 0);
  for (const int target : original.targets) ++starts_[target + 1];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  std::vector<Index> next = starts_;
  for (int row = 0; row < original.rows; ++row) {
    original.for_each_entry(row, [&](Index entry, int column) {
      targets_[next[column]] = row;
      costs_[next[column]++] = original.costs[entry];
    });
  }
  problem_.starts = starts_;
  problem_.targets = targets_;
}

}  // namespace factorloom
