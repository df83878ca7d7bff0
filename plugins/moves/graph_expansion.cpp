#include "graph_expansion.hpp"

#include "factorloom/flow/exactness.hpp"

namespace factorloom::moves {

GraphExpansion::GraphExpansion(const Model& model, const CommonDistance& common, const UnaryRows& unaries,
                               double available_bytes, std::vector<Label>& labels)
    : graph_(model, common), unaries_(unaries), labels_(labels), max_cost_(common.max_cost()) {
  for (Label difference = 0; difference < common.label_count; ++difference)
    costs_.push_back(common.unit(difference, 0));
  if (4.0 * graph_.edge_count() * common.label_count <= std::min(available_bytes, max_cached_flow_bytes))
    residuals_.resize(common.label_count);
  SparseNetwork::Edges edges;
  edges.reserve(graph_.edge_count());
  for (Node v = 0; v < graph_.node_count(); ++v) {
    node_labels_.push_back(labels[graph_.variables[v]]);
    current_unaries_.push_back(get_unary(v, node_labels_[v]));
    for (const Node head : graph_.higher[v]) edges.push_back({{v, head}});
  }
  network_ = SparseNetwork(graph_.node_count(), std::move(edges));
}

double GraphExpansion::estimate_memory_bytes(const Model& model) {
  const double variables = model.variable_count();
  return DistanceGraph::estimate_memory_bytes(model) + 12 * variables +
         SparseNetwork::estimate_memory_bytes(variables, static_cast<double>(model.factor_count()));
}

// Follows `SparseMoves::build_network`. Any split of an edge's capacity between its directions is valid, so
// that of the label's previous move is used if it is cached.
void GraphExpansion::build_network(Label label, const float* residuals) {
  constexpr double dominant_cost = 1e100;
  double* excess = network_.excess();
  for (Node v = 0; v < graph_.node_count(); ++v)
    excess[v] = std::clamp(get_unary(v, label) - current_unaries_[v], -dominant_cost, dominant_cost);
  const std::span<SparseNetwork::Edge> edges = network_.edges();
  for (Index e = 0; e < std::ssize(edges); ++e) {
    auto& [ends, capacity] = edges[e];
    const Label tail_label = node_labels_[ends[0]];
    const Label head_label = node_labels_[ends[1]];
    const double a = graph_.weights[e] * get_cost(tail_label, head_label);
    const double b = graph_.weights[e] * get_cost(tail_label, label);
    const double c = graph_.weights[e] * get_cost(label, head_label);
    const double split = std::max(std::min(residuals != nullptr ? b - a - residuals[e] : -a / 2, b - a), -c);
    capacity[0] = std::max(b - a - split, 0.0);
    capacity[1] = c + split;
    excess[ends[0]] -= a + split;
    excess[ends[1]] += split;
  }
}

EnergyChange GraphExpansion::evaluate_move(Label label) const {
  const std::int32_t* sides = flow_.sides();
  EnergyChange change;
  for (Node v = 0; v < graph_.node_count(); ++v) {
    if (sides[v] == 0 || node_labels_[v] == label) continue;
    change.replace(current_unaries_[v], get_unary(v, label));
    graph_.for_each_neighbor(v, [&](Node u, double weight) {
      const Label neighbor_label = sides[u] > 0 ? label : node_labels_[u];
      if (neighbor_label != node_labels_[u] && u < v) return;  // counted from the other end
      change.replace(weight * get_cost(node_labels_[v], node_labels_[u]),
                     weight * get_cost(label, neighbor_label));
    });
  }
  return change;
}

EnergyChange GraphExpansion::expand_label(Label label, double energy,
                                          const std::function<bool()>& interrupted) {
  const bool needs_precision = !is_negligible(max_cost_, energy);
  const bool caches_flow = !residuals_.empty() && !needs_precision;
  const float* residuals = caches_flow ? residuals_[label].data() : nullptr;
  build_network(label, residuals);
  const FlowStart start = needs_precision        ? FlowStart::careful
                          : residuals != nullptr ? FlowStart::warm
                                                 : FlowStart::cold;
  if (!flow_.solve(network_, start, interrupted)) return {};
  if (caches_flow) {
    std::ranges::transform(
        network_.edges(), residuals_[label].at_least(graph_.edge_count()),
        [](const SparseNetwork::Edge& edge) { return static_cast<float>(edge.capacity[0]); });
  }
  const EnergyChange change = evaluate_move(label);
  if (!change.is_improvement()) return {};
  for (Node v = 0; v < graph_.node_count(); ++v) {
    if (flow_.sides()[v] == 0) continue;
    labels_[graph_.variables[v]] = node_labels_[v] = label;
    current_unaries_[v] = get_unary(v, label);
  }
  return change;
}

}  // namespace factorloom::moves
