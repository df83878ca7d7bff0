#include "count_branching.hpp"

namespace factorloom::dual {
namespace {

struct Choice {
  Variable variable = -1;
  bool counted = false;
};

struct Node {
  std::vector<Choice> choices;
  double bound = -infinity;
  double multiplier = 0;
  Variable branch_variable = -1;  // negative if there is nothing to branch on
};

Variable choose_branch_variable(const Subproblems& subproblems, const CardinalityRelaxation::Bracket& bracket,
                                Label label) {
  const auto& lower = bracket.lower.labels;
  const auto& upper = bracket.upper.labels;
  if (lower.empty() || upper.empty()) return -1;
  std::vector<double> costs;
  std::pair<double, Variable> best(-infinity, -1);
  for (Variable v = 0; v < std::ssize(lower); ++v) {
    if ((lower[v] == label) == (upper[v] == label)) continue;
    costs.resize(subproblems.graph.layout().label_count(v));
    subproblems.compute_local_costs(lower, v, costs);
    const double to_join = costs[upper[v]] - costs[lower[v]] + bracket.multiplier;
    subproblems.compute_local_costs(upper, v, costs);
    best = std::max(best, {std::min(to_join, costs[lower[v]] - costs[upper[v]] - bracket.multiplier), v});
  }
  return best.second;
}

}  // namespace

void branch_on_count(CardinalityRelaxation& relaxation, const Subproblems& subproblems,
                     const CardinalityRelaxation::Bracket& root, double gap, SolverState& state) {
  constexpr int max_branchings = 15;
  if (state.gap_is_within(gap) || state.must_stop()) return;
  std::vector<Node> open = {
      {{}, state.bound(), root.multiplier, choose_branch_variable(subproblems, root, relaxation.label())}};
  for (int branching = 0; branching < max_branchings && !state.gap_is_within(gap) && !state.must_stop();
       ++branching) {
    const auto next = std::ranges::min_element(open, {}, &Node::bound);
    if (next->branch_variable < 0) return;
    const Node parent = std::move(*next);
    open.erase(next);
    for (const bool counted : {false, true}) {
      Node& child = open.emplace_back(parent);
      child.choices.push_back({parent.branch_variable, counted});
      LabelTable unaries = relaxation.unaries();
      for (const Choice& choice : child.choices) {
        for (Label l = 0; l < std::ssize(unaries[choice.variable]); ++l) {
          if ((l == relaxation.label()) != choice.counted) unaries[choice.variable][l] = infinity;
        }
      }
      const CardinalityRelaxation::Bracket bracket = relaxation.search_within(unaries, parent.multiplier);
      child.bound = std::max(parent.bound, bracket.bound);
      child.multiplier = bracket.multiplier;
      child.branch_variable = choose_branch_variable(subproblems, bracket, relaxation.label());
    }
    state.raise_bound(std::min(state.energy(), std::ranges::min_element(open, {}, &Node::bound)->bound));
  }
}

}  // namespace factorloom::dual
