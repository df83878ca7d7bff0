#include "sum_schedule.hpp"

#include <algorithm>

#include "approximation.hpp"
#include "factorloom/error.hpp"
#include "factorloom/kernels/parallel.hpp"
#include "factorloom/toolkit/rounding_margin.hpp"
#include "results.hpp"

namespace factorloom::portfolio {
namespace {

bool refines_both_bounds(const SolverTraits& traits) {
  return traits.is_anytime && traits.bounds_log_z_below && traits.bounds_log_z_above;
}
bool bounds_only_below(const SolverTraits& traits) {
  return traits.bounds_log_z_below && !traits.bounds_log_z_above;
}
bool bounds_only_above(const SolverTraits& traits) {
  return traits.bounds_log_z_above && !traits.bounds_log_z_below;
}

class SumSchedule {
 public:
  SumSchedule(CandidateSet& candidates, const Run& run, double max_work)
      : candidates_(candidates), run_(run), query_(run.query()), max_work_(max_work) {}

  Result solve(std::optional<Candidate> exact) {
    const bool is_timed = run_.has_time_limit();
    // Estimates of work err, and may ignore the cases that hard constraints rule out.
    if (exact && exact->verdict.work > (is_timed ? 2e9 * thread_count() * run_.seconds_left() : max_work_))
      exact.reset();
    const double refining_work = is_timed ? 5e8 * run_.seconds_left() : max_work_ / 6;
    const bool refines = postpone_refinement(refining_work);
    const double first_work = find_approximation(candidates_, run_)->verdict.work;
    const bool is_marginals = query_.task == Task::marginals;

    const Control control = run_.nested(exact || refines ? 0.15 : is_marginals ? 1 : 0.5);
    best_ =
        approximate(candidates_, Run(run_.model(), query_, control), is_timed ? infinity : 10 * max_work_);
    if (exact && can_continue()) {
      Result result = attempt_exact(*exact);
      if (is_proven(result)) return result;
      merge_result(run_, std::move(result), best_);
    }
    // A request for the marginals of a large model should not wait much longer for bounds on log Z.
    const double bounding_work =
        is_marginals && !is_timed ? std::min(refining_work, std::max(1e9, first_work)) : 2 * refining_work;
    const Effort effort{Effort::Goal::log_z_bounds, bounding_work};
    if (best_.log_z_lower == -infinity)
      add_bounds(bounds_only_below, effort, bounding_work, refines ? 0.05 : 0.3);
    if (!refines) add_bounds(bounds_only_above, effort, is_timed ? infinity : bounding_work, 1);
    if (refines && best_.log_z_lower == -infinity)
      find_allowed_labeling(is_timed ? infinity : refining_work / 2);
    if (refines)
      merge_result(run_, run_first(candidates_, refines_both_bounds, {.work = refining_work}, infinity, 1),
                   best_);

    if (is_proven(best_)) return std::move(best_);
    best_.stopped_by = run_.interrupted().value_or(best_.stopped_by);
    if (best_.log_z) best_.log_z = std::max(best_.log_z_lower, std::min(*best_.log_z, best_.log_z_upper));
    return std::move(best_);
  }

 private:
  bool can_continue() const { return !is_proven(best_) && !run_.interrupted(); }

  // If the first approximation refines both bounds, a cheaper one gives the first estimate. Returns whether
  // the refinement is affordable.
  bool postpone_refinement(double work) {
    Candidate& first = *find_approximation(candidates_, run_);
    if (!refines_both_bounds(first.traits())) return false;
    const Candidate refinement = candidates_.plan(first, run_, {.work = work});
    first.verdict.fit = Fit::unsupported;
    if (find_approximation(candidates_, run_) == nullptr) first.verdict.fit = Fit::approximate;
    return refinement.is_accepted() && refinement.verdict.work <= 1.01 * work;
  }

  // Runs the first solver that passes the filter, unless it needs more than `max_work`.
  Result run_first(const CandidateSet& candidates, const CandidateSet::Filter& filter, const Effort& effort,
                   double max_work, double time_fraction) const {
    if (!can_continue()) return {};
    Control control = run_.nested();
    // The marginals found so far count against the memory limit.
    control.memory_limit =
        std::max(1.0, control.memory_limit - 8.0 * static_cast<double>(best_.marginals.flat().size()));
    const Run run(run_.model(), query_, control);
    std::optional<Candidate> candidate = candidates.find(run, filter, effort);
    if (!candidate || candidate->verdict.work > max_work) return {};
    return candidates.run_stage(*candidate, run, {.time_fraction = time_fraction});
  }

  // Leaves a part of a time limit to the approximations, and more if the solver falls far behind.
  Result attempt_exact(Candidate& exact) const {
    if (!run_.has_time_limit()) return candidates_.run_stage(exact, run_);
    Control control = run_.nested(0.85);
    std::atomic<bool> is_abandoned = false;
    control.cancel = &is_abandoned;
    control.progress = [&, start = run_.seconds(),
                        time_limit = control.time_limit](const Progress& progress) {
      const double elapsed = (run_.seconds() - start) / time_limit;
      const bool is_behind =
          elapsed > 0.15 && progress.fraction_done > 0 && progress.fraction_done < 0.6 * elapsed;
      if (is_behind || run_.interrupted()) is_abandoned = true;
      run_.report(progress);
    };
    Result result = candidates_.run_stage(exact, Run(run_.model(), query_, control));
    if (result.stopped_by == Stop::cancelled) result.stopped_by = run_.interrupted().value_or(Stop::time);
    return result;
  }

  // Takes the solver's estimate only if there is no other.
  void add_bounds(const CandidateSet::Filter& filter, const Effort& effort, double max_work,
                  double time_fraction) {
    Result latest = run_first(candidates_, filter, effort, max_work, time_fraction);
    if (latest.status == Status::unknown) return;
    if (latest.status == Status::approximate && best_.has_answer()) {
      latest = {.stopped_by = best_.stopped_by,
                .solver = latest.solver,
                .log_z_lower = latest.log_z_lower - rounding_margin(latest.log_z_lower),
                .log_z_upper = latest.log_z_upper};
    }
    merge_result(run_, std::move(latest), best_);
  }

  // Under hard constraints a lower bound needs an allowed labeling to start from.
  void find_allowed_labeling(double max_work) {
    const Task task = std::exchange(query_.task, Task::map);
    Result found =
        run_first(CandidateSet(candidates_.registry(), Task::map), &SolverTraits::propagates_constraints,
                  {Effort::Goal::first_result}, max_work, 0.1);
    query_.task = task;
    if (found.has_answer()) {
      best_.log_z_lower = -found.energy - rounding_margin(found.energy);
      query_.start = std::move(found.labels);
    } else if (found.status == Status::infeasible) {
      merge_result(run_, std::move(found), best_);
    }
  }

  CandidateSet& candidates_;
  const Run& run_;
  Query query_;
  double max_work_;
  Result best_;
};

}  // namespace

Result estimate_and_bound(CandidateSet& candidates, std::optional<Candidate> exact, const Run& run,
                          double max_work) {
  return SumSchedule(candidates, run, max_work).solve(std::move(exact));
}

}  // namespace factorloom::portfolio
