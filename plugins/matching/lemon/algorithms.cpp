#include "algorithms.hpp"

#include <lemon/capacity_scaling.h>
#include <lemon/matching.h>
#include <lemon/network_simplex.h>
#include <lemon/smart_graph.h>
#include <lemon/static_graph.h>

#include <algorithm>
#include <cmath>

namespace factorloom::lemon_algorithms {
namespace {

using Digraph = lemon::StaticDigraph;

template <class Algorithm>
std::optional<std::vector<std::int64_t>> run_flow(const std::vector<std::int64_t>& supplies,
                                                  const std::vector<Arc>& arcs) {
  std::vector<std::pair<int, int>> endpoints;
  endpoints.reserve(arcs.size());
  for (const Arc& arc : arcs) endpoints.emplace_back(arc.from, arc.to);
  Digraph graph;
  graph.build(static_cast<int>(supplies.size()), endpoints.begin(), endpoints.end());

  Digraph::NodeMap<std::int64_t> supply(graph);
  Digraph::ArcMap<std::int64_t> capacity(graph);
  Digraph::ArcMap<typename Algorithm::Cost> cost(graph);
  for (int node = 0; node < graph.nodeNum(); ++node) supply[Digraph::node(node)] = supplies[node];
  for (int arc = 0; arc < graph.arcNum(); ++arc) {
    capacity[Digraph::arc(arc)] = arcs[arc].capacity;
    cost[Digraph::arc(arc)] = static_cast<typename Algorithm::Cost>(arcs[arc].cost);
  }
  Algorithm algorithm(graph);
  if (algorithm.supplyMap(supply).upperMap(capacity).costMap(cost).run() != Algorithm::OPTIMAL)
    return std::nullopt;
  std::vector<std::int64_t> flows(arcs.size());
  for (int arc = 0; arc < graph.arcNum(); ++arc) flows[arc] = algorithm.flow(Digraph::arc(arc));
  return flows;
}

}  // namespace

std::optional<std::vector<std::int64_t>> min_cost_flow(const std::vector<std::int64_t>& supplies,
                                                       const std::vector<Arc>& arcs) {
  // The network simplex method is faster, but it can cycle indefinitely on costs that are not integers.
  const double limit = 0x1p60 / static_cast<double>(supplies.size());
  const bool has_integer_costs = std::all_of(arcs.begin(), arcs.end(), [&](const Arc& arc) {
    return arc.cost == std::floor(arc.cost) && std::abs(arc.cost) < limit;
  });
  return has_integer_costs
             ? run_flow<lemon::NetworkSimplex<Digraph, std::int64_t, std::int64_t>>(supplies, arcs)
             : run_flow<lemon::CapacityScaling<Digraph, std::int64_t, double>>(supplies, arcs);
}

std::optional<std::vector<bool>> min_cost_perfect_matching(int node_count, const std::vector<Arc>& edges) {
  using Graph = lemon::SmartGraph;
  Graph graph;
  for (int node = 0; node < node_count; ++node) graph.addNode();
  for (const Arc& edge : edges) graph.addEdge(Graph::nodeFromId(edge.from), Graph::nodeFromId(edge.to));
  Graph::EdgeMap<double> weight(graph);
  for (int edge = 0; edge < graph.edgeNum(); ++edge) weight[Graph::edgeFromId(edge)] = -edges[edge].cost;

  lemon::MaxWeightedPerfectMatching<Graph, Graph::EdgeMap<double>> algorithm(graph, weight);
  if (!algorithm.run()) return std::nullopt;
  std::vector<bool> selected(edges.size());
  for (int edge = 0; edge < graph.edgeNum(); ++edge)
    selected[edge] = algorithm.matching(Graph::edgeFromId(edge));
  return selected;
}

}  // namespace factorloom::lemon_algorithms
