#include "tree_packing.hpp"

#include <algorithm>
#include <bit>

#include "factorloom/flow/max_flow.hpp"
#include "factorloom/kernels/parallel.hpp"

namespace factorloom::dual {
namespace {

/// Distances are sorted by their leading bits only, as any tree gives a valid bound.
constexpr float min_distance = 0.125F;
constexpr float max_distance = 1e9F;
constexpr int get_bucket(float distance) {
  return std::max(0, (std::bit_cast<int>(distance) - std::bit_cast<int>(min_distance)) >> 14);
}

/// The fraction of its tightest arc that a tree takes.
constexpr double fill_fraction = 0.7;

}  // namespace

TreePacking::TreePacking(const Run& run, const SizedGraph& graph, Index target)
    : random_(run.control().seed), bound_{.target = target} {
  SparseNetwork::Edges edges;
  for (int v = 0; v < graph.node_count(); ++v) {
    for (const auto [head, weight] : graph.adjacency[v]) {
      if (head > v && weight > 0) edges.push_back({{v, head}, {weight, weight}});
      unit_ += weight / graph.adjacency.arc_count();
    }
  }
  SparseNetwork network(graph.node_count(), std::move(edges));
  network.set_supplies(graph.costs);
  MaxFlow<SparseNetwork>().solve(network, FlowStart::cold, [&] { return run.interrupted().has_value(); });

  network.index_arcs();
  std::vector<SparseNetwork::Arc> arcs;
  std::vector<int> arc_indices(2 * network.edges().size());
  for (int v = 0; v < graph.node_count(); ++v) {
    bound_.peak += std::min(0.0, network.excess()[v]);
    network.for_each_arc(v, [&](SparseNetwork::Arc arc, int head, bool, bool) {
      arc_indices[arc] = static_cast<int>(arcs.size());
      arcs.push_back(arc);
      for (Tree& tree : trees_) tree.arcs.push_back({head, 0});
    });
    first_.push_back(static_cast<int>(arcs.size()));
  }
  residuals_.resize(arcs.size());
  for (const auto arc : arcs) reverse_.push_back(arc_indices[arc ^ 1]);
  for (const auto arc : arcs) set_residual(arc_indices[arc], network.edges()[arc / 2].capacity[arc & 1]);
  for (Tree& tree : trees_) tree.buckets.resize(get_bucket(max_distance) + 1);
}

// An arc's length grows as its residual capacity shrinks. Flow above the capacity is subtracted from the
// bound.
void TreePacking::set_residual(int arc, double residual) {
  bound_.peak += std::min(0.0, residual);
  residuals_[arc] = std::max(0.0, residual);
  const double scarcity = residual > 1e-5 * unit_ ? unit_ / residual : 1e5;
  trees_[0].arcs[arc].length = trees_[1].arcs[reverse_[arc]].length = static_cast<float>(scarcity * scarcity);
}

// Dijkstra's search. It ends when a further node would add more to the cost than to the bound.
void TreePacking::grow_tree(Tree& tree, bool inward) const {
  const Index nodes = std::ssize(first_) - 1;
  const Index same_side_count = inward ? bound_.target : nodes - bound_.target;
  tree.visits.assign(nodes, {max_distance, 0, 0, 0});
  tree.order.clear();
  tree.visits[root_].distance = 0;
  tree.buckets[0].push_back(root_);
  tree.opposite_count = -same_side_count;
  double total = 0;
  for (std::vector<int>& bucket : tree.buckets) {
    for (Index next = 0; next < std::ssize(bucket); ++next) {
      const int v = bucket[next];
      const float distance = tree.visits[v].distance;
      if (distance < 0 || distance * tree.opposite_count > total) continue;
      tree.visits[v].distance = -1;
      tree.order.push_back(v);
      total += distance;
      ++tree.opposite_count;
      for (int arc = first_[v], end = first_[v + 1]; arc < end; ++arc) {
        const auto [head, length] = tree.arcs[arc];
        if (distance + length >= tree.visits[head].distance) continue;
        tree.visits[head] = {distance + length, v, arc, 1};
        __builtin_prefetch(&tree.arcs[first_[head]]);
        tree.buckets[std::max<Index>(get_bucket(distance + length), &bucket - tree.buckets.data())].push_back(
            head);
      }
    }
    bucket.clear();
  }
  tree.cost = tree.opposite_count > 0 ? total / tree.opposite_count : infinity;
}

void TreePacking::measure_load(Tree& tree) const {
  double max_load = 0;
  for (Index i = std::ssize(tree.order) - 1; i > 0; --i) {
    constexpr Index ahead = 16;
    if (i >= ahead) {
      __builtin_prefetch(&tree.visits[tree.order[i - ahead]]);
      __builtin_prefetch(&tree.arcs[tree.visits[tree.order[i - ahead / 2]].arc]);
    }
    const Tree::Visit& visit = tree.visits[tree.order[i]];
    tree.visits[visit.parent].below += visit.below;
    max_load = std::max<double>(max_load, visit.below * std::sqrt(tree.arcs[visit.arc].length));
  }
  tree.limit = tree.opposite_count * unit_ / max_load;
}

void TreePacking::move_target(Index shift) {
  bound_.peak -= std::max(-bound_.rise * shift, bound_.fall * shift);
  bound_.target += shift;
}

void TreePacking::pack() {
  parallel_tasks(2, [&](Index side) { grow_tree(trees_[side], side == 1); });
  const double cost = trees_[0].cost + trees_[1].cost;
  if (typical_cost_ == infinity) typical_cost_ = cost;
  if (cost < 1.1 * typical_cost_) {
    parallel_tasks(2, [&](Index side) { measure_load(trees_[side]); });
    const double gain = fill_fraction * std::min(trees_[0].limit, trees_[1].limit);
    bound_.peak += gain;
    for (const bool inward : {false, true}) {
      const Tree& tree = trees_[inward];
      const double each = gain / tree.opposite_count;
      (inward ? bound_.fall : bound_.rise) += each;
      for (int v = 0; v < std::ssize(tree.visits); ++v) {
        const Tree::Visit& visit = tree.visits[v];
        if (visit.distance >= 0 || v == root_) continue;
        const int arc = inward ? reverse_[visit.arc] : visit.arc;
        set_residual(arc, residuals_[arc] - each * visit.below);
      }
    }
  }
  // The next root is near this one if this was cheap, and otherwise anywhere.
  const std::vector<int>& near = trees_[random_.below(2)].order;
  root_ = cost < typical_cost_ ? near[random_.below(1 + std::ssize(near) / 10)]
                               : random_.below(std::ssize(first_) - 1);
  if (cost < infinity) typical_cost_ *= std::pow(std::min(2.0, cost / typical_cost_), 0.1);
}

}  // namespace factorloom::dual
