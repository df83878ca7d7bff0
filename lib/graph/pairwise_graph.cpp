#include "factorloom/graph/pairwise_graph.hpp"

namespace factorloom {

WeightedGraph merge_parallel_arcs(const WeightedGraph& graph) {
  WeightedGraph merged;
  merged.reserve(graph.node_count(), graph.arc_count());
  std::vector<Index> last_arc(graph.node_count(), -1);  // by head
  for (Index node = 0, arc_count = 0; node < graph.node_count(); ++node) {
    const Index first_arc = arc_count;
    for (const WeightedArc& arc : graph[node]) {
      if (last_arc[arc.head] >= first_arc) {
        merged.arcs()[last_arc[arc.head]].weight += arc.weight;
      } else {
        last_arc[arc.head] = arc_count++;
        merged.append_arc(arc);
      }
    }
    merged.finish_node();
  }
  return merged;
}

}  // namespace factorloom
