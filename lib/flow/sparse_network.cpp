#include "factorloom/flow/sparse_network.hpp"

#include <algorithm>

#include "factorloom/error.hpp"

namespace factorloom {

SparseNetwork::SparseNetwork(Index node_count, Edges edges) : edges_(std::move(edges)) {
  require(node_count <= max_size && std::ssize(edges_) <= max_size,
          "{} nodes and {} edges are too many for a flow network", node_count, edges_.size());
  excess_.resize(node_count);
  is_open_ = Buffer<bool>(2 * std::ssize(edges_), false);
}

SparseNetwork::Edges SparseNetwork::release_edges() {
  Edges edges = std::move(edges_);
  *this = {};
  return edges;
}

void SparseNetwork::index_arcs() {
  if (adjacency_.node_count() > 0) return;
  adjacency_ = make_pairwise_graph<Incidence, Arc>(node_count(), [&](auto&& add_edge) {
    for (Arc e = 0; e < edges_.size(); ++e) add_edge(edges_[e].ends[0], {edges_[e].ends[1], 2 * e});
  });
  for (Node v = 0; v < node_count(); ++v) max_degree_ = std::max<Index>(max_degree_, adjacency_.degree(v));
}

// Propagates an infinite supply along infinite arcs, and returns false on a conflict.
bool SparseNetwork::propagate_infinite_supplies(std::span<double> supplies, double sign) {
  std::vector<Node> forced;
  for (Node v = 0; v < node_count(); ++v) {
    if (sign * supplies[v] == infinity) forced.push_back(v);
  }
  if (!forced.empty()) index_arcs();
  bool consistent = true;
  while (!forced.empty()) {
    const Node v = forced.back();
    forced.pop_back();
    for_each_arc(v, [&](Arc arc, Node w, bool /*out*/, bool /*in*/) {
      if (capacity(sign > 0 ? arc : arc ^ 1) != infinity || sign * supplies[w] == infinity) return;
      consistent &= sign * supplies[w] != -infinity;
      supplies[w] = sign * infinity;
      forced.push_back(w);
    });
  }
  return consistent;
}

// Returns the finite capacity that can leave a forced node. Its infinite arcs lead only to nodes that are
// forced to the same side.
double SparseNetwork::sum_finite_capacities(Node v, double supply) {
  double sum = 0;
  for_each_arc(v, [&](Arc arc, Node /*w*/, bool /*out*/, bool /*in*/) {
    const double residual = capacity(supply > 0 ? arc : arc ^ 1);
    if (residual < infinity) sum += residual;
  });
  return sum;
}

bool SparseNetwork::set_supplies(std::vector<double> supplies) {
  if (!propagate_infinite_supplies(supplies, 1) || !propagate_infinite_supplies(supplies, -1)) return false;
  double max_amount = std::numeric_limits<double>::min();
  for (Node v = 0; v < node_count(); ++v) {
    max_amount = std::max(
        max_amount, std::isinf(supplies[v]) ? sum_finite_capacities(v, supplies[v]) : std::abs(supplies[v]));
  }
  supplies_.resize(node_count());
  for (Node v = 0; v < node_count(); ++v) {
    if (std::isinf(supplies[v])) {
      // This exceeds the node's finite capacity by a margin that rounding errors cannot cancel.
      const double excess =
          std::copysign(2 * sum_finite_capacities(v, supplies[v]) + 0x1p-16 * max_amount, supplies[v]);
      supplies[v] = supplies_[v] + (excess - excess_[v]);
      excess_[v] = excess;
    } else if (supplies[v] != supplies_[v]) {
      max_replaced_supply_ = std::max(max_replaced_supply_, std::abs(supplies_[v]));
      excess_[v] += supplies[v] - supplies_[v];
    }
  }
  supplies_ = std::move(supplies);
  return true;
}

double SparseNetwork::rounding_scale() const {
  double supply = 0;
  double capacity = 0;
  for (const double amount : supplies_) supply = std::max(supply, std::abs(amount));
  for (const Edge& edge : edges_) capacity = std::max(capacity, edge.capacity[0] + edge.capacity[1]);
  return std::max(max_replaced_supply_, std::min(supply, capacity));
}

void SparseNetwork::relax(Index sweeps, int damping) {
  const double fraction = 1 - 1.0 / (1 << damping);
  const auto relax_edge = [fraction, excess = excess_.data()](Edge& edge) {
    const double tail_excess = excess[edge.ends[0]];
    const double head_excess = excess[edge.ends[1]];
    const double flow =
        std::min(std::max(fraction * (tail_excess - head_excess), -edge.capacity[1]), edge.capacity[0]);
    edge.capacity[0] -= flow;
    edge.capacity[1] += flow;
    excess[edge.ends[0]] = tail_excess - flow;
    excess[edge.ends[1]] = head_excess + flow;
  };
  // Consecutive edges often share a node, which creates data dependencies, so several segments of the list
  // are interleaved.
  constexpr Index segment_count = 6;
  const Index length = std::ssize(edges_) / segment_count;
  for (Index sweep = 0; sweep < sweeps; ++sweep) {
    for (Index i = 0; i < length; ++i) {
      for (Index s = 0; s < segment_count; ++s) relax_edge(edges_[s * length + i]);
    }
    for (Index i = segment_count * length; i < std::ssize(edges_); ++i) relax_edge(edges_[i]);
  }
}

void SparseNetwork::find_frontier(std::vector<Node>& frontier) {
  std::vector<std::uint8_t> reached(node_count());
  bool* is_open = is_open_.data();
  for (const Edge& edge : edges_) {
    *is_open++ = edge.capacity[0] > 0;
    *is_open++ = edge.capacity[1] > 0;
    const bool first_is_root = excess_[edge.ends[0]] < 0;
    const bool second_is_root = excess_[edge.ends[1]] < 0;
    // Without branches, which noisy costs would make unpredictable.
    reached[edge.ends[second_is_root]] |=
        (first_is_root != second_is_root) & (edge.capacity[first_is_root] > 0);
  }
  for (Node v = 0; v < node_count(); ++v) {
    if (reached[v] != 0) frontier.push_back(v);
  }
}

}  // namespace factorloom
