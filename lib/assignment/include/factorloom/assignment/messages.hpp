// The messages to each choice of each row of `solved.problem()`. A message excludes the cost of the choice
// itself: adding that gives the minimum total with this choice, or -ln of the summed weight. No row may list
// a column twice.
#pragma once

#include <optional>

#include "factorloom/assignment/solved_problem.hpp"

namespace factorloom {

struct AssignmentMessages {
  /// Sets all messages to infinity.
  explicit AssignmentMessages(const AssignmentProblem& problem)
      : entries(problem.costs.size(), infinity), unmatched(problem.rows, infinity) {}

  LargeVector<double> entries;    ///< in the layout of the costs
  LargeVector<double> unmatched;  ///< by row
};

/// Returns exact min-sum messages, by shortest paths in the residual graph of the optimum, in about the time
/// of `rows` passes over the entries. Returns nothing if it or the solve was interrupted.
std::optional<AssignmentMessages> min_messages(const SolvedProblem& solved, const Interrupt& interrupt = {});

/// Exact sums are permanents: with k rows or columns on the smaller side, they take 2^k steps for each member
/// of the larger side. Returns whether k is at most 20 and the steps are at most 2^26.
bool can_sum_exactly(int rows, int columns);
/// Returns exact sum-product messages, or nothing if interrupted. Throws `Refusal` unless `can_sum_exactly`.
std::optional<AssignmentMessages> exact_sum_messages(const SolvedProblem& solved,
                                                     const Interrupt& interrupt = {});

struct BetheOptions {
  Index iterations = 1000;
  double tolerance = 1e-7;  ///< the maximum change of a probability at convergence
};

struct BetheMessages {
  AssignmentMessages messages;
  Index iterations = 0;
  Stop stopped_by = Stop::converged;
};

/// Returns approximate sum-product messages, by belief propagation on the pairs (Williams and Lau 2014),
/// normalized by the Bethe free energy. The problem must be feasible, because its optimal duals scale the
/// weights.
BetheMessages bethe_sum_messages(const SolvedProblem& solved, const BetheOptions& options = {},
                                 const Interrupt& interrupt = {});

}  // namespace factorloom
