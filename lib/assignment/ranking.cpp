#include <algorithm>
#include <queue>

#include "factorloom/assignment/solved_problem.hpp"
#include "residual.hpp"

namespace factorloom {
namespace {

// The unranked assignments are partitioned into subproblems, each defined by a chain of constraints. The
// optimum of each subproblem is already ranked, so the next assignment is the cheapest of their second-best
// ones.
class Ranking {
 public:
  Ranking(const AssignmentProblem& problem, Assignment best, const Interrupt& interrupt)
      : edited_(problem), interrupt_{interrupt.context}, counter_(interrupt_.make_counter()) {
    ranked_.push_back(std::move(best));
    add_subproblem(no_constraint, 0);
  }

  std::vector<Assignment> release_assignments() { return std::move(ranked_); }

  // Splits a subproblem on whether a row keeps its choice in the optimum. Returns false if none is left.
  bool rank_next() {
    if (subproblems_.empty() || counter_.is_stopped()) return false;
    const Subproblem subproblem = subproblems_.top();
    subproblems_.pop();
    const int column = ranked_[subproblem.best].column_of_row[subproblem.row];

    Assignment next = solve_assignment(
        apply_constraints(add_constraint({subproblem.constraint, subproblem.row, column, false})),
        interrupt_);
    if (next.outcome != Assignment::Outcome::optimal) return false;
    ranked_.push_back(std::move(next));
    add_subproblem(applied_, std::ssize(ranked_) - 1);

    apply_constraints(add_constraint({subproblem.constraint, subproblem.row, column, true}));
    add_subproblem(applied_, subproblem.best);
    return true;
  }

 private:
  static constexpr Index no_constraint = -1;
  struct Constraint {
    Index parent = no_constraint;
    int row = 0;
    int column = 0;
    bool is_forced = false;
  };
  struct Subproblem {
    double second_cost = 0;
    Index constraint = no_constraint;
    Index best = 0;
    int row = 0;  // differs between the best and the second-best

    bool operator<(const Subproblem& other) const { return second_cost > other.second_cost; }
  };

  Index add_constraint(const Constraint& constraint) {
    constraints_.push_back(constraint);
    return std::ssize(constraints_) - 1;
  }

  const AssignmentProblem& apply_constraints(Index last) {
    for (Index r = applied_; r != no_constraint; r = constraints_[r].parent)
      edited_.restore(constraints_[r].row);
    for (Index r = applied_ = last; r != no_constraint; r = constraints_[r].parent) {
      const Constraint& constraint = constraints_[r];
      constraint.is_forced ? edited_.set_other_choices(constraint.row, constraint.column, infinity)
                           : edited_.set_choice(constraint.row, constraint.column, infinity);
    }
    return edited_.problem();
  }

  // Constraints preserve dual feasibility, so the duals of the subproblem's optimum remain valid.
  void add_subproblem(Index constraint, Index best) {
    const auto change =
        assignment::ResidualGraph(edited_.problem(), ranked_[best]).find_cheapest_change(counter_);
    if (change.row >= 0)
      subproblems_.push({ranked_[best].cost + change.extra_cost, constraint, best, change.row});
  }

  EditableProblem edited_;
  Interrupt interrupt_;  // reports no progress
  WorkCounter counter_;
  std::vector<Assignment> ranked_;
  std::vector<Constraint> constraints_;
  Index applied_ = no_constraint;
  std::priority_queue<Subproblem> subproblems_;
};

}  // namespace

std::vector<Assignment> best_assignments(const AssignmentProblem& problem, Index count,
                                         const Interrupt& interrupt) {
  const SolvedProblem solved(problem, interrupt);
  if (count < 1 || solved.optimum().outcome != Assignment::Outcome::optimal) return {};
  if (count == 1) return {solved.to_original_costs(solved.optimum())};
  const RunContext& context = interrupt.get_context();
  Ranking ranking(solved.problem(), solved.optimum(), interrupt);
  for (Index done = 1; done < count && !context.interrupted() && ranking.rank_next(); ++done) {
    if (!interrupt.solver.empty())
      context.report({.solver = interrupt.solver, .fraction_done = 1.0 * done / count});
  }
  // Rounding errors may have misordered nearly equal costs.
  std::vector<Assignment> ranked = ranking.release_assignments();
  std::stable_sort(ranked.begin() + 1, ranked.end(),
                   [](const auto& a, const auto& b) { return a.cost < b.cost; });
  for (Assignment& next : ranked) next = solved.to_original_costs(std::move(next));
  return ranked;
}

}  // namespace factorloom
