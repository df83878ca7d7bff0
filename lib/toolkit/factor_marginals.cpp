#include "factorloom/toolkit/factor_marginals.hpp"

#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/toolkit/unaries.hpp"

namespace factorloom {
namespace {

double count_group_entries(const Model& model, const Group& group) {
  double entries = 0;
  group.scopes.for_each_representative(
      [&](Index, Scope scope) { entries += table_size(model.label_counts(scope)); });
  return entries * group.scopes.represented_count();
}

FactorGraph::Factor find_factor(const FactorGraph& graph, Scope scope) {
  const Variable min_degree_variable =
      std::ranges::min(scope, {}, [&](Variable v) { return graph.edges_of(v).size(); });
  return graph.factor_of(*std::ranges::find_if(graph.edges_of(min_degree_variable), [&](FactorGraph::Edge e) {
    return std::ranges::is_permutation(graph.scope(graph.factor_of(e)), scope);
  }));
}

}  // namespace

std::vector<std::vector<double>> make_factor_marginals(const Model& model) {
  std::vector<std::vector<double>> tables;
  for (const Group& group : model.groups())
    tables.emplace_back(static_cast<Index>(count_group_entries(model, group)));
  return tables;
}

double estimate_factor_marginal_bytes(const Model& model) {
  double entries = 0;
  for (const Group& group : model.groups()) entries += count_group_entries(model, group);
  return entries * sizeof(double);
}

void require_marginals_from_messages(const Model& model) {
  for (const Group& group : model.groups()) {
    if (group.min_weight > 0) continue;
    group.scopes.for_each([&](Index factor, Scope scope) {
      if (scope.size() < 2 || group.weight(factor) != 0) return;
      throw Refusal(model.describe(group, factor, scope) +
                    " has weight zero, so no messages give its marginal");
    });
  }
}

std::vector<std::vector<double>> factor_marginals_from_messages(
    const Model& model, const FactorGraph& graph, const LabelTable& marginals,
    const std::function<double(FactorGraph::Edge, Label)>& incoming) {
  auto tables = make_factor_marginals(model);
  for (Index g = 0; g < std::ssize(tables); ++g) {
    double* out = tables[g].data();
    model.groups()[g].scopes.for_each([&](Index, Scope scope) {
      if (scope.empty()) *out++ = 1;
      if (scope.size() == 1) out = std::ranges::copy(marginals[scope[0]], out).out;
      if (scope.size() < 2) return;
      // The graph's factor may be a merged one, with its variables in another order.
      const FactorGraph::Factor f = find_factor(graph, scope);
      std::vector<Index> positions;
      for (const Variable v : graph.scope(f))
        positions.push_back(std::ranges::find(scope, v) - scope.begin());
      const std::vector<Label> counts = model.label_counts(scope);
      std::vector<Label> labels(scope.size());
      std::vector<Label> reordered(scope.size());
      double* const first = out;
      do {
        double energy = 0;
        for (int p = 0; p < std::ssize(scope); ++p) {
          reordered[p] = labels[positions[p]];
          energy += incoming(graph.first_edge(f) + p, reordered[p]);
        }
        *out++ = energy + graph.energy(f, reordered);
      } while (next_labeling(labels, counts));
      to_probabilities({first, out});
    });
  }
  return tables;
}

}  // namespace factorloom
