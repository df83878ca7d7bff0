#include "factorloom/solver.hpp"

#include <algorithm>

#include "energy_statistics.hpp"
#include "factorloom/error.hpp"
#include "factorloom/kernels/parallel.hpp"
#include "normalization.hpp"

namespace factorloom {
namespace {

bool has_conflicting_observations(Evidence evidence) {
  std::ranges::sort(evidence, {}, &Observation::variable);
  return std::ranges::adjacent_find(evidence, [](const Observation& a, const Observation& b) {
           return a.variable == b.variable && a.label != b.label;
         }) != evidence.end();
}

void finalize_optimum(const Run& run, bool is_normalized, Result& result) {
  if (result.energy == infinity) {
    const bool proven = result.status == Status::exact || result.lower_bound == infinity;
    result.status = proven ? Status::infeasible : Status::unknown;
    return;
  }
  const bool bound_decides = run.query().task == Task::map && !result.energy_is_filtered && !is_normalized;
  if (is_normalized) result.lower_bound = std::min(result.lower_bound, result.energy);
  if (bound_decides && gap_is_closed(result.energy, result.lower_bound, run.scale()))
    result.status = Status::exact;
  // Rounding can lift a bound just above the energy. A bound that is far above stays, for tests to see.
  const bool no_bound = result.lower_bound == -infinity;
  if (result.status == Status::exact &&
      (no_bound || gap_is_closed(result.lower_bound, result.energy, run.scale()))) {
    result.lower_bound = result.energy;
  }
}

// An infinite sum of finite energies cannot be told from a forbidden labeling, so it is an error.
void require_no_overflow(const Run& run, const Result& result) {
  const bool is_finite = result.energy > -infinity && result.log_z.value_or(0) < infinity;
  const bool has_no_solution =
      result.status == Status::infeasible || (result.status == Status::unknown && !run.interrupted());
  if (run.is_nested() || (is_finite && !has_no_solution)) return;
  const auto statistics = get_energy_statistics(run.model());
  require(!statistics->may_overflow(),
          "the sum of the model's energies overflows a double: finite terms reach {:g}. Scale them down, and "
          "use infinity to forbid a labeling",
          std::min(statistics->max_magnitude, std::numeric_limits<double>::max()));
}

std::string describe_memory_excess(const Run& run, double bytes) {
  return fmt::format("it needs {}, above the memory limit of {}", format_bytes(bytes),
                     format_bytes(run.control().memory_limit));
}

Verdict apply_memory_limit(const Run& run, Verdict verdict) {
  if (verdict.fit == Fit::unsupported || verdict.memory <= run.control().memory_limit) return verdict;
  return {
      .reason = describe_memory_excess(run, verdict.memory), .memory = verdict.memory, .work = verdict.work};
}

// A small model is planned under any limit, so that its result does not depend on the load of the machine.
bool is_planning_interruptible(const Run& run) {
  if (!run.has_time_limit() && run.control().cancel == nullptr) return false;
  constexpr double max_small_entries = 1 << 17;
  const Model& model = run.model();
  auto entries = static_cast<double>(model.total_label_count() + 4 * model.factor_count());
  for (const Group& group : model.groups()) {
    if (entries > max_small_entries) break;
    group.scopes.for_each_representative([&](Index, Scope scope) {
      double group_entries = group.scopes.represented_count();
      for (const Variable v : scope) group_entries *= model.label_count(v);
      entries += group_entries;
    });
  }
  return entries > max_small_entries;
}

[[noreturn]] void reject_problem(const Solver& solver, std::string_view reason) {
  throw Refusal(fmt::format("{} cannot solve this problem: {}", solver.name(), reason));
}

Result run_engine(const Solver& solver, const Run& run, const Engine& engine) {
  if (has_conflicting_observations(run.query().evidence)) return {.status = Status::infeasible};
  const ThreadLimit threads(run.control().threads);
  const ThreadResources resources{.memory = run.memory()};
  const ResourceScope scope(resources);
  try {
    return engine(run);
  } catch (const Interrupted& interrupted) {
    return {.stopped_by = interrupted.cause};
  } catch (const MemoryLimitExceeded& exceeded) {
    reject_problem(solver, describe_memory_excess(run, exceeded.required_bytes));
  }
}

std::string explain_unknown(const Run& run, const Result& result) {
  if (result.stopped_by == Stop::cancelled) return "the solve was cancelled before it had a solution";
  if (result.stopped_by == Stop::time)
    return fmt::format("the time limit of {:.3g} s ended before there was a solution; raise it",
                       run.control().time_limit);
  return fmt::format(
      "{} found no allowed labeling and did not prove that there is none; give an allowed labeling as the "
      "start, or try another solver",
      result.solver);
}

// Applies the rules stated at `Engine`.
void finalize_result(const Run& run, bool is_normalized, Result& result) {
  const Task task = run.query().task;
  if (result.has_answer()) {
    for (Labeling& labeling : result.labelings) labeling.energy = run.energy(labeling.labels);
    if (task == Task::m_best && !result.labelings.empty()) {
      std::ranges::stable_sort(result.labelings, {}, &Labeling::energy);
      result.labels = result.labelings.front().labels;
    }
    if (task != Task::marginal_map && !result.energy_is_filtered) {
      const bool has_labels = std::ssize(result.labels) == run.model().variable_count();
      if (!has_labels && result.status == Status::exact && get_semiring(task) == Semiring::min &&
          task != Task::m_best) {
        fail("solver {} claims an optimum but returned no labeling", result.solver);
      }
      result.energy = has_labels ? run.energy(result.labels) : infinity;
    }
    if (get_semiring(task) == Semiring::min) finalize_optimum(run, is_normalized, result);
    if (result.status == Status::exact && result.log_z) {
      result.log_z_lower = result.log_z_upper = *result.log_z;
      if (*result.log_z == -infinity) result.status = Status::infeasible;
    }
  }
  require_no_overflow(run, result);
  if (result.status == Status::infeasible) {
    result = {.status = Status::infeasible, .solver = result.solver, .lower_bound = infinity};
    result.log_z = result.log_z_upper = -infinity;
  } else if (result.status == Status::unknown) {
    result.labels.clear();
    result.energy = infinity;
    if (result.message.empty()) result.message = explain_unknown(run, result);
  }
  if (result.status != Status::unknown) result.message.clear();
}

}  // namespace

std::string_view to_string(Fit fit) {
  constexpr std::string_view names[] = {"exact", "approximate", "unsupported"};
  return names[static_cast<int>(fit)];
}

bool is_reusable(const Verdict& verdict, const Run& run) {
  return verdict.reusable && verdict.revision.matches(run.revision(), Dependency::factors) &&
         !needs_normalization(run);
}

std::string format_bytes(double bytes) {
  for (const std::string_view unit : {"bytes", "KB", "MB", "GB", "TB"}) {
    if (bytes < 999.5) return fmt::format("{:.3g} {}", bytes, unit);
    bytes /= 1024;
  }
  return "over 999 TB";
}

Verdict Solver::check_without_normalizing(const Run& run) const {
  try {
    return apply_memory_limit(run, plan(run));
  } catch (const Refusal& refusal) {
    return Verdict::unsupported(refusal.what());
  } catch (const MemoryLimitExceeded& exceeded) {
    return {.reason = describe_memory_excess(run, exceeded.required_bytes),
            .memory = exceeded.required_bytes};
  } catch (const Interrupted& interrupted) {
    return {.fit = Fit::approximate,
            .reason = "planning was interrupted",
            .work = infinity,
            .engine = [stop = interrupted.cause](const Run&) { return Result{.stopped_by = stop}; }};
  }
}

Verdict Solver::check(const Run& run) const {
  const ThreadLimit threads(run.control().threads);
  const ThreadResources resources{.memory = run.memory(),
                                  .planning_deadline = is_planning_interruptible(run) ? &run : nullptr};
  const ResourceScope scope(resources);
  Verdict verdict = needs_normalization(run) ? apply_memory_limit(run, plan_normalized(*this, run))
                                             : check_without_normalizing(run);
  verdict.revision = run.revision();
  return verdict;
}

Result Solver::solve(const Run& run, const Verdict& verdict) const {
  if (verdict.revision.identity != 0 && !run.is_nested() &&
      !verdict.revision.matches(run.revision(), Dependency::values) && !is_reusable(verdict, run)) {
    return solve(run, check(run));
  }
  if (verdict.fit == Fit::unsupported) reject_problem(*this, verdict.reason);
  Result result = run_engine(*this, run, verdict.engine);
  if (result.solver.empty()) result.solver = name();
  finalize_result(run, verdict.is_normalized, result);
  result.seconds = run.seconds();
  return result;
}

Verdict Solver::check(const Model& model, const Query& query, const Control& control) const {
  return check(Run(model, query, control));
}

Result Solver::solve(const Model& model, const Query& query, const Control& control) const {
  const Run run(model, query, control);
  return solve(run, check(run));
}

}  // namespace factorloom
