#include "factorloom/toolkit/factor_graph.hpp"

#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/kernels/random.hpp"
#include "factorloom/runtime/deadline.hpp"

namespace factorloom {
namespace {

using Factor = FactorGraph::Factor;

// Each factor is the sum of parallel factors, whose scopes may be in different orders.
class MergedPotential final : public Potential {
 public:
  MergedPotential(const std::vector<Group>& groups, const FactorTopology& topology)
      : groups_(groups), topology_(topology) {}

  std::string name() const override { return "merged"; }
  double energy(Index factor, Labels labels) const override {
    thread_local std::vector<Label> reordered;
    reordered.resize(labels.size());
    double total = 0;
    for (const auto& [source, first_position] : topology_.summands[factor]) {
      for (Index p = 0; p < std::ssize(labels); ++p)
        reordered[p] = labels[topology_.summand_positions[first_position + p]];
      total += groups_[source.group].energy(source.index, reordered);
    }
    return total;
  }

 private:
  const std::vector<Group>& groups_;
  const FactorTopology& topology_;
};

void poll_at_intervals(Index step) {
  if (step % 65536 == 65535) check_planning_deadline();
}

// The hash does not depend on the order of the variables.
std::uint64_t hash_scope(Scope scope) {
  std::uint64_t hash = 0;
  for (const Variable v : scope) hash += Random(v).next();
  return hash;
}

std::pair<double, double> count_factors_and_edges(const Model& model, FactorGraph::GroupFilter filter) {
  double factor_count = 0;
  double edge_count = 0;
  for (const Group& group : model.groups()) {
    if (filter != nullptr && !filter(group)) continue;
    factor_count += static_cast<double>(group.scopes.size());
    edge_count += static_cast<double>(group.scopes.total_arity());
  }
  if (edge_count >= std::numeric_limits<FactorGraph::Edge>::max())
    throw Refusal(
        fmt::format("its factor graph would have {:.3g} edges, above the limit of 2^31", edge_count));
  return {factor_count, edge_count};
}

void append_factor(FactorTopology& topology, FactorTopology::Source source, Scope scope) {
  const auto factor = static_cast<Factor>(topology.sources.size());
  poll_at_intervals(factor);
  for (const Variable v : scope) {
    topology.scopes.append_arc(v);
    topology.edge_factors.push_back(factor);
  }
  topology.scopes.finish_node();
  topology.sources.push_back(source);
}

void index_incident_edges(FactorTopology& topology, Variable variable_count) {
  topology.incident_edges = CsrGraph<FactorGraph::Edge>(variable_count, [&](const auto& add) {
    const Scope variables = topology.scopes.arcs();
    for (FactorGraph::Edge e = 0; e < std::ssize(variables); ++e) {
      poll_at_intervals(e);
      add(variables[e], e);
    }
  });
}

// Returns one node for each set of parallel factors. Each set is found at its first variable.
CsrGraph<Factor> find_parallel_factors(const Model& model, const FactorTopology& topology,
                                       double max_entries) {
  constexpr std::size_t max_arity = 64;
  CsrGraph<Factor> parallel;
  std::vector<std::pair<std::uint64_t, Factor>> candidates;
  Index step = 0;
  for (Variable v = 0; v < model.variable_count(); ++v) {
    candidates.clear();
    for (const FactorGraph::Edge e : topology.incident_edges[v]) {
      poll_at_intervals(step++);
      const Factor f = topology.edge_factors[e];
      const Scope scope = topology.scopes[f];
      if (scope.size() <= max_arity && std::ranges::min(scope) == v)
        candidates.emplace_back(hash_scope(scope), f);
    }
    std::ranges::sort(candidates);
    for (std::size_t first = 0, end = 1; end < candidates.size(); first = end++) {
      const Scope scope = topology.scopes[candidates[first].second];
      while (end < candidates.size() && candidates[end].first == candidates[first].first &&
             std::ranges::is_permutation(scope, topology.scopes[candidates[end].second])) {
        ++end;
      }
      if (end - first == 1 || table_size(model.label_counts(scope)) > max_entries) continue;
      for (std::size_t i = first; i < end; ++i) parallel.append_arc(candidates[i].second);
      parallel.finish_node();
    }
  }
  return parallel;
}

// Replaces the first factor of each set by a merged factor, and removes the others.
void merge_factors(const Model& model, const CsrGraph<Factor>& parallel, FactorTopology& topology) {
  constexpr int removed = -1;
  auto sources = std::exchange(topology.sources, {});
  const auto scopes = std::exchange(topology.scopes, {});
  topology.edge_factors.clear();
  topology.incident_edges = {};
  for (Index set = 0; set < parallel.node_count(); ++set) {
    poll_at_intervals(set);
    const Scope merged_scope = scopes[parallel[set].front()];
    for (const Factor f : parallel[set]) {
      topology.summands.append_arc({sources[f], std::ssize(topology.summand_positions)});
      for (const Variable v : scopes[f])
        topology.summand_positions.push_back(
            static_cast<int>(std::ranges::find(merged_scope, v) - merged_scope.begin()));
      sources[f].group = removed;
    }
    topology.summands.finish_node();
    sources[parallel[set].front()] = {set, static_cast<int>(model.groups().size())};
  }
  const Index factor_count = std::ssize(sources) - parallel.arc_count() + parallel.node_count();
  topology.sources.reserve(factor_count);
  topology.scopes.reserve(factor_count, scopes.arc_count());
  for (Index f = 0; f < std::ssize(sources); ++f) {
    if (sources[f].group != removed) append_factor(topology, sources[f], scopes[f]);
  }
  index_incident_edges(topology, model.variable_count());
}

}  // namespace

FactorTopology::FactorTopology(const Model& model, double max_merged_entries,
                               FactorGraph::GroupFilter filter) {
  const auto [factor_count, edge_count] = count_factors_and_edges(model, filter);
  sources.reserve(static_cast<Index>(factor_count));
  scopes.reserve(static_cast<Index>(factor_count), static_cast<Index>(edge_count));
  edge_factors.reserve(static_cast<Index>(edge_count));
  for (int g = 0; g < std::ssize(model.groups()); ++g) {
    const Group& group = model.groups()[g];
    if (filter != nullptr && !filter(group)) continue;
    group.scopes.for_each([&](Index factor, Scope scope) {
      if (scope.size() >= 2 && group.weight(factor) != 0) append_factor(*this, {factor, g}, scope);
    });
  }
  index_incident_edges(*this, model.variable_count());
  if (max_merged_entries < 1) return;
  const CsrGraph<Factor> parallel = find_parallel_factors(model, *this, max_merged_entries);
  if (parallel.node_count() > 0) merge_factors(model, parallel, *this);
}

bool has_zero_weight(const Model& model) {
  bool found = false;
  for (const Group& group : model.groups()) {
    if (group.min_weight > 0 || group.max_weight < 0) continue;
    group.scopes.for_each(
        [&](Index factor, Scope scope) { found |= scope.size() >= 2 && group.weight(factor) == 0; });
  }
  return found;
}

double FactorGraph::memory(const Model& model, GroupFilter filter) {
  const auto [factor_count, edge_count] = count_factors_and_edges(model, filter);
  return 12 * edge_count + 20 * factor_count + 12.0 * model.variable_count();
}

FactorGraph::FactorGraph(const Model& model, double max_merged_entries, GroupFilter filter)
    : FactorGraph(model, std::make_shared<const FactorTopology>(model, max_merged_entries, filter)) {}

FactorGraph::FactorGraph(const Model& model, std::shared_ptr<const FactorTopology> topology)
    : topology_(std::move(topology)),
      groups_(&model.groups()),
      layout_(model),
      merged_(std::make_shared<const MergedPotential>(model.groups(), *topology_)) {
  operations_.reserve(model.groups().size() + 1);
  for (const Group& group : model.groups()) operations_.emplace_back(model, group);
  operations_.emplace_back(*merged_);
}

}  // namespace factorloom
