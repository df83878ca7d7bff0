#pragma once

#include "factorloom/runtime/incumbent.hpp"
#include "factorloom/runtime/run_context.hpp"

namespace factorloom {

/// What one iteration tells the driver.
struct IterationOutcome {
  double residual = infinity;  ///< the largest change in messages or marginals, if the method has one
  std::optional<Stop> stop{};  ///< set if the method's own criterion ends the loop
};

/// The loop that all iterative solvers share. It counts iterations, reports progress after each, and stops on
/// a proof, convergence, the iteration limit, the deadline or cancellation, in that order of priority.
class IterationDriver {
 public:
  struct Settings {
    std::string_view solver;  ///< for progress reports; empty reports nothing
    Index max_iterations = std::numeric_limits<Index>::max();
    double tolerance = -1;                 ///< a residual up to this is `Stop::converged`
    const Incumbent* incumbent = nullptr;  ///< gives the reported energy and bound, and `Stop::finished`
  };

  /// The context, the solver name and the incumbent must outlive the driver.
  IterationDriver(const RunContext& context, const Settings& settings)
      : context_(context), settings_(settings) {}

  /// Calls `step()`, which returns an `IterationOutcome`, until there is a reason to stop, and returns that
  /// reason. A step that throws `Interrupted` is not counted. A second call continues the count.
  template <class Step>
  Stop run(Step&& step) {
    try {
      std::optional<Stop> stop = find_stop({});
      while (!stop) stop = finish_iteration(step());
      return *stop;
    } catch (const Interrupted& interrupted) {
      return interrupted.cause;
    }
  }

  /// The number of completed iterations.
  Index iteration_count() const { return iteration_count_; }

 private:
  std::optional<Stop> find_stop(const IterationOutcome& outcome) const;
  std::optional<Stop> finish_iteration(const IterationOutcome& outcome);

  const RunContext& context_;
  Settings settings_;
  Index iteration_count_ = 0;
};

}  // namespace factorloom
