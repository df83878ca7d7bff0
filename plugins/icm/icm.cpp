#include "factorloom/solvers/icm.hpp"

#include "factorloom/runtime/iteration.hpp"
#include "factorloom/search/conditional_evaluator.hpp"
#include "factorloom/toolkit/fixed_work.hpp"
#include "factorloom/toolkit/unaries.hpp"

namespace factorloom {
namespace {

Result descend(const Run& run, const IcmOptions& options) {
  WorkCounter counter(run);
  search::ConditionalEvaluator evaluator(run, counter);
  std::vector<Label>& labels = evaluator.labels;
  bool has_restarted = false;
  IterationDriver driver(run, {.solver = "icm", .max_iterations = options.iterations});
  const Stop stop = driver.run([&] {
    bool has_changed = false;
    bool is_forbidden = false;
    for (Variable v = 0; v < std::ssize(labels); ++v) {
      const auto energies = evaluator.compute_energies(v);
      is_forbidden |= evaluator.has_violation();
      if (const Label best = best_label(energies); energies[best] < energies[labels[v]]) {
        labels[v] = best;
        has_changed = true;
      }
    }
    if (!has_changed && is_forbidden && !std::exchange(has_restarted, true)) {
      std::vector<Label> constant = evaluator.find_constant_labeling();
      has_changed = !constant.empty();
      if (has_changed) labels = std::move(constant);
    }
    return has_changed ? IterationOutcome() : IterationOutcome{.stop = Stop::converged};
  });
  return {.status = Status::approximate,
          .stopped_by = stop,
          .labels = std::move(labels),
          .iterations = driver.iteration_count()};
}

}  // namespace

void IcmOptions::read(OptionReader& reader) {
  reader.read("iterations", iterations, "the maximum number of sweeps", OptionRange::at_least(0));
}

Icm::Icm(const IcmOptions& options) : options_(validate_options(options)) {}

Verdict Icm::plan(const Run& run) const {
  if (run.query().task != Task::map) return Verdict::unsupported("it supports only MAP queries");
  const Model& model = run.model();
  return {
      .fit = Fit::approximate,
      .reason = "it finds a labeling that no change of one variable improves",
      .memory = search::ConditionalEvaluator::estimate_memory_bytes(model),
      .work = 5 * search::ConditionalEvaluator::estimate_sweep_time_ns(model),
      .engine = keeping_time({0, search::estimate_evaluation_time_ns(model)},
                             [options = options_](const Run& current) { return descend(current, options); })};
}

}  // namespace factorloom
