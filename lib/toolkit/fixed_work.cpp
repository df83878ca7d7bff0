#include "factorloom/toolkit/fixed_work.hpp"

#include <algorithm>

#include "factorloom/factors/all_different.hpp"
#include "factorloom/runtime/work_counter.hpp"

namespace factorloom {
namespace {

// Returns half of the allowed overrun of the time limit, in seconds. It lets small models finish under any
// limit.
double get_tolerated_delay(const Run& run) { return std::max(0.025, run.control().time_limit / 20); }

}  // namespace

bool has_time_for(const Run& run, double work) {
  constexpr double negligible_work = 5e6;  // is accepted even after the deadline
  return work <= negligible_work || work / 1e9 <= run.seconds_left() + get_tolerated_delay(run);
}

Control leaving_time_for(const Run& run, double work) {
  Control control = run.nested();
  control.time_limit =
      std::max(0.0, control.time_limit - std::max(0.0, work / 1e9 - get_tolerated_delay(run)));
  return control;
}

Verdict too_late(Fit fit) {
  return {
      .fit = fit,
      .reason = "the time limit is too short to set it up",
      .work = infinity,
      .engine = [](const Run& run) { return Result{.stopped_by = run.interrupted().value_or(Stop::time)}; }};
}

Engine keeping_time(FixedWork work, Engine engine) {
  return [work, engine = std::move(engine)](const Run& run) mutable {
    if (!has_time_for(run, work.least)) return Result{.stopped_by = Stop::time};
    work.least = std::min(work.least, work.last);
    try {
      if (work.last / 1e9 <= get_tolerated_delay(run)) return engine(run);
      const Control control = leaving_time_for(run, work.last);
      return engine(Run(run.model(), run.query(), control));
    } catch (const Interrupted& interrupted) {
      return Result{.stopped_by = interrupted.cause};
    }
  };
}

WideFactorCost wide_factor_cost(const Model& model, Semiring semiring) {
  constexpr std::size_t min_high_arity = 64;
  WideFactorCost cost;
  for (const Group& group : model.groups()) {
    if (group.scopes.list() == nullptr || group.potential->as<Table>() != nullptr) continue;
    const bool is_assignment = group.potential->as<AllDifferent>() != nullptr;
    group.scopes.for_each([&](Index, Scope scope) {
      if (scope.size() < min_high_arity) return;
      const auto arity = static_cast<double>(scope.size());
      double values = 0;
      for (const Variable v : scope) values += model.label_count(v);
      const double per_value =
          is_assignment ? 20 * std::log2(arity) : (semiring == Semiring::sum ? 10 : 3) * std::log2(arity);
      cost = {std::max(cost.work, per_value * values),
              std::max(cost.bytes,
                       semiring == Semiring::sum ? 80 * values + 300 * arity : 40 * values + 40 * arity)};
    });
  }
  return cost;
}

}  // namespace factorloom
