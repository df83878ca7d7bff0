#include <algorithm>

#include "factorloom/assignment/messages.hpp"
#include "factorloom/error.hpp"
#include "factorloom/runtime/iteration.hpp"

namespace factorloom {
namespace {

// Pairs with a larger reduced cost are dropped, and reduced unmatched costs are clamped to it. Messages then
// lie between 1e-80 and 1e80, so that their products neither overflow nor underflow.
constexpr double max_reduced_cost = 184;

// A sum of positive terms from which any one can be subtracted without cancellation.
struct LeaveOneOutSum {
  double max_term = 0;
  double remainder = 0;

  void add(double term) {
    remainder += std::min(max_term, term);
    max_term = std::max(max_term, term);
  }
  double total() const { return max_term + remainder; }
  double without(double term) const { return (max_term - term) + remainder; }
};

class BethePropagation {
 public:
  BethePropagation(const AssignmentProblem& problem, const Assignment& optimum)
      : problem_(problem), optimum_(optimum), rows_(problem.rows), empty_columns_(problem.columns) {
    // In a perfect matching, messages would converge too slowly to a zero weight for being unmatched.
    const double unmatched_penalty = problem.is_perfect() ? infinity : 0;
    pairs_.reserve(problem.costs.size());
    for (int row = 0; row < problem.rows; ++row) {
      problem.for_each_entry(row, [&](Index entry, int column) {
        const double reduced = problem.costs[entry] - optimum.column_duals[column] - optimum.row_duals[row];
        if (reduced < max_reduced_cost) pairs_.push_back({.weight = to_weight(reduced), .column = column});
      });
      rows_[row] = {std::ssize(pairs_),
                    to_weight(unmatched_penalty + problem.unmatched_row[row] - optimum.row_duals[row])};
    }
    for (int column = 0; column < problem.columns; ++column) {
      empty_columns_[column].remainder =
          to_weight(unmatched_penalty + problem.unmatched_column[column] - optimum.column_duals[column]);
    }
    columns_ = empty_columns_;
    for (Pair& pair : pairs_) columns_[pair.column].add(pair.to_column = pair.weight);
  }

  // Returns the maximum change of a probability. Inlined into the driver, its loops are measurably slower.
  [[gnu::noinline]] double sweep() {
    next_columns_ = empty_columns_;
    double residual = 0;
    for (int row = 0; row < problem_.rows; ++row) {
      const LeaveOneOutSum sum = gather_row(row);
      const double scale = 1 / sum.total();
      const double* term = terms_.data();
      for (Pair& pair : get_pairs(row)) {
        const double probability = *term * scale;
        residual = std::max(residual, std::abs(probability - std::exchange(pair.probability, probability)));
        next_columns_[pair.column].add(pair.to_column = pair.weight / sum.without(*term++));
      }
    }
    columns_.swap(next_columns_);
    return residual;
  }

  AssignmentMessages compute_messages() {
    AssignmentMessages result(problem_);
    double log_z = -optimum_.cost;
    for (const LeaveOneOutSum& column : columns_) log_z += std::log(column.total());
    std::vector<double> row_messages(problem_.columns);
    for (int row = 0; row < problem_.rows; ++row) {
      const double log_total = std::log(gather_row(row).total());
      log_z += log_total;
      for (const Pair& pair : get_pairs(row)) {
        log_z -= std::log1p(pair.to_column /
                            columns_[pair.column].without(row_messages[pair.column] = pair.to_column));
      }
      const double row_offset = result.unmatched[row] = log_total - optimum_.row_duals[row];
      problem_.for_each_entry(row, [&](Index entry, int column) {
        const double other_rows = columns_[column].without(std::exchange(row_messages[column], 0));
        result.entries[entry] = row_offset - optimum_.column_duals[column] + std::log(other_rows);
      });
    }
    for (double& message : result.entries) message -= log_z;
    for (double& message : result.unmatched) message -= log_z;
    return result;
  }

 private:
  struct Pair {
    double weight = 0;
    double to_column = 0;
    double probability = 0;
    int column = 0;
  };
  struct Row {
    Index end = 0;
    double unmatched = 0;
  };

  static double to_weight(double reduced_cost) {
    return std::exp(-std::clamp(reduced_cost, 0.0, max_reduced_cost));
  }

  std::span<Pair> get_pairs(int row) {
    return {pairs_.data() + (row > 0 ? rows_[row - 1].end : 0), pairs_.data() + rows_[row].end};
  }

  // Writes the weight of each choice of a row, given the messages of the columns, and returns their sum.
  LeaveOneOutSum gather_row(int row) {
    LeaveOneOutSum sum{.remainder = rows_[row].unmatched};
    double* term = terms_.at_least(std::ssize(get_pairs(row)));
    for (const Pair& pair : get_pairs(row))
      sum.add(*term++ = pair.weight / columns_[pair.column].without(pair.to_column));
    return sum;
  }

  const AssignmentProblem& problem_;
  const Assignment& optimum_;
  LargeVector<Pair> pairs_;
  std::vector<Row> rows_;
  std::vector<LeaveOneOutSum> empty_columns_;
  std::vector<LeaveOneOutSum> columns_;
  std::vector<LeaveOneOutSum> next_columns_;
  Buffer<double> terms_;
};

}  // namespace

BetheMessages bethe_sum_messages(const SolvedProblem& solved, const BetheOptions& options,
                                 const Interrupt& interrupt) {
  require(solved.optimum().outcome == Assignment::Outcome::optimal,
          "belief propagation requires an assignment problem that was solved to optimality");
  BethePropagation propagation(solved.problem(), solved.optimum());
  IterationDriver driver(
      interrupt.get_context(),
      {.solver = interrupt.solver, .max_iterations = options.iterations, .tolerance = options.tolerance});
  const Stop stop = driver.run([&] { return IterationOutcome{.residual = propagation.sweep()}; });
  return {propagation.compute_messages(), driver.iteration_count(), stop};
}

}  // namespace factorloom
