#include "count_repair.hpp"

#include "bisection.hpp"
#include "local_search.hpp"

namespace factorloom::dual {
namespace {

/// No search starts below this relative gap.
constexpr double negligible_gap = 1e-4;
/// The band narrows when a search in it closes less than this fraction of the gap.
constexpr double min_band_gain = 0.02;
constexpr int max_band_width = 16;

/// Returns the variables within `width` steps of a small factor that has both counted and other labels.
std::vector<Variable> find_boundary_band(const Subproblems& subproblems, Labels labels, Label label,
                                         int width) {
  const FactorGraph& graph = subproblems.graph;
  std::vector<Variable> band;
  std::vector<char> seen(graph.variable_count());
  const auto add = [&](Factor f) {
    if (subproblems.role(f) != Role::small) return;
    for (const Variable v : graph.scope(f)) {
      if (std::exchange(seen[v], 1) == 0) band.push_back(v);
    }
  };
  for (Factor f = 0; f < graph.factor_count(); ++f) {
    const Index counted = std::ranges::count(graph.scope(f), label, [&](Variable v) { return labels[v]; });
    if (counted > 0 && counted < std::ssize(graph.scope(f))) add(f);
  }
  for (Index step = 1, next = 0; step < width; ++step) {
    for (const Index end = std::ssize(band); next < end; ++next) {
      for (const Edge e : graph.edges_of(band[next])) add(graph.factor_of(e));
    }
  }
  return band;
}

/// Returns the unaries with every variable outside `free` fixed at its label.
LabelTable fix_other_variables(const LabelTable& unaries, Labels labels, std::span<const Variable> free) {
  LabelTable fixed(unaries.layout(), infinity);
  for (Variable v = 0; v < fixed.size(); ++v) fixed[v][labels[v]] = unaries[v][labels[v]];
  for (const Variable v : free) std::ranges::copy(unaries[v], fixed[v].begin());
  return fixed;
}

/// Returns the lower side of a bracket, plus the target number of nodes of the disagreement graph.
CardinalityRelaxation::Point split_disagreement(const Run& run, const CardinalityRelaxation::Bracket& bracket,
                                                const std::optional<DisagreementGraph>& disagreement,
                                                Label label) {
  if (!disagreement) return {};
  const std::vector<char> selected = bisect(run, disagreement->graph, disagreement->target_count);
  CardinalityRelaxation::Point point{bracket.lower.labels};
  for (Index node = 0; node < std::ssize(selected); ++node) {
    if (selected[node] != 0) point.labels[disagreement->variables[node]] = label;
  }
  return point;
}

}  // namespace

void repair_count(const Run& run, CardinalityRelaxation& relaxation, const Subproblems& subproblems,
                  const CardinalityRelaxation::Bracket& bracket,
                  const std::optional<DisagreementGraph>& disagreement, SolverState& state) {
  const auto repair = [&](const CardinalityRelaxation::Point& point) {
    Labeling repaired{point.labels};
    if (point.labels.empty() || run.interrupted()) return repaired;
    LocalSearch(subproblems, repaired.labels).repair_counts(run);
    repaired.energy = state.update_incumbent(repaired.labels);
    return repaired;
  };
  std::array starts = {repair(bracket.lower), repair(bracket.upper),
                       repair(split_disagreement(run, bracket, disagreement, relaxation.label()))};
  std::ranges::sort(starts, {}, &Labeling::energy);
  for (Labeling& best : starts) {
    double multiplier = bracket.multiplier;
    for (int width = max_band_width; width > 0 && best.energy < infinity;) {
      if (state.must_stop() || state.gap_is_within(negligible_gap)) return;
      const std::vector<Variable> band =
          find_boundary_band(subproblems, best.labels, relaxation.label(), width);
      const auto near =
          relaxation.search_within(fix_other_variables(relaxation.unaries(), best.labels, band), multiplier);
      multiplier = near.multiplier;
      const double before = best.energy;
      best =
          std::ranges::min({std::move(best), repair(near.lower), repair(near.upper)}, {}, &Labeling::energy);
      if (before - best.energy <= min_band_gain * std::abs(before - state.bound())) width /= 4;
    }
  }
}

}  // namespace factorloom::dual
