#include "approximation.hpp"

#include <algorithm>

#include "factorloom/capabilities.hpp"
#include "factorloom/error.hpp"
#include "factorloom/factors/field_pairs.hpp"
#include "factorloom/factors/gaussian.hpp"
#include "factorloom/graph/arity.hpp"
#include "results.hpp"

namespace factorloom::portfolio {
namespace {

// A stage of up to this much work runs to completion, since stopping it early would save nothing noticeable.
constexpr double cheap_stage_work = 5e7;
// With more pairs, only filtering solvers approximate.
constexpr Index max_visited_pairs = 10'000;

bool has_high_arity_oracle(const Group& group) {
  return group.potential->as<MapOracle>() != nullptr && get_max_arity(group) > 3;
}

// Decides which solvers may approximate a problem. It plans as few of them as possible.
class ApproximationFilter {
 public:
  ApproximationFilter(CandidateSet& candidates, const Run& run) : candidates_(candidates), run_(run) {
    if (count_filterable_pairs(run.model()) > max_visited_pairs)
      needs_filter_ = candidates.find(run, &SolverTraits::filters_dense_pairs) != nullptr;
    if (std::ranges::any_of(run.model().groups(), has_high_arity_oracle))
      keeps_factors_ = candidates.find(run, &SolverTraits::propagates_constraints) != nullptr;
  }

  bool accepts(Candidate& candidate) const {
    const SolverTraits& traits = candidate.traits();
    if (traits.exactness == Exactness::exponential || traits.exactness == Exactness::search) return false;
    if ((needs_filter_ && !traits.filters_dense_pairs) || (keeps_factors_ && traits.expands_factors))
      return false;
    return candidates_.plan(candidate, run_).verdict.fit == Fit::approximate;
  }

 private:
  CandidateSet& candidates_;
  const Run& run_;
  bool needs_filter_ = false;
  bool keeps_factors_ = false;
};

// Later stages only add to the first one's result, so they should not raise the peak memory by much.
double get_later_memory_limit(const Candidate& first) {
  return std::max(0x1p28, 1.25 * first.verdict.memory);
}

bool has_large_neighborhood(const SolverTraits& traits) { return traits.neighborhood == Neighborhood::large; }

bool refines_bound(const SolverTraits& traits) { return traits.is_anytime && traits.bounds_energy; }

// Closing the last part of the gap takes a dual method most of its time. Without a time limit it stops after
// about the work of the large-neighborhood solver that follows it.
std::optional<Effort> choose_effort(CandidateSet& candidates, const Candidate& candidate, const Run& run) {
  if (!refines_bound(candidate.traits()) || candidate.verdict.work <= cheap_stage_work ||
      run.has_time_limit())
    return std::nullopt;
  const Candidate* follower = candidates.find(run, has_large_neighborhood);
  return Effort{Effort::Goal::first_result, follower != nullptr ? follower->verdict.work : infinity};
}

void improve_labeling(CandidateSet& candidates, const ApproximationFilter& filter, const Run& run,
                      Candidate& first, double max_work, Result& best) {
  const Candidate* last_moves = has_large_neighborhood(first.traits()) ? &first : nullptr;
  for (Candidate& candidate : std::span(&first + 1, std::to_address(candidates.end()))) {
    if (is_proven(best) || run.interrupted()) return;
    const Neighborhood neighborhood = candidate.traits().neighborhood;
    if (!candidate.entry->improves_labelings) continue;
    // Where large moves have converged, smaller ones find nothing, and other large ones very little.
    if (last_moves != nullptr &&
        (neighborhood == Neighborhood::single_variable ||
         (neighborhood == Neighborhood::large && last_moves->verdict.work > cheap_stage_work)))
      continue;
    if (!filter.accepts(candidate) || candidate.verdict.memory > get_later_memory_limit(first)) continue;
    // Above 50 times the time that is left, a solver would hardly finish its set-up.
    const double useful_work =
        neighborhood == Neighborhood::single_variable ? 40 * cheap_stage_work : infinity;
    if (candidate.verdict.work > std::min({max_work, useful_work, 5e10 * run.seconds_left()})) continue;

    const std::optional<Effort> effort = choose_effort(candidates, candidate, run);
    merge_result(run, candidates.run_stage(candidate, run, {.effort = effort, .start = &best}), best);
    if (effort && best.stopped_by == Stop::finished) return;
    if (neighborhood == Neighborhood::large) last_moves = &candidate;
  }
}

void fuse_labelings(CandidateSet& candidates, const Run& run, const Result& other, Result& best) {
  const auto fusion =
      std::ranges::find_if(candidates, [](const Candidate& c) { return c.traits().fuse != nullptr; });
  if (fusion == candidates.end() || !best.has_answer() || !other.has_answer() || run.interrupted()) return;
  try {
    best.labels = fusion->traits().fuse(run.model(), best.labels, other.labels, run.nested());
    best.energy = run.model().energy(best.labels);
  } catch (const Refusal&) {
    // Without the memory for a fusion, the better of the two labelings is kept.
  }
}

}  // namespace

Index count_filterable_pairs(const Model& model) {
  Index count = 0;
  for (const Group& group : model.groups()) {
    if (as_gaussian_pairs(group) != nullptr || as_field_pairs(group) != nullptr) count += group.scopes.size();
  }
  return count;
}

Candidate* find_approximation(CandidateSet& candidates, const Run& run, double max_work) {
  const ApproximationFilter filter(candidates, run);
  for (Candidate& candidate : candidates) {
    if (filter.accepts(candidate) && candidate.verdict.work <= max_work) return &candidate;
  }
  return nullptr;
}

Result approximate(CandidateSet& candidates, const Run& run, double max_work) {
  const ApproximationFilter filter(candidates, run);
  const bool is_map = run.query().task == Task::map;
  if (find_approximation(candidates, run, max_work) == nullptr) {
    max_work = infinity;
    for (Candidate& candidate : candidates) {
      if (filter.accepts(candidate)) max_work = std::min(max_work, candidate.verdict.work);
    }
  }
  Result best;
  for (Candidate& candidate : candidates) {
    if (!filter.accepts(candidate) || candidate.verdict.work > max_work) continue;
    const std::optional<Effort> effort = is_map ? choose_effort(candidates, candidate, run) : std::nullopt;
    merge_result(run,
                 candidates.run_stage(candidate, run, {.time_fraction = is_map ? 0.8 : 1, .effort = effort}),
                 best);
    const bool reached_effort = effort && best.stopped_by == Stop::finished;
    if (is_map && best.has_answer() && !reached_effort)
      improve_labeling(candidates, filter, run, candidate, max_work, best);
    if (best.has_answer() || is_proven(best)) break;
  }
  if (!is_proven(best))
    best.stopped_by =
        run.interrupted().value_or(best.stopped_by == Stop::finished ? Stop::converged : best.stopped_by);
  return best;
}

void refine_labeling(CandidateSet& candidates, const Run& run, Result& best) {
  const Candidate* first = find_approximation(candidates, run);
  const ApproximationFilter filter(candidates, run);
  const bool is_pairwise = get_max_arity(run.model()) <= 2;
  std::uint64_t seed = run.control().seed;
  for (Candidate& candidate : candidates) {
    if (is_proven(best) || run.interrupted()) return;
    if (!filter.accepts(candidate) || candidate.verdict.memory > get_later_memory_limit(*first)) continue;
    if (candidate.verdict.work / 2e9 > run.seconds_left()) continue;
    if (refines_bound(candidate.traits())) {
      const Stage stage{.time_fraction = 0.7, .effort = Effort{Effort::Goal::refinement}, .start = &best};
      merge_result(run, candidates.run_stage(candidate, run, stage), best);
    } else if (is_pairwise || &candidate != first) {
      // A cold start with another seed gives a different labeling to fuse with. Its progress is not the best
      // one's.
      Control control = run.nested(0.5);
      control.seed = ++seed;
      control.progress = nullptr;
      const Query query{.evidence = run.query().evidence};
      Result latest = candidates.run_stage(candidate, Run(run.model(), query, control), {.effort = Effort{}});
      if (is_pairwise) fuse_labelings(candidates, run, latest, best);
      merge_result(run, std::move(latest), best);
    }
  }
}

}  // namespace factorloom::portfolio
