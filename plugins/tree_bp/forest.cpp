#include "forest.hpp"

#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/graph/components.hpp"
#include "factorloom/runtime/deadline.hpp"

namespace factorloom {
namespace {

bool has_parallel_factor(const Model& model, Scope target) {
  Index match_count = 0;
  for (const Group& group : model.groups()) {
    group.scopes.for_each(
        [&](Index, Scope scope) { match_count += std::ranges::is_permutation(scope, target) ? 1 : 0; });
  }
  return match_count > 1;
}

}  // namespace

void reject_cycles(const Model& model) {
  Index edge_count = 0;
  for (const Group& group : model.groups()) {
    if (group.scopes.list() == nullptr && group.scopes.size() >= std::max(1, model.variable_count())) {
      throw Refusal(fmt::format("its {} factors form cycles", group.potential->name()));
    }
    edge_count += group.scopes.total_arity() - group.scopes.size();
  }
  if (edge_count < model.variable_count()) return;

  DisjointSets trees(model.variable_count());
  bool undecided = false;  // parallel factors may cause the extra edges; `Forest` decides
  for (const Group& group : model.groups()) {
    group.scopes.for_each([&](Index factor, Scope scope) {
      for (Index p = 1; p < std::ssize(scope) && !undecided && group.weight(factor) != 0; ++p) {
        if (trees.merge(scope[0], scope[p])) continue;
        undecided = scope.size() <= 64 && has_parallel_factor(model, scope);
        if (!undecided) throw Refusal(model.describe(group, factor, scope) + " closes a cycle");
      }
    });
  }
}

Forest::Forest(const Model& model) : topology(std::make_shared<const FactorTopology>(model)) {
  std::vector<bool> reached(model.variable_count());
  order.reserve(topology->sources.size());
  const auto visit_variable = [&](Variable v, FactorGraph::Edge to_parent) {
    if (reached[v]) throw Refusal(fmt::format("its factors form a cycle through variable {}", model.name(v)));
    reached[v] = true;
    for (const FactorGraph::Edge e : topology->incident_edges[v]) {
      if (e != to_parent) order.push_back(e);
    }
  };
  std::size_t next = 0;
  for (Variable root = 0; root < model.variable_count(); ++root) {
    if (reached[root]) continue;
    roots.push_back(root);
    visit_variable(root, -1);
    for (; next < order.size(); ++next) {
      if (next % 65536 == 65535) check_planning_deadline();
      const FactorGraph::Factor f = topology->edge_factors[order[next]];
      for (FactorGraph::Edge e = topology->scopes.offset(f); e < topology->scopes.offset(f + 1); ++e) {
        if (e != order[next]) visit_variable(topology->scopes.arcs()[e], e);
      }
    }
  }
}

}  // namespace factorloom
