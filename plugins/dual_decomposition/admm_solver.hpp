#pragma once

#include "active_set.hpp"
#include "multipliers.hpp"
#include "run_projection.hpp"

namespace factorloom::dual {

/// The alternating direction method of multipliers (ADMM), which converges to the linear relaxation (Martins
/// et al., "AD3", 2015). Each factor and count has a local copy of the marginals, which a quadratic penalty
/// ties to those of the variables. An iteration revisits only what has changed.
///
/// Counts and single runs have marginals only for their one label, and find them by projection. Every other
/// factor keeps an active set of the labelings that its oracle has returned.
class AdmmSolver {
 public:
  /// Starts from the current multipliers. `scale` is a typical margin between two labels. The active sets may
  /// grow by `extra_memory_bytes` bytes. After an interruption, here or in an iteration, only the multipliers
  /// are valid.
  AdmmSolver(const Run& run, const Subproblems& subproblems, Multipliers& multipliers, double scale,
             double extra_memory_bytes);

  void iterate();

  /// Returns the variables' marginals.
  const LabelTable& marginals() const { return marginals_; }
  double penalty() const { return penalty_; }
  /// The energy of the current marginals, and the largest amount by which two of them disagree.
  struct PrimalPoint {
    double energy = 0;
    double disagreement = 0;
  };
  PrimalPoint evaluate_primal() const;

 private:
  struct Scratch {
    std::vector<double> values;
    std::vector<double> weights;
    std::vector<double*> marginals;
    std::vector<double*> gradient;
    std::vector<Label> labels;
    RunProjection projection;
  };

  void update_factor(Factor f, Scratch& scratch);
  void start_run(Factor f, Label label);
  void update_run(Factor f, const Convexity& run, Scratch& scratch);
  void update_count(Index c, Scratch& scratch);
  void update_variable(Variable v, Scratch& scratch);
  void adapt_penalty();
  /// Calls `visit(index into the multipliers, label)` for each copy of one of the variable's marginals.
  template <class Visit>
  void for_each_copy(Variable v, Visit&& visit) const;

  const Run& run_;
  const Subproblems& subproblems_;
  Multipliers& multipliers_;
  double penalty_;
  Index max_labelings_;  // in an active set
  Index iterations_ = 0;
  LabelTable marginals_;
  LargeVector<double> copies_;  // the factors' and counts' marginals, laid out like the multipliers
  std::vector<ActiveSet> active_sets_;
  std::vector<double> shifts_;            // by count
  std::vector<double> rise_multipliers_;  // by factor, for single runs
  // Whether the last update changed anything.
  std::vector<char> factor_moved_;
  std::vector<char> member_moved_;
  std::vector<char> variable_moved_;
  // At the last change of the penalty.
  LargeVector<double> old_multipliers_;
  LabelTable old_marginals_;
  Index next_adaptation_ = 10;
};

}  // namespace factorloom::dual
