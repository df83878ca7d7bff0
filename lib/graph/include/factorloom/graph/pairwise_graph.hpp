// Undirected graphs on `CsrGraph`, in which each edge is an arc at both of its nodes.
#pragma once

#include "factorloom/graph/csr_graph.hpp"

namespace factorloom {

/// Builds an undirected graph. `for_each_edge(add)` is called twice, and must call `add(tail, arc)` once for
/// each edge. An `Arc` has the member `head`, and `arc.reverse(tail)` returns the arc that is stored at the
/// head.
template <class Arc, class Offset = Index, class ForEachEdge>
CsrGraph<Arc, Offset> make_pairwise_graph(Index node_count, ForEachEdge&& for_each_edge) {
  return {node_count, [&](auto&& add_arc) {
            for_each_edge([&](std::int32_t tail, const Arc& arc) {
              add_arc(tail, arc);
              add_arc(arc.head, arc.reverse(tail));
            });
          }};
}

/// An arc that refers to an edge whose data is stored elsewhere.
struct IndexedArc {
  std::int32_t head;
  std::int32_t edge;

  IndexedArc reverse(std::int32_t tail) const { return {tail, edge}; }
};

/// An arc that carries the weight of its edge.
struct WeightedArc {
  std::int32_t head;
  double weight;

  WeightedArc reverse(std::int32_t tail) const { return {tail, weight}; }
};

using WeightedGraph = CsrGraph<WeightedArc, Index>;

/// Returns the graph in which parallel arcs are replaced by the first of them, with the sum of their weights.
WeightedGraph merge_parallel_arcs(const WeightedGraph& graph);

}  // namespace factorloom
