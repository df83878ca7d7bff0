#include "signed_graph.hpp"

namespace factorloom::multicut {

SignedGraph::SignedGraph(int nodes, std::span<const Edge> edges)
    : graph_(merge_parallel_arcs(make_pairwise_graph<Arc>(nodes, [&](auto&& add_edge) {
        for (auto edge = edges.rbegin(); edge != edges.rend(); ++edge)
          add_edge(edge->first, {edge->second, edge->weight});
      }))) {}

std::vector<SignedGraph::Edge> SignedGraph::edges() const {
  std::vector<Edge> result;
  result.reserve(arc_count() / 2);
  for (int node = 0; node < size(); ++node) {
    for (const auto& [head, weight] : arcs(node)) {
      if (node < head) result.push_back({node, head, weight});
    }
  }
  return result;
}

double SignedGraph::compute_cut_cost(const Partition& regions) const {
  double cost = 0;
  for (int node = 0; node < size(); ++node) {
    for (const auto& [head, weight] : arcs(node))
      cost += node < head && regions[node] != regions[head] ? weight : 0;
  }
  return cost;
}

SignedGraph SignedGraph::contract(const Partition& groups, int count) const {
  std::vector<Edge> between = edges();
  for (Edge& edge : between) edge = {groups[edge.first], groups[edge.second], edge.weight};
  std::erase_if(between, [](const Edge& edge) { return edge.first == edge.second; });
  return {count, between};
}

Partition SignedGraph::find_connected_regions(const Partition& regions) const {
  Partition components(size(), -1);
  std::vector<int> stack;
  for (int root = 0, count = 0; root < size(); ++root) {
    if (components[root] >= 0) continue;
    components[root] = count++;
    for (stack.push_back(root); !stack.empty();) {
      const int node = stack.back();
      stack.pop_back();
      for (const Arc& arc : arcs(node)) {
        if (components[arc.head] >= 0 || regions[arc.head] != regions[root]) continue;
        components[arc.head] = components[root];
        stack.push_back(arc.head);
      }
    }
  }
  return components;
}

}  // namespace factorloom::multicut
