#include "factorloom/flow/exactness.hpp"

#include "factorloom/error.hpp"

namespace factorloom {

std::function<bool()> make_interrupt_callback(const Run& run, std::string_view solver) {
  return [&run, solver] {
    run.report({.solver = solver});
    return run.interrupted().has_value();
  };
}

Result make_cut_result(const Run& run, bool finished, std::vector<Label> labels) {
  for (const auto [variable, label] : run.query().evidence) labels[variable] = label;
  return {.status = finished ? Status::exact : Status::approximate,
          .stopped_by = finished ? Stop::finished : run.interrupted().value_or(Stop::cancelled),
          .labels = std::move(labels),
          .iterations = 1};
}

bool is_numerically_reliable(const Run& run, const Result& result, double rounding_scale) {
  return result.status != Status::exact ||
         is_negligible(rounding_scale, run.model().energy(result.labels) - run.scale().constant);
}

void apply_rounding_error(const Run& run, double rounding_error, Result& result) {
  if (result.status != Status::exact || rounding_error == 0) return;
  result.status = Status::approximate;
  result.lower_bound = run.model().energy(result.labels) - 2 * rounding_error;
}

void apply_rounding_error(const Run& run, double rounding_error, Verdict& verdict) {
  if (gap_is_closed(run.scale().constant, run.scale().constant - 2 * rounding_error, run.scale())) return;
  verdict.fit = Fit::approximate;
  verdict.reason += fmt::format(", to within a rounding error of {:.2g}", 2 * rounding_error);
}

}  // namespace factorloom
