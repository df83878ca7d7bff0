#pragma once

#include "factorloom/run.hpp"
#include "factorloom/runtime/iteration.hpp"

namespace factorloom::dual {

/// The incumbent and the iteration count, which all stages of the solver share.
class SolverState {
 public:
  /// The run must outlive this object.
  SolverState(const Run& run, Index max_iterations);

  double energy() const { return incumbent_.energy(); }
  double bound() const { return incumbent_.lower_bound(); }

  /// Evaluates a labeling, keeps it if it is the best so far, and returns its energy.
  double update_incumbent(Labels labels);
  /// Raises the lower bound and reports progress. Infinity proves that the model is infeasible.
  void raise_bound(double bound);
  void count_iteration() { ++iteration_count_; }
  /// Calls `step(iteration)` with 1, 2, ... until it returns true or `must_stop` holds.
  template <class Step>
  void iterate(Step&& step) {
    IterationDriver driver(run_,
                           {.max_iterations = max_iterations_ - iteration_count_, .incumbent = &incumbent_});
    driver.run([&] {
      count_iteration();
      return step(driver.iteration_count() + 1) ? IterationOutcome{.stop = Stop::converged}
                                                : IterationOutcome();
    });
  }

  /// Returns the magnitude of an energy without the model's constant terms, for relative thresholds.
  double get_magnitude(double energy) const { return std::abs(energy - run_.scale().constant); }
  bool is_proven() const { return incumbent_.is_proven(); }
  bool gap_is_within(double fraction) const {
    return bound() > -infinity && energy() - bound() <= fraction * get_magnitude(bound());
  }
  bool is_out_of_iterations() const { return iteration_count_ >= max_iterations_; }
  bool must_stop() const { return is_proven() || is_out_of_iterations() || run_.interrupted(); }

  /// Returns whether a step that cannot be interrupted fits the time limit. If not, the solver must stop.
  bool has_time_for(double nanoseconds) {
    out_of_time_ = !run_.interrupted() && run_.seconds_left() < 1e-9 * nanoseconds;
    return !out_of_time_ && !run_.interrupted();
  }

  Result release_result();

 private:
  const Run& run_;
  Incumbent incumbent_;
  Index max_iterations_;
  Index iteration_count_ = 0;
  bool out_of_time_ = false;
};

}  // namespace factorloom::dual
