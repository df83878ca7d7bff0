#include "factorloom/solvers/mean_field.hpp"

#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/registry.hpp"
#include "factorloom/toolkit/fixed_work.hpp"
#include "factorloom/toolkit/interruptible_scope.hpp"
#include "factorloom/toolkit/unaries.hpp"
#include "field_updates.hpp"
#include "iteration.hpp"
#include "marginals.hpp"
#include "resource_plan.hpp"

namespace factorloom {
namespace mean_field {
namespace {

bool has_infeasible_variable(const Run& run) {
  const LabelTable unaries = gather_unaries(run.model(), run.query().evidence);
  for (Variable v = 0; v < unaries.size(); ++v) {
    if (std::ranges::min(unaries[v]) == infinity) return true;
  }
  return false;
}

Structure build_structure(const Run& run, const MeanFieldOptions& options) {
  const InterruptibleScope interruptible(run);
  return {run.model(), options.schedule};
}

class MeanFieldEngine {
 public:
  MeanFieldEngine(const Run& run, const MeanFieldOptions& options)
      : options_(options), structure_(build_structure(run, options)) {}

  Result solve(const Run& run) const {
    const ResourcePlan resources(run, options_);
    const bool has_filters = resources.build_filters();
    const Mode mode = !has_filters             ? Mode::unaries_only
                      : resources.can_stream() ? Mode::streamed
                                               : Mode::stored;
    // If possible, the last sweep of a MAP query computes the energy instead of the free energy.
    const bool rounded = mode == Mode::streamed && run.query().task == Task::map && is_all_potts();
    Result result{.status = Status::approximate,
                  .stopped_by = Stop::iterations,
                  .energy_is_filtered = resources.is_filtered()};
    const std::optional<double> value = resources.uses_float() ? infer<float>(run, mode, rounded, result)
                                                               : infer<double>(run, mode, rounded, result);
    if (value && std::isnan(*value)) {
      require(has_infeasible_variable(run),
              "mean field overflowed; smaller energies or precision=float64 may help");
      return {.status = Status::infeasible};
    }
    if (!has_filters) {
      result.stopped_by = run.interrupted().value_or(Stop::time);
      result.energy = std::nan("");
      return result;
    }
    if (rounded) {
      result.energy = *value;
      return result;
    }
    if (value == infinity && run.query().task != Task::map) {
      return {.status = Status::unknown, .stopped_by = result.stopped_by, .iterations = result.iterations};
    }
    if (value && *value < infinity) {
      result.log_z = -*value;
      if (!resources.is_filtered() && !resources.uses_float() && !options_.self_messages)
        result.log_z_lower = -*value;
    }
    if (result.energy_is_filtered) result.energy = run.model().energy(result.labels);
    return result;
  }

 private:
  bool is_all_potts() const {
    return std::ranges::all_of(structure_.regions.within.arcs(),
                               [](const KernelArc& arc) { return arc.factor->compatibility().empty(); });
  }

  template <class T>
  std::optional<double> infer(const Run& run, Mode mode, bool rounded, Result& result) const {
    double last_time = run.seconds();
    Marginals<T> marginals(run, structure_, options_, mode);
    if (run.query().task == Task::marginals) result.marginals = LabelTable(structure_.layout);
    result.labels.resize(run.model().variable_count());

    const Index final_iterations = mode == Mode::streamed ? 1 : 0;
    run_updates(run, options_, options_.iterations - final_iterations, result, [&] {
      // Writing the result and computing its energy cost about two more iterations.
      const double last_duration = run.seconds() - std::exchange(last_time, run.seconds());
      if (run.seconds_left() < 3 * last_duration) throw Interrupted{Stop::time};
      const double change = marginals.iterate();
      if (change == infinity) throw_if_interrupted(run);
      return final_iterations == 0 ? change : infinity;
    });
    result.iterations += final_iterations;
    return marginals.finish(
        {result.labels.data(), result.marginals.empty() ? nullptr : result.marginals.flat().data(), rounded});
  }

  MeanFieldOptions options_;
  Structure structure_;
};

}  // namespace
}  // namespace mean_field

void MeanFieldOptions::read(OptionReader& reader) {
  reader.read("schedule", schedule, {"convergent", "parallel", "blocks"}, "the order of updates");
  reader.read("iterations", iterations, "the maximum number of updates of each variable",
              OptionRange::at_least(0));
  reader.read("tolerance", tolerance,
              "the maximum change of a probability at convergence; 0 runs all iterations",
              OptionRange::at_least(0));
  reader.read("self_messages", self_messages, "include the i = j term of each kernel, as in DenseCRF");
  reader.read("precision", precision, {"automatic", "float32", "float64"},
              "the floating-point type of marginals and filters");
}

MeanField::MeanField(const MeanFieldOptions& options) : options_(validate_options(options)) {}

Verdict MeanField::plan(const Run& run) const {
  const Task task = run.query().task;
  if (task != Task::map && task != Task::marginals && task != Task::log_z) {
    return Verdict::unsupported("it supports only MAP, marginals and log Z");
  }
  if (run.query().factor_marginals) return Verdict::unsupported("it does not support factor marginals");
  if (mean_field::is_field_model(run.model())) return mean_field::plan_fields(run, options_);
  const mean_field::ResourcePlan resources(run, options_);
  const double high_arity_work = wide_factor_cost(run.model(), Semiring::sum).work;
  return {.fit = Fit::approximate,
          .reason = resources.is_filtered() ? "independent marginals, with Gaussian factors filtered"
                                            : "independent marginals",
          .memory = 1.04 * resources.memory(),  // large arrays are rounded up to huge pages
          .work = resources.work() * static_cast<double>(options_.iterations + 2),
          .engine = keeping_time({2 * high_arity_work, 2 * high_arity_work},
                                 engine_with<mean_field::MeanFieldEngine>(options_)),
          .reusable = true};
}

}  // namespace factorloom
