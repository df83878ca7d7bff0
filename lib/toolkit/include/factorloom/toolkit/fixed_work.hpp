// Functions that keep a time limit despite uninterruptible work, such as the setup and the result of a large
// model. All work is in estimated nanoseconds.
#pragma once

#include "factorloom/solver.hpp"

namespace factorloom {

/// Returns whether `work` would finish within the time limit and its tolerance.
bool has_time_for(const Run& run, double work);

/// Returns the run's limits, with the time for `work` subtracted.
Control leaving_time_for(const Run& run, double work);

/// Returns the verdict of a solver that has no time to plan. Its result is `unknown`.
Verdict too_late(Fit fit);

struct FixedWork {
  double least = 0;  ///< the work of a first call that is interrupted immediately
  double last = 0;   ///< the work that may follow an interruption
};

/// Wraps an engine. It returns `unknown` immediately if there is no time for `work.least`, and otherwise
/// interrupts the engine early enough for `work.last`. If the engine throws `Interrupted`, the result is also
/// `unknown`.
Engine keeping_time(FixedWork work, Engine engine);

/// The maximum cost of one call for the specialized messages of a high-arity factor. Other factors count as
/// zero.
struct WideFactorCost {
  double work = 0;
  double bytes = 0;
};
WideFactorCost wide_factor_cost(const Model& model, Semiring semiring);

}  // namespace factorloom
