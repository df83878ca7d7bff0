#include "disagreement_graph.hpp"

namespace factorloom::dual {

std::optional<DisagreementGraph> DisagreementGraph::build(const Subproblems& subproblems,
                                                          const CardinalityRelaxation& relaxation,
                                                          const CardinalityRelaxation::Bracket& bracket) {
  const Label label = relaxation.label();
  const std::vector<Label>& lower = bracket.lower.labels;
  if (lower.empty() || bracket.upper.labels.empty() || subproblems.counts.size() != 1) return {};
  if (relaxation.member_count() == 2) return {};  // a pair is kept as a factor, so the count is another
  DisagreementGraph disagreement;
  std::vector<int> nodes(lower.size(), -1);
  for (const Member& member : subproblems.members) {
    if (lower[member.variable] == label || bracket.upper.labels[member.variable] != label) continue;
    nodes[member.variable] = static_cast<int>(disagreement.variables.size());
    disagreement.variables.push_back(member.variable);
  }
  const auto count = static_cast<Index>(bracket.lower.count);
  while (subproblems.counts[0].cost.slope(count + disagreement.target_count) < bracket.multiplier)
    ++disagreement.target_count;
  if (disagreement.target_count == 0 || disagreement.target_count >= std::ssize(disagreement.variables))
    return {};
  for (const Variable v : disagreement.variables) {
    double cost = subproblems.unaries[v][label] - subproblems.unaries[v][lower[v]] + bracket.multiplier;
    for (const Edge e : subproblems.graph.edges_of(v)) {
      const Factor f = subproblems.graph.factor_of(e);
      if (subproblems.role(f) == Role::counted) continue;
      if (subproblems.graph.scope(f).size() != 2) return {};
      const Index position = e - subproblems.graph.first_edge(f);
      const Variable other = subproblems.graph.scope(f)[1 - position];
      const auto energy = [&](Label first_label, Label second_label) {
        return subproblems.energy(
            f, position == 0 ? std::array{first_label, second_label} : std::array{second_label, first_label});
      };
      const double single_cost = energy(label, lower[other]) - energy(lower[v], lower[other]);
      const double second = nodes[other] < 0 ? single_cost : energy(label, label) - energy(lower[v], label);
      cost += (single_cost + second) / 2;
      if (nodes[other] >= 0)
        disagreement.graph.adjacency.append_arc({nodes[other], (single_cost - second) / 2});
    }
    if (!std::isfinite(cost)) return {};
    disagreement.graph.add_node(1, cost);
  }
  return disagreement;
}

}  // namespace factorloom::dual
