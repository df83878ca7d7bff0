#include "solver_state.hpp"

#include "factorloom/analysis/cost_quantum.hpp"

namespace factorloom::dual {

SolverState::SolverState(const Run& run, Index max_iterations)
    : run_(run),
      incumbent_(run.scale(), [&run] { return get_cost_quantum(run.model()); }),
      max_iterations_(max_iterations) {}

double SolverState::update_incumbent(Labels labels) {
  const double energy = run_.energy(labels);
  incumbent_.update(labels, energy);
  return energy;
}

void SolverState::raise_bound(double bound) {
  incumbent_.raise_bound(bound);
  run_.report({.solver = "dual_decomposition",
               .iteration = iteration_count_,
               .energy = energy(),
               .lower_bound = incumbent_.lower_bound()});
}

Result SolverState::release_result() {
  const Stop uninterrupted = out_of_time_             ? Stop::time
                             : is_out_of_iterations() ? Stop::iterations
                                                      : Stop::converged;
  const Stop stop = is_proven() ? Stop::finished : run_.interrupted().value_or(uninterrupted);
  return make_result(std::move(incumbent_), stop, iteration_count_);
}

}  // namespace factorloom::dual
