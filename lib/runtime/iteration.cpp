#include "factorloom/runtime/iteration.hpp"

namespace factorloom {

std::optional<Stop> IterationDriver::find_stop(const IterationOutcome& outcome) const {
  if (settings_.incumbent != nullptr && settings_.incumbent->is_proven()) return Stop::finished;
  if (outcome.stop) return outcome.stop;
  if (outcome.residual <= settings_.tolerance && iteration_count_ > 0) return Stop::converged;
  if (iteration_count_ >= settings_.max_iterations) return Stop::iterations;
  return context_.interrupted();
}

std::optional<Stop> IterationDriver::finish_iteration(const IterationOutcome& outcome) {
  Progress progress{
      .solver = settings_.solver, .iteration = ++iteration_count_, .residual = outcome.residual};
  if (settings_.incumbent != nullptr) {
    progress.energy = settings_.incumbent->energy();
    progress.lower_bound = settings_.incumbent->lower_bound();
  }
  if (!progress.solver.empty()) context_.report(progress);
  return find_stop(outcome);
}

}  // namespace factorloom
