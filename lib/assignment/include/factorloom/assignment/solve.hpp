#pragma once

#include <vector>

#include "factorloom/assignment/problem.hpp"
#include "factorloom/runtime/work_counter.hpp"

namespace factorloom {

struct Assignment {
  enum class Outcome : std::uint8_t { optimal, infeasible, interrupted };

  Outcome outcome = Outcome::infeasible;
  std::vector<int> column_of_row;  ///< -1 for an unmatched row
  double cost = infinity;          ///< also infinite if an interrupted search found no allowed assignment
  double lower_bound = -infinity;

  /// The dual certificate, up to rounding: row_duals[i] + column_duals[j] is at most the cost of the pair, no
  /// dual exceeds its unmatched cost, and all duals sum to the lower bound. Both are empty if the problem is
  /// infeasible.
  std::vector<double> row_duals;
  std::vector<double> column_duals;
};

/// The run whose deadline interrupts a computation and which receives its progress. The default has neither.
struct Interrupt {
  const RunContext* context = nullptr;  ///< may be null, and must otherwise outlive the computation
  std::string_view solver;              ///< the name in progress reports; empty reports nothing

  const RunContext& get_context() const;
  /// Returns a counter in which reading one entry is one unit of work.
  WorkCounter make_counter() const;
};

/// Returns an assignment of minimum cost. Throws on a malformed problem.
///
/// Shortest augmenting paths (Jonker and Volgenant 1987) solve easy problems. When the paths grow long, an
/// auction with epsilon scaling (Bertsekas 1988) brings the duals close to optimal, and paths finish exactly.
Assignment solve_assignment(const AssignmentProblem& problem, const Interrupt& interrupt = {});

/// Returns the `count` allowed assignments of lowest cost in ascending order, or fewer if there are no more
/// or the search is interrupted. Only the duals of the first are a certificate. The partitioning is that of
/// Chegireddy and Hamacher (1987).
std::vector<Assignment> best_assignments(const AssignmentProblem& problem, Index count,
                                         const Interrupt& interrupt = {});

/// Returns an upper bound on the bytes that `solve_assignment` allocates.
double estimate_assignment_bytes(int row_count, int column_count, Index entry_count);

}  // namespace factorloom
