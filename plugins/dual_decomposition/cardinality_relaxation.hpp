#pragma once

#include <array>

#include "factorloom/solver.hpp"
#include "solver_state.hpp"
#include "subproblems.hpp"

namespace factorloom::dual {

/// The Lagrangian relaxation of one cardinality factor, for a model whose remaining subproblem another solver
/// handles: a cut, a matching, a tree, or any other pairwise model. The dual has a single multiplier.
class CardinalityRelaxation {
 public:
  /// A solution of the subproblem, with its count and its energy at multiplier 0. A fractional one has no
  /// labels.
  struct Point {
    std::vector<Label> labels;
    double count = 0;
    double energy = infinity;
  };
  /// The result of a search: the last solutions whose counts are too low and too high. Either may be missing.
  struct Bracket {
    Point lower;
    Point upper;
    double multiplier = 0;
    double bound = -infinity;  ///< on the labelings that were searched
    bool closed = false;       ///< whether the best multiplier was found
  };

  /// A bound on the subproblem at one multiplier, which bounds its energy at multiplier 0 linearly in the
  /// count.
  struct Line {
    double bound;
    double multiplier;
    double at(double count) const { return bound - multiplier * count; }
  };

  /// Returns null unless the model has this form. `tolerance` is relative to the magnitude of the dual.
  static std::unique_ptr<CardinalityRelaxation> find(const Run& run, double tolerance, SolverState& state);
  CardinalityRelaxation(const Run& run, double tolerance, SolverState& state, const Group& group);

  /// Returns whether the subproblem's solver is exact.
  bool is_exact() const { return verdict_.fit == Fit::exact; }
  /// Returns whether `search` has raised the bound to that of the linear relaxation.
  bool solved_relaxation() const { return solved_relaxation_; }
  /// Returns the count's group, and the convex interval of its cost that holds the best multiplier of
  /// `search`.
  Subproblems::CostRestriction restriction() const { return {group_, &cost_}; }
  /// Returns whether that interval is the entire cost.
  bool is_convex() const {
    return cost_.costs.size() + std::ranges::count(by_count_, infinity) == by_count_.size();
  }
  Index member_count() const { return std::ssize(scope_); }
  Label label() const { return label_; }
  const LabelTable& unaries() const { return unaries_; }

  /// Maximizes the dual, and passes each bound and labeling to the solver state.
  Bracket search();
  /// Does the same from a given multiplier, with some labels of `unaries()` forbidden. It passes on only
  /// labelings.
  Bracket search_within(const LabelTable& unaries, double multiplier);
  /// Returns a lower bound on the subproblem at this multiplier.
  double compute_bound(double multiplier);
  /// Records that every labeling of the subproblem lies on or above one of the lines, and raises the solver's
  /// bound.
  void raise_to_min_line(const std::array<Line, 2>& lines);

 private:
  enum class Goal : std::uint8_t { model, restriction, roof_dual };

  void copy_model(const Group& left_out);
  bool choose_solver();
  Bracket search_from(const LabelTable& unaries, double multiplier, Goal goal);
  /// Solves the subproblem at the current multipliers, and returns a lower bound on it too.
  std::pair<Point, double> solve_subproblem();
  std::pair<Point, double> relax_subproblem();
  double compute_initial_step() const;
  /// Records that the subproblem costs at least `bound` at this multiplier.
  void raise_count_bounds(double bound, double multiplier);
  /// Returns the count whose labelings have the minimum bound, and that bound.
  std::pair<Index, double> find_min_bound_count() const;

  const Run& run_;
  double tolerance_;
  SolverState& state_;
  Scope scope_;
  Label label_;
  int group_;
  std::vector<double> by_count_;
  std::vector<double> count_bounds_;  // by count: a lower bound on the subproblem
  ConvexCost cost_;
  LabelTable unaries_;
  LabelTable lagrangian_unaries_;  // what `subproblem_` borrows
  Model subproblem_;
  std::unique_ptr<Solver> solver_;
  Verdict verdict_;
  bool solved_relaxation_ = false;
};

}  // namespace factorloom::dual
