#include "factorloom/elimination/treewidth_check.hpp"

#include <algorithm>

#include "factorloom/elimination/ordering.hpp"
#include "factorloom/elimination/reduced_model.hpp"
#include "factorloom/error.hpp"
#include "factorloom/toolkit/factor_graph.hpp"
#include "factorloom/toolkit/unaries.hpp"

namespace factorloom {
namespace {

constexpr Index min_checked_factors = 20'000;
constexpr double max_tractable_entries = 1e13;

// Returns a lower bound on the size of the largest clique of any order.
Index get_clique_lower_bound(const Scopes& scopes) {
  if (const AllPairs* pairs = scopes.pairs()) return std::min(pairs->first.size(), pairs->second.size());
  const Shape& shape = scopes.stencil()->block.shape;
  Index sites = 1;
  Index longest = 1;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    Shape::Point unit{};
    unit[axis] = 1;
    if (std::ranges::count(scopes.stencil()->steps, unit) == 0) continue;
    sites *= shape[axis];
    longest = std::max(longest, shape[axis]);
  }
  return sites / longest / 2;
}

// Returns the subgraph of the unobserved variables nearest to the middle variable. Its treewidth is a lower
// bound on that of the model.
InteractionGraph sample_subgraph(const Run& run) {
  constexpr std::size_t max_vertices = 4000;
  constexpr std::size_t max_edges = 100'000;
  const Model& model = run.model();
  const FactorTopology topology(model, 0);
  const std::vector<Label> observed = observed_labels(run.model(), run.query().evidence);
  std::vector<Variable> reached{model.variable_count() / 2};
  std::vector<int> vertex_indices(model.variable_count(), -1);
  vertex_indices[reached[0]] = 0;
  InteractionGraph sample;
  for (int next = 0; next < std::ssize(reached) && sample.edges.size() < max_edges; ++next) {
    for (const FactorGraph::Edge e : topology.incident_edges[reached[next]]) {
      for (const Variable v : topology.scopes[topology.edge_factors[e]]) {
        if (vertex_indices[v] < 0 && observed[v] < 0 && model.label_count(v) > 1 &&
            reached.size() < max_vertices) {
          vertex_indices[v] = static_cast<int>(reached.size());
          reached.push_back(v);
        }
        if (vertex_indices[v] > next) sample.edges.emplace_back(next, vertex_indices[v]);
      }
    }
  }
  for (const Variable v : reached) sample.label_counts.push_back(std::max(2, model.label_count(v)));
  return sample;
}

}  // namespace

void reject_high_treewidth(const Run& run) {
  const Model& model = run.model();
  if (model.factor_count() < min_checked_factors) return;
  const bool mostly_hidden = 4 * std::ssize(run.query().evidence) < model.variable_count();
  for (const Group& group : model.groups()) {
    if (group.scopes.list() != nullptr || !mostly_hidden) continue;
    group.scopes.for_each_representative([&](Index, Scope scope) {
      const Index clique = get_clique_lower_bound(group.scopes);
      if (std::pow(std::ranges::min(model.label_counts(scope)), clique) < max_tractable_entries) return;
      throw Refusal(fmt::format("its {} factors force a clique of {} variables or more",
                                group.potential->name(), clique));
    });
  }
  if (model.factor_count() < 5 * min_checked_factors ||
      estimate_table_bytes(run) > run.control().memory_budget())
    return;
  if (find_ordering(sample_subgraph(run), 0, run).entries > max_tractable_entries) {
    throw_if_interrupted(run);  // an interrupted search proves nothing
    throw Refusal(fmt::format("a subgraph of the model already needs cliques of over {:.0g} entries",
                              max_tractable_entries));
  }
}

}  // namespace factorloom
