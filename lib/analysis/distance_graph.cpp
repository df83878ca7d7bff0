#include "factorloom/analysis/distance_graph.hpp"

#include <algorithm>

#include "factorloom/error.hpp"

namespace factorloom {
namespace {

using Node = DistanceGraph::Node;

// Returns the arcs of `order[i]`, and prefetches those that a loop over `order` reads next.
std::span<const WeightedArc> stream_arcs(const WeightedGraph& adjacency, const std::vector<Variable>& order,
                                         Index i) {
  if (i + 16 < std::ssize(order)) {
    __builtin_prefetch(&adjacency.offsets()[order[i + 16]]);
    for (const Index offset : {0, 4, 8}) __builtin_prefetch(adjacency[order[i + 8]].data() + offset);
  }
  return adjacency[order[i]];
}

struct BreadthFirstOrder {
  std::vector<Variable> order;
  std::vector<Node> discovered_counts;  // by position in `order`: its length when that variable was dequeued

  BreadthFirstOrder(const WeightedGraph& adjacency, Variable count) : discovered_counts(count) {
    order.reserve(count);
    std::vector<std::uint8_t> is_discovered(count);
    const auto discover = [&](Variable v) {
      if (std::exchange(is_discovered[v], 1) == 0) order.push_back(v);
    };
    for (Variable i = 0, seed = 0; i < count; ++i) {
      discovered_counts[i] = static_cast<Node>(order.size());
      while (i == std::ssize(order)) discover(seed++);
      for (const WeightedArc& arc : stream_arcs(adjacency, order, i)) discover(arc.head);
    }
  }
};

// Splits the order into equal partitions. The queue of the search at the start of a partition holds all of
// its nodes that are adjacent to earlier partitions, and those go to the vertex separator.
void order_nodes(const BreadthFirstOrder& search, DistanceGraph& graph) {
  const Index count = std::ssize(search.order);
  const auto get_start = [&](Index partition, Index partition_count) {
    return count * partition / partition_count;
  };
  const auto get_separator_size = [&](Index partition_count) {
    Index size = 0;
    for (Index partition = 1; partition < partition_count; ++partition)
      size += search.discovered_counts[get_start(partition, partition_count)] -
              get_start(partition, partition_count);
    return size;
  };
  constexpr Index min_partition_size = 2048;
  Index partition_count = 16;
  while (partition_count > 1 &&
         (count < partition_count * min_partition_size || 16 * get_separator_size(partition_count) > count))
    partition_count /= 2;

  std::vector<Variable> separator;
  graph.partition_starts = {0};
  for (Index partition = 0; partition < partition_count; ++partition) {
    const auto first = search.order.begin() + get_start(partition, partition_count);
    const auto last = search.order.begin() + get_start(partition + 1, partition_count);
    const auto inner = partition == 0 ? first
                                      : search.order.begin() +
                                            search.discovered_counts[get_start(partition, partition_count)];
    separator.insert(separator.end(), first, std::min(inner, last));
    graph.variables.insert(graph.variables.end(), std::min(inner, last), last);
    graph.partition_starts.push_back(graph.node_count());
  }
  graph.variables.insert(graph.variables.end(), separator.begin(), separator.end());
  graph.nodes.resize(count);
  for (Node v = 0; v < count; ++v) graph.nodes[graph.variables[v]] = v;
}

void list_edges(const WeightedGraph& adjacency, DistanceGraph& graph) {
  graph.higher.reserve(graph.node_count(), adjacency.arc_count() / 2);
  graph.weights.reserve(adjacency.arc_count() / 2);
  std::vector<DistanceGraph::Edge> last_edge(graph.node_count(), -1);  // by head
  for (Node v = 0; v < graph.node_count(); ++v) {
    for (const auto [variable, weight] : stream_arcs(adjacency, graph.variables, v)) {
      const Node head = graph.nodes[variable];
      if (head < v) continue;
      if (last_edge[head] >= graph.higher.offset(v)) {
        graph.weights[last_edge[head]] += weight;
      } else {
        last_edge[head] = static_cast<DistanceGraph::Edge>(graph.weights.size());
        graph.higher.append_arc(head);
        graph.weights.push_back(weight);
      }
    }
    graph.higher.finish_node();
  }
}

}  // namespace

DistanceGraph::DistanceGraph(const Model& model, const CommonDistance& common) {
  if (model.factor_count() >= 1 << 30)
    throw Refusal(fmt::format("the model has {} factors; expected fewer than 2^30", model.factor_count()));
  {
    const WeightedGraph adjacency =
        make_pairwise_graph<WeightedArc>(model.variable_count(), [&](auto&& add_edge) {
          for (const CommonDistance::Term& term : common.terms) {
            for_each_joining_factor(*term.group, [&](Index factor, Scope scope) {
              add_edge(scope[0], {scope[1], term.scale * term.group->weight(factor)});
            });
          }
        });
    order_nodes(BreadthFirstOrder(adjacency, model.variable_count()), *this);
    list_edges(adjacency, *this);
  }
  lower = {node_count(), [&](auto&& add_arc) {
             for (Node v = 0; v < node_count(); ++v) {
               for (Edge edge = higher.offset(v); edge < higher.offset(v + 1); ++edge)
                 add_arc(higher.arcs()[edge], {v, edge});
             }
           }};
}

double DistanceGraph::estimate_memory_bytes(const Model& model) {
  return 44 * static_cast<double>(model.factor_count()) + 32.0 * model.variable_count();
}

}  // namespace factorloom
