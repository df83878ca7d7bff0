#include "solver.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>

#include "auction.hpp"
#include "paths.hpp"
#include "short_rows.hpp"

namespace factorloom {
namespace assignment {
namespace {

using Outcome = Assignment::Outcome;

struct Workspace {
  Side rows;
  Side columns;
  PathSearch paths;
  std::vector<int> active_rows;
};

// Solves a problem with no more rows than columns.
class AssignmentSolver {
 public:
  AssignmentSolver(const AssignmentProblem& problem, const AssignmentProblem* transposed,
                   const Interrupt& interrupt, Workspace& workspace)
      : problem_(problem),
        transposed_(transposed),
        counter_(interrupt.make_counter()),
        rows_(workspace.rows),
        columns_(workspace.columns),
        paths_(workspace.paths),
        active_rows_(workspace.active_rows) {
    rows_.reset(problem.rows, problem.unmatched_row, counter_);
    columns_.reset(problem.columns, problem.unmatched_column, counter_);
    rows_.attach(problem, columns_);
  }

  Outcome solve() {
    const bool is_short = problem_.is_dense() && problem_.columns <= max_short_row_length;
    if (!initialize_column_duals() || !(is_short ? augment_short_rows(rows_) : match_rows()))
      return Outcome::infeasible;
    columns_.find_active(active_rows_);
    if (!active_rows_.empty() && !counter_.is_stopped()) {
      attach_columns();
      columns_.lower_unlisted_bounds(infinity);
      if (!augment_all(columns_, infinity)) return Outcome::infeasible;
    }
    if (counter_.is_stopped()) finish_greedily();
    return counter_.is_stopped() ? Outcome::interrupted : Outcome::optimal;
  }

 private:
  // Returns false if the problem is infeasible.
  bool match_rows() {
    rows_.refresh_all();
    for (int row = 0; row < rows_.size(); ++row) {
      if (rows_.partner[row] < 0) PathSearch::match_free_column(rows_, row);
    }
    const double budget = 0.5 * counter_.work_done() + 40.0 * rows_.size() + 20'000;
    if (!augment_all(rows_, budget)) return false;
    if (active_rows_.empty() || counter_.is_stopped()) return true;
    run_auction(rows_, step_, [&] { attach_columns(); });
    return augment_all(rows_, infinity);
  }

  void attach_columns() {
    if (columns_.is_attached()) return;
    columns_.attach(transposed_ != nullptr ? *transposed_ : transposed_copy_.emplace(problem_).problem(),
                    rows_);
  }

  // Estimates the magnitude of the costs in an optimum, from the minima of a few rows.
  double estimate_typical_cost() const {
    std::array<double, 5> magnitudes{};
    for (Index k = 0; k < std::ssize(magnitudes) && problem_.rows > 0; ++k) {
      const int row = static_cast<int>(k * problem_.rows / std::ssize(magnitudes));
      double row_minimum = problem_.unmatched_row[row];
      problem_.for_each_entry(
          row, [&](Index entry, int) { row_minimum = std::min(row_minimum, problem_.costs[entry]); });
      magnitudes[k] = row_minimum < infinity ? std::abs(row_minimum) : 0;
    }
    std::ranges::sort(magnitudes);
    return magnitudes[magnitudes.size() / 2];
  }

  // A column whose dual starts at its unmatched cost never becomes active. But a cost far above the others
  // would cancel their digits, so it is used only if it must be incurred. Returns false if more columns must
  // be matched than there are rows.
  bool initialize_column_duals() {
    const int surplus_count = columns_.size() - rows_.size();
    std::vector<double>& duals = columns_.dual;
    duals = columns_.unmatched;
    if (duals.empty()) return true;
    if (problem_.is_perfect()) {
      reduce_columns();
      return true;
    }
    double incurred_cost = 0;
    if (surplus_count > 0) {
      std::nth_element(duals.begin(), duals.begin() + surplus_count - 1, duals.end());
      incurred_cost = std::max(duals[surplus_count - 1], 0.0);
      if (incurred_cost == infinity) return false;
    }
    const double limit = std::ranges::max(duals) <= incurred_cost
                             ? incurred_cost
                             : std::max(incurred_cost, 1024 * estimate_typical_cost());
    std::ranges::transform(columns_.unmatched, duals.begin(),
                           [&](double cost) { return cost <= limit ? cost : incurred_cost; });
    return true;
  }

  void reduce_columns() {
    std::vector<double>& duals = columns_.dual;
    std::ranges::fill(duals, infinity);
    const bool is_long = problem_.is_dense() && problem_.columns > max_short_row_length;
    std::vector<double> best_rows(is_long ? duals.size() : 0);
    for (int row = 0; row < rows_.size(); ++row) {
      if (is_long) {
        update_column_argmin(problem_.row_costs(row), row, duals.data(), best_rows.data());
      } else if (problem_.is_dense()) {
        update_column_minima(problem_.row_costs(row), 0, duals.data());
      } else {
        problem_.for_each_entry(
            row, [&](Index entry, int j) { duals[j] = std::min(duals[j], problem_.costs[entry]); });
      }
    }
    // If many pairs tie, a row's candidate list can miss a column whose only minimum is in that row.
    for (int column = 0; column < std::ssize(best_rows); ++column) {
      const int row = static_cast<int>(best_rows[column]);
      if (duals[column] == infinity || rows_.partner[row] >= 0) continue;
      rows_.match(row, column);
      rows_.dual[row] = 0;
    }
    for (double& dual : duals) dual = dual < infinity ? dual : 0;
    // The matching is perfect, so the unmatched costs are irrelevant.
    std::ranges::fill(rows_.unmatched, infinity);
    std::ranges::fill(columns_.unmatched, infinity);
  }

  // Returns the difference between the two smallest distinct values of a row, or zero if it has only one.
  static double find_min_step(Side& rows, int row) {
    const double best = rows.choose(row, infinity).value;
    double next = infinity;
    rows.problem().for_each_entry(row, [&](Index entry, int column) {
      const double value = rows.problem().costs[entry] - rows.other().dual[column];
      next = value > best ? std::min(next, value) : next;
    });
    return next < infinity ? next - best : 0;
  }

  // Leaves rows in `active_rows_` if the work budget ends and an auction applies. Returns false if
  // infeasible.
  bool augment_all(Side& rows, double budget) {
    rows.find_active(active_rows_);
    if (!active_rows_.empty()) paths_.start(rows);
    const double limit = counter_.work_done() + budget;
    while (!active_rows_.empty() && !counter_.must_stop(1 - 1.0 * std::ssize(active_rows_) / rows.size())) {
      // If all paths so far had length zero, they give no estimate of the auction's first step.
      if (counter_.work_done() > limit && step_ == 0) step_ = find_min_step(rows, active_rows_.back());
      if (counter_.work_done() > limit && step_ > 0 && std::ssize(active_rows_) > 4) break;
      const int row = active_rows_.back();
      active_rows_.pop_back();
      PathSearch::match_free_column(rows, row);
      if (!rows.is_active(row)) continue;
      const double length = paths_.augment(rows, row);
      if (length == infinity) return false;
      if (length > 0) step_ += (length - step_) / std::min(++path_count_, 16);
    }
    return true;
  }

  // After an interruption, makes the duals feasible and assigns active rows their cheapest free column.
  void finish_greedily() {
    rows_.refresh_all();
    for (int row = 0; row < rows_.size(); ++row) {
      const bool was_active = rows_.is_active(row);
      rows_.dual[row] = std::min(rows_.choose(row, infinity).value, rows_.unmatched[row]);
      if (!was_active) continue;
      Choice best{.value = rows_.unmatched[row]};
      problem_.for_each_entry(row, [&](Index entry, int column) {
        const double value = problem_.costs[entry] - columns_.dual[column];
        if (value < best.value && columns_.partner[column] < 0) best = {column, value};
      });
      if (best.column >= 0) rows_.match(row, best.column);
    }
  }

  const AssignmentProblem& problem_;
  const AssignmentProblem* transposed_;
  std::optional<TransposedProblem> transposed_copy_;
  WorkCounter counter_;
  Side& rows_;
  Side& columns_;
  PathSearch& paths_;
  std::vector<int>& active_rows_;
  double step_ = 0;  // a moving average of the path lengths
  int path_count_ = 0;
};

// For a perfect matching, the solver ignores the unmatched costs. Transferring a constant from the duals of
// one side to those of the other restores dual feasibility.
void shift_duals(std::vector<double>& duals, const UnmatchedCosts& unmatched, std::vector<double>& others) {
  double excess = 0;
  for (Index i = 0; i < std::ssize(duals); ++i) excess = std::max(excess, duals[i] - unmatched[i]);
  for (double& dual : duals) dual -= excess;
  for (double& dual : others) dual += excess;
}

Assignment solve_in_workspace(Workspace& workspace, const AssignmentProblem& problem,
                              const Interrupt& interrupt) {
  const bool is_tall = problem.rows > problem.columns;
  Assignment result;
  result.outcome =
      is_tall ? AssignmentSolver(TransposedProblem(problem).problem(), &problem, interrupt, workspace).solve()
              : AssignmentSolver(problem, nullptr, interrupt, workspace).solve();
  const Side& rows = is_tall ? workspace.columns : workspace.rows;
  result.column_of_row = rows.partner;
  if (result.outcome == Outcome::infeasible) {
    result.lower_bound = infinity;
    return result;
  }
  result.cost = problem.total_cost(result.column_of_row);
  result.row_duals = rows.dual;
  result.column_duals = (is_tall ? workspace.rows : workspace.columns).dual;
  result.lower_bound = result.outcome == Outcome::optimal
                           ? result.cost
                           : std::reduce(result.row_duals.begin(), result.row_duals.end()) +
                                 std::reduce(result.column_duals.begin(), result.column_duals.end());
  if (problem.rows == problem.columns) {
    shift_duals(result.column_duals, problem.unmatched_column, result.row_duals);
    shift_duals(result.row_duals, problem.unmatched_row, result.column_duals);
  }
  return result;
}

}  // namespace

Assignment solve_without_reduction(const AssignmentProblem& problem, const Interrupt& interrupt) {
  problem.validate();
  // Allocation would take longer than a small problem itself.
  constexpr int max_small_size = 256;
  if (problem.rows <= max_small_size && problem.columns <= max_small_size) {
    thread_local Workspace cached_workspace;
    return solve_in_workspace(cached_workspace, problem, {});
  }
  Workspace workspace;
  return solve_in_workspace(workspace, problem, interrupt);
}

}  // namespace assignment

const RunContext& Interrupt::get_context() const {
  static const RunContext unlimited;
  return context != nullptr ? *context : unlimited;
}

WorkCounter Interrupt::make_counter() const {
  WorkCounter counter(get_context(), solver);
  counter.defer_poll(2e5);
  return counter;
}

double estimate_assignment_bytes(int row_count, int column_count, Index entry_count) {
  return 20.0 * entry_count + 500.0 * (row_count + column_count);
}

}  // namespace factorloom
