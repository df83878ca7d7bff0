#include "candidate_set.hpp"

#include <algorithm>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "factorloom/error.hpp"

namespace factorloom::portfolio {
namespace {

// Memory that one solver has freed stays resident, in gaps that the arrays of the next may not fit.
void release_free_memory([[maybe_unused]] const Run& run, [[maybe_unused]] const Verdict& next) {
#ifdef __GLIBC__
  if (next.memory > std::min(run.control().memory_limit / 8, 0x1p26)) malloc_trim(0);
#endif
}

}  // namespace

CandidateSet::CandidateSet(const Registry& registry, Task task, std::span<const SolverEntry* const> excluded)
    : registry_(&registry) {
  candidates_.reserve(registry.solvers().size());
  for (const SolverEntry& entry : registry.solvers()) {
    const std::vector<Task>& tasks = entry.traits.tasks;
    if (entry.precedence > 0 && (tasks.empty() || std::ranges::contains(tasks, task)) &&
        !std::ranges::contains(excluded, &entry)) {
      candidates_.push_back({&entry});
    }
  }
}

bool CandidateSet::ranks_above_exponential(const Candidate& candidate) const {
  for (const Candidate& member : candidates_) {
    if (member.traits().exactness == Exactness::exponential) return false;
    if (member.entry == candidate.entry) return true;
  }
  return false;
}

Candidate& CandidateSet::plan(Candidate& candidate, const Run& run) const {
  if (candidate.solver == nullptr) {
    candidate.solver = registry_->solver(candidate.entry->name);
    candidate.verdict = candidate.solver->check(run);
  }
  return candidate;
}

Candidate CandidateSet::plan(const Candidate& candidate, const Run& run, Effort effort) const {
  if (candidate.is_accepted()) effort.default_work = candidate.verdict.work;
  const auto& get_options = candidate.traits().get_options;
  Candidate planned{candidate.entry, registry_->solver(candidate.entry->name + ":" +
                                                       (get_options ? get_options(effort) : ""))};
  planned.verdict = planned.solver->check(run);
  return planned;
}

Candidate* CandidateSet::find(const Run& run, const Filter& filter) {
  for (Candidate& candidate : candidates_) {
    if (filter(candidate.traits()) && plan(candidate, run).is_accepted()) return &candidate;
  }
  return nullptr;
}

std::optional<Candidate> CandidateSet::find(const Run& run, const Filter& filter,
                                            const Effort& effort) const {
  for (const Candidate& candidate : candidates_) {
    if (!filter(candidate.traits())) continue;
    if (Candidate planned = plan(candidate, run, effort); planned.is_accepted()) return planned;
  }
  return std::nullopt;
}

Result CandidateSet::run_stage(Candidate& candidate, const Run& run, const Stage& stage) const {
  Query query = run.query();
  if (stage.start != nullptr && stage.start->has_answer()) query.start = stage.start->labels;
  Control control = run.nested(stage.time_fraction);
  if (stage.start != nullptr && control.progress) {
    control.progress = [&](Progress progress) {
      progress.energy = std::min(progress.energy, stage.start->energy);
      progress.lower_bound = std::max(progress.lower_bound, stage.start->lower_bound);
      run.report(progress);
    };
  }
  const Run stage_run(run.model(), query, control);
  Candidate planned = candidate;
  candidate.verdict.engine = nullptr;
  if (stage.effort) {
    planned.verdict.engine = nullptr;
    planned = plan(planned, stage_run, *stage.effort);
  } else if (!planned.verdict.engine || (query.start != run.query().start && !planned.verdict.reusable)) {
    planned.verdict = planned.solver->check(stage_run);
  }
  try {
    release_free_memory(run, planned.verdict);
    return planned.solver->solve(stage_run, planned.verdict);
  } catch (const Refusal& rejection) {
    return {.message = rejection.what()};
  }
}

std::string CandidateSet::explain_rejections(const Run& run) const {
  const Candidate* smallest = nullptr;
  std::vector<std::string_view> reasons;
  std::string list;
  for (const Candidate& candidate : candidates_) {
    if (candidate.solver == nullptr || candidate.is_accepted()) continue;
    const Verdict& verdict = candidate.verdict;
    if (verdict.memory > run.control().memory_limit &&
        (smallest == nullptr || verdict.memory < smallest->verdict.memory))
      smallest = &candidate;
    // A solver for a special structure says only that the structure is missing.
    const bool is_general =
        candidate.traits().exactness == Exactness::exponential || candidate.traits().propagates_constraints;
    if (!is_general || reasons.size() == 3 || std::ranges::contains(reasons, verdict.reason)) continue;
    reasons.emplace_back(verdict.reason);
    list += fmt::format("{}{}: {}", list.empty() ? "" : "; ", candidate.entry->name, verdict.reason);
  }
  constexpr double max_plausible_bytes = 0x1p40;
  if (smallest != nullptr && smallest->verdict.memory < max_plausible_bytes) {
    return fmt::format("{} needs {}, above the memory limit of {}; raise that limit, or use a smaller model",
                       smallest->entry->name, format_bytes(smallest->verdict.memory),
                       format_bytes(run.control().memory_limit));
  }
  if (list.empty())
    return fmt::format("no solver supports the task {} on this model", to_string(run.query().task));
  return fmt::format(
      "the general solvers reject it ({}); split large factors, give them an operation, or use another task",
      list);
}

}  // namespace factorloom::portfolio
