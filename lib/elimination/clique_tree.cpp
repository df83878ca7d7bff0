#include "factorloom/elimination/clique_tree.hpp"

#include <algorithm>

namespace factorloom {

InteractionGraph build_interaction_graph(const ReducedModel& model, const Query& query,
                                         std::vector<Variable>& variables) {
  InteractionGraph graph;
  std::vector<int> vertex_indices(model.variable_count(), -1);
  for (Variable v = 0; v < model.variable_count(); ++v) {
    if (model.is_fixed(v)) continue;
    vertex_indices[v] = static_cast<int>(variables.size());
    variables.push_back(v);
    graph.label_counts.push_back(static_cast<Label>(model.labels(v).size()));
  }
  for (const ReducedModel::Term& term : model.terms()) {
    for (std::size_t i = 0; i < term.axes.size(); ++i) {
      for (std::size_t j = 0; j < i; ++j)
        graph.edges.emplace_back(vertex_indices[term.axes[i].variable],
                                 vertex_indices[term.axes[j].variable]);
    }
  }
  if (query.task != Task::marginal_map) return graph;
  graph.is_last.resize(variables.size());
  for (const Variable v : query.variables) {
    if (vertex_indices[v] >= 0) graph.is_last[vertex_indices[v]] = true;
  }
  return graph;
}

CliqueTree::CliqueTree(const ReducedModel& model, std::vector<Variable> order)
    : originals(std::move(order)), positions(model.variable_count(), -1), cliques(originals.size()) {
  for (int c = 0; c < size(); ++c) {
    positions[originals[c]] = c;
    label_counts.push_back(static_cast<Label>(model.labels(originals[c]).size()));
  }
  const auto position = [&](const ReducedModel::Axis& axis) { return positions[axis.variable]; };
  for (Index t = 0; t < std::ssize(model.terms()); ++t) {
    const auto& axes = model.terms()[t].axes;
    if (axes.empty()) continue;
    Clique& clique = cliques[position(std::ranges::min(axes, {}, position))];
    clique.terms.push_back(t);
    std::ranges::transform(axes, std::back_inserter(clique.variables), position);
  }
  connect_cliques();
}

CliqueTree::CliqueTree(const InteractionGraph& graph, std::vector<int> order)
    : originals(std::move(order)), positions(originals.size()), cliques(originals.size()) {
  for (int c = 0; c < size(); ++c) {
    positions[originals[c]] = c;
    label_counts.push_back(graph.label_counts[originals[c]]);
    cliques[c].variables.push_back(c);
  }
  for (const auto& [a, b] : graph.edges)
    cliques[std::min(positions[a], positions[b])].variables.push_back(std::max(positions[a], positions[b]));
  connect_cliques();
}

// Adds the separators of its children to each clique, which so far has the variables of its terms.
void CliqueTree::connect_cliques() {
  std::vector<int> members;
  for (int c = 0; c < size(); ++c) {
    if (c % 4096 == 4095) check_planning_deadline();
    Clique& clique = cliques[c];
    members = clique.variables;
    for (const int child : clique.children)
      std::ranges::copy(cliques[child].separator(), std::back_inserter(members));
    std::ranges::sort(members);
    clique.variables.assign(members.begin(), std::unique(members.begin(), members.end()));
    for (const int variable : clique.variables) clique.entries *= label_counts[variable];
    if (!clique.separator().empty()) cliques[clique.separator()[0]].children.push_back(c);
  }
}

double CliqueTree::peak_entries(Task task) const {
  const auto received = [&](int c) {
    double entries = 0;
    for (const int child : cliques[c].children) entries += message_entries(child);
    return entries;
  };
  double live_entries = 0;
  double peak = 0;
  for (int c = 0; c < size(); ++c) {
    peak = std::max(peak, live_entries += message_entries(c));
    if (task == Task::log_z) live_entries -= received(c);
  }
  // In the backward pass, each message is replaced by the message in the opposite direction.
  for (int c = size() - 1; c >= 0 && (task == Task::marginals || task == Task::min_marginals); --c) {
    peak = std::max(peak, live_entries + received(c));
    live_entries -= message_entries(c);
  }
  return peak;
}

}  // namespace factorloom
