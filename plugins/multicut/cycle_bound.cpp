#include "cycle_bound.hpp"

#include <algorithm>

#include "factorloom/runtime/work_counter.hpp"

namespace factorloom::multicut {
namespace {

// The attractive edges, with the weight that is not yet assigned to a cycle.
class ResidualGraph {
 public:
  ResidualGraph(int node_count, const std::vector<SignedGraph::Edge>& edges, WorkCounter& work)
      : visits_(node_count), work_(work) {
    graph_ = make_pairwise_graph<IndexedArc>(node_count, [&](auto&& add_edge) {
      for (int e = 0; e < std::ssize(edges); ++e) {
        if (edges[e].weight > 0) add_edge(edges[e].first, {edges[e].second, e});
      }
    });
    for (const SignedGraph::Edge& edge : edges) residuals_.push_back(edge.weight);
  }

  // Subtracts up to `amount` along a shortest path of at most `max_length` edges, and returns what it
  // subtracted.
  double pack_path(int source, int target, double amount, int max_length) {
    if (!find_path(source, target, max_length)) return 0;
    for (int node = target; node != source; node = visits_[node].parent.head)
      amount = std::min(amount, residuals_[visits_[node].parent.edge]);
    for (int node = target; node != source; node = visits_[node].parent.head)
      residuals_[visits_[node].parent.edge] -= amount;
    return amount;
  }

 private:
  struct Visit {
    Index search = 0;
    IndexedArc parent{};
    int depth = 0;
  };

  bool find_path(int source, int target, int max_length) {
    visits_[source] = {++search_};
    queue_.assign(1, source);
    for (std::size_t next = 0; next < queue_.size() && visits_[queue_[next]].depth < max_length; ++next) {
      const int node = queue_[next];
      work_.count_work(arc_visit_ns * static_cast<double>(graph_.degree(node)));
      for (const auto [head, edge] : graph_[node]) {
        if (residuals_[edge] <= 0 || visits_[head].search == search_) continue;
        visits_[head] = {search_, {node, edge}, visits_[node].depth + 1};
        if (head == target) return true;
        queue_.push_back(head);
      }
    }
    return false;
  }

  CsrGraph<IndexedArc, Index> graph_;
  LargeVector<double> residuals_;  // by edge
  LargeVector<Visit> visits_;
  WorkCounter& work_;
  std::vector<int> queue_;
  Index search_ = 0;
};

}  // namespace

// The trivial bound cuts exactly the repulsive edges. In a cycle with one repulsive edge, either that edge is
// not cut or an attractive one is cut too, which costs at least the weight assigned to the cycle.
double compute_cycle_bound(const SignedGraph& graph, const Run& run, double max_arc_visits) {
  std::vector<SignedGraph::Edge> repulsive = graph.edges();
  WorkCounter work(run);
  ResidualGraph residual(graph.size(), repulsive, work);
  std::erase_if(repulsive, [](const SignedGraph::Edge& edge) { return edge.weight >= 0; });
  for (const int max_length : {2, 3, 4, 6, 10, 20, graph.size()}) {
    for (auto& [first, second, weight] : repulsive) {
      while (weight < 0 && work.work_done() < arc_visit_ns * max_arc_visits && !work.must_stop()) {
        const double packed = residual.pack_path(first, second, -weight, max_length);
        if (packed == 0) break;
        weight += packed;
      }
    }
  }
  double bound = 0;
  for (const SignedGraph::Edge& edge : repulsive) bound += edge.weight;
  return bound;
}

}  // namespace factorloom::multicut
