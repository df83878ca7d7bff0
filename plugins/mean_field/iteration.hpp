#pragma once

#include "factorloom/runtime/iteration.hpp"
#include "factorloom/solvers/mean_field.hpp"

namespace factorloom::mean_field {

/// Calls `update()`, which returns the maximum change of a probability, up to `max_iterations` times. Sets
/// `iterations` and `stopped_by` of `result`.
template <class Update>
void run_updates(const Run& run, const MeanFieldOptions& options, Index max_iterations, Result& result,
                 const Update& update) {
  IterationDriver driver(
      run, {.max_iterations = max_iterations, .tolerance = options.tolerance > 0 ? options.tolerance : -1});
  result.stopped_by = driver.run([&] {
    const double change = update();
    const Index count = driver.iteration_count() + 1;
    run.report({.solver = "mean_field",
                .iteration = count,
                .residual = change,
                .fraction_done = static_cast<double>(count) / static_cast<double>(options.iterations)});
    return IterationOutcome{change};
  });
  result.iterations = driver.iteration_count();
}

}  // namespace factorloom::mean_field
