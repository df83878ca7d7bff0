#include "cut_oracle.hpp"

#include "factorloom/flow/max_flow.hpp"

namespace factorloom::dual {

bool prefers_cut_oracle(const Potential& potential, Index factor, double weight,
                        std::span<const Label> label_counts) {
  constexpr Index max_enumerated_variables = 6;
  const Index arity = std::ssize(label_counts);
  const auto* encoding = potential.as<CutEncoding>();
  if (encoding == nullptr || potential.as<MinMessages>() != nullptr || potential.as<MapOracle>() != nullptr)
    return false;
  CutTerms terms;
  return arity > max_enumerated_variables && std::ranges::count(label_counts, 2) == arity &&
         encoding->encode_cut(factor, weight, arity, terms);
}

double minimize_by_cut(const Potential& potential, const CostedFactor& problem, std::span<Label> best) {
  const Index arity = std::ssize(best);
  std::ranges::fill(best, 0);
  CutTerms terms;
  potential.as<CutEncoding>()->encode_cut(problem.factor, problem.weight, arity, terms);
  for (Index p = 0; p < arity; ++p) {
    if (std::min(problem.costs[p][0], problem.costs[p][1]) == infinity) return infinity;
    terms.cost_of_one[p] += problem.costs[p][1] - problem.costs[p][0];
  }
  SparseNetwork::Edges edges;
  for (const auto [from, to, cost] : terms.edges) {
    if (from != to) edges.push_back({{from, to}, {cost, 0}});
  }
  SparseNetwork network(std::ssize(terms.cost_of_one), std::move(edges));
  if (!network.set_supplies(std::move(terms.cost_of_one))) return infinity;
  MaxFlow<SparseNetwork> flow;
  flow.solve(network, FlowStart::careful);
  double costs = 0;
  for (Index p = 0; p < arity; ++p) costs += problem.costs[p][best[p] = flow.sides()[p] > 0 ? 1 : 0];
  return costs + problem.weight * potential.energy(problem.factor, best);
}

}  // namespace factorloom::dual
