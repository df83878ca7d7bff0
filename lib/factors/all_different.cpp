#include "factorloom/factors/all_different.hpp"

#include <algorithm>

#include "factorloom/assignment/messages.hpp"
#include "factorloom/error.hpp"
#include "factorloom/model.hpp"

namespace factorloom {
namespace {

double get_cost(const std::vector<double>& costs, Index i) {
  return costs.empty() ? 0 : costs[costs.size() == 1 ? 0 : i];
}

void require_distinct_columns(const AssignmentProblem& problem) {
  std::vector<int> last_row(problem.columns, -1);
  for (int row = 0; row < problem.rows; ++row) {
    problem.for_each_entry(row, [&](Index, int column) {
      require(std::exchange(last_row[column], row) != row, "all-different: row {} lists column {} twice", row,
              column);
    });
  }
}

AssignmentMessages compute_assignment_messages(const SolvedProblem& solved, Semiring semiring) {
  if (semiring == Semiring::sum) {
    if (can_sum_exactly(solved.problem().rows, solved.problem().columns)) return *exact_sum_messages(solved);
    if (solved.optimum().cost < infinity) return bethe_sum_messages(solved).messages;
  }
  // Without a feasible assignment, the min messages approximate the sum messages.
  return *min_messages(solved);
}

}  // namespace

AllDifferent::AllDifferent(int column_count, Unmatched unmatched)
    : column_count_(column_count), unmatched_(std::move(unmatched)) {
  require(column_count >= 0, "all-different: column_count = {}; expected a nonnegative integer",
          column_count);
  require(unmatched_.columns.size() <= 1 || std::ssize(unmatched_.columns) == column_count,
          "all-different: column_count = {}, but Unmatched::columns has {} costs", column_count,
          unmatched_.columns.size());
  require_energies(Array::borrow(unmatched_.rows), "the costs of unmatched rows");
  require_energies(Array::borrow(unmatched_.columns), "the costs of unmatched columns");
}

AllDifferent::AllDifferent(int column_count, Candidates candidates, Unmatched unmatched)
    : AllDifferent(column_count, std::move(unmatched)) {
  candidates_ = std::move(candidates);
  if (candidates_.costs.empty()) candidates_.costs.assign(candidates_.columns.size(), 0);
  const auto problem =
      AssignmentProblem::sparse(column_count, candidates_.starts, candidates_.columns, candidates_.costs);
  problem.validate();
  require_distinct_columns(problem);
}

int AllDifferent::column_of(Index row, Label label) const {
  if (label == unmatched_label(row)) return -1;
  return is_sparse() ? candidates_.columns[candidates_.starts[row] + label] : label;
}

Label AllDifferent::label_of(Index row, int column) const {
  if (column < 0) return unmatched_label(row);
  if (!is_sparse()) return column;
  const auto first = candidates_.columns.begin() + candidates_.starts[row];
  return static_cast<Label>(std::find(first, first + unmatched_label(row), column) - first);
}

double AllDifferent::own_cost(Index row, Label label) const {
  if (label == unmatched_label(row)) return get_cost(unmatched_.rows, row);
  return is_sparse() ? candidates_.costs[candidates_.starts[row] + label] : 0;
}

double AllDifferent::unmatched_cost(int column) const { return get_cost(unmatched_.columns, column); }

double AllDifferent::energy(Index, Labels labels) const {
  thread_local std::vector<char> is_assigned;
  is_assigned.assign(column_count_, 0);
  double total = 0;
  for (Index row = 0; row < std::ssize(labels); ++row) {
    const int column = column_of(row, labels[row]);
    if (column >= 0 && std::exchange(is_assigned[column], 1) != 0) return infinity;
    total += own_cost(row, labels[row]);
  }
  for (int column = 0; column < column_count_ && !unmatched_.columns.empty(); ++column) {
    if (is_assigned[column] == 0) total += unmatched_cost(column);
  }
  return total;
}

void AllDifferent::validate(const Model& model, const Scopes& scopes) const {
  scopes.for_each_representative([&](Index, Scope scope) {
    require(!is_sparse() || scope.size() + 1 == candidates_.starts.size(),
            "all-different: Candidates::starts describes {} rows, but the scope has {} variables",
            std::ssize(candidates_.starts) - 1, scope.size());
    require(unmatched_.rows.size() <= 1 || unmatched_.rows.size() == scope.size(),
            "all-different: the scope has {} variables, but Unmatched::rows has {} costs", scope.size(),
            unmatched_.rows.size());
    const std::vector<Label> counts = model.label_counts(scope);
    for (Index row = 0; row < std::ssize(scope); ++row) {
      const Label columns = unmatched_label(row);
      if (counts[row] - 1 <= columns && (!is_sparse() || counts[row] >= columns)) continue;
      fail(
          "all-different: variable {} has {} labels; expected one for each of its {} columns, and optionally "
          "one for unmatched",
          model.name(scope[row]), counts[row], columns);
    }
  });
}

AllDifferent::Problem::Problem(const AllDifferent& potential, const CostedFactor& costed, Index step)
    : potential_(potential),
      costed_(costed),
      step_(step),
      problem_{.rows = static_cast<int>(costed.label_counts.size()),
               .columns = potential.column_count_,
               .stride = potential.column_count_,
               .starts = potential.candidates_.starts,
               .targets = potential.candidates_.columns} {
  const auto cost = [&](int row, Label label) {
    const auto [factor_cost, extra] = terms(row, label);
    return factor_cost + extra;
  };
  if (potential.is_sparse() || step != 1 || !borrow_matrix()) {
    costs_ = Buffer<double>(problem_.first_entry(problem_.rows));
    problem_.costs = {costs_.data(), static_cast<std::size_t>(costs_.size())};
    for (int row = 0; row < problem_.rows; ++row) {
      double* costs = costs_.data() + problem_.first_entry(row);
      for (Label label = 0, end = potential.unmatched_label(row); label < end; ++label)
        costs[label] = cost(row, label);
    }
  }

  for (int row = 0; row < problem_.rows; ++row) {
    const double unmatched = cost(row, potential.unmatched_label(row));
    if (unmatched == infinity) continue;
    unmatched_rows_.resize(problem_.rows, infinity);
    unmatched_rows_[row] = unmatched;
  }
  problem_.unmatched_row.each = unmatched_rows_;

  const std::vector<double>& columns = potential.unmatched_.columns;
  problem_.unmatched_column.all = costed.weight * get_cost(columns, 0);
  for (Index j = 0; columns.size() > 1 && j < std::ssize(columns); ++j)
    unmatched_columns_.push_back(costed.weight * columns[j]);
  problem_.unmatched_column.each = unmatched_columns_;
}

std::array<double, 2> AllDifferent::Problem::terms(int row, Label label) const {
  if (label >= costed_.label_counts[row]) return {infinity, 0};
  return {costed_.weight * potential_.own_cost(row, label),
          costed_.costs[row] != nullptr ? costed_.costs[row][label * step_] : 0};
}

// Borrows dense rows that have a constant stride, instead of copying them.
bool AllDifferent::Problem::borrow_matrix() {
  const auto [factor, weight, counts, rows] = costed_;
  if (problem_.rows == 0 || rows[0] == nullptr) return false;
  const Index stride = counts[0];
  if (stride < problem_.columns) return false;
  for (int row = 1; row < problem_.rows; ++row) {
    if (counts[row] != stride || rows[row] != rows[row - 1] + stride) return false;
  }
  problem_.stride = stride;
  problem_.costs = {rows[0], static_cast<std::size_t>(problem_.rows * stride)};
  return true;
}

SolvedProblem AllDifferent::Problem::solve(SolvedProblem::Precision precision,
                                           const Interrupt& interrupt) const {
  return SolvedProblem(problem_, interrupt, precision,
                       [this](int row, Label label) { return terms(row, label); });
}

double AllDifferent::minimise(const CostedFactor& problem, std::span<Label> best) const {
  const Problem costed(*this, problem);
  const SolvedProblem solved = costed.solve(SolvedProblem::Precision::relative);
  const Assignment& optimum = solved.optimum();
  for (Index row = 0; row < std::ssize(best); ++row) {
    best[row] = optimum.cost < infinity ? label_of(row, optimum.column_of_row[row]) : 0;
  }
  return solved.offset() + optimum.cost;
}

void AllDifferent::messages(const Tile& tile, Semiring semiring) const {
  std::vector<const double*> costs(tile.arity());
  for (Index lane = 0; lane < tile.lanes(); ++lane) {
    for (Index row = 0; row < tile.arity(); ++row)
      costs[row] = tile.in[row] != nullptr ? tile.in[row] + lane : nullptr;
    const double weight = tile.weights[lane];
    const Problem problem(*this, {tile.factors[lane], weight, tile.label_counts, costs}, tile.lanes());
    const SolvedProblem solved = problem.solve(SolvedProblem::Precision::absolute);
    const AssignmentMessages assignment_messages = compute_assignment_messages(solved, semiring);
    for (int row = 0; row < tile.arity(); ++row) {
      const double* entries = assignment_messages.entries.data() + problem.get().first_entry(row);
      for (Label label = 0; tile.out[row] != nullptr && label < tile.label_counts[row]; ++label) {
        const int column = column_of(row, label);
        tile.out[row][label * tile.lanes() + lane] =
            solved.message_offset(row, column, weight * own_cost(row, label)) +
            (column < 0 ? assignment_messages.unmatched[row] : entries[label]);
      }
    }
  }
}

void AllDifferent::min_messages(const Tile& tile) const { messages(tile, Semiring::min); }

void AllDifferent::sum_messages(const Tile& tile) const { messages(tile, Semiring::sum); }

bool AllDifferent::sum_messages_are_exact(std::span<const Label> label_counts) const {
  return can_sum_exactly(static_cast<int>(label_counts.size()), column_count_);
}

}  // namespace factorloom
