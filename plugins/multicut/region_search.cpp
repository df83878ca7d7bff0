#include "region_search.hpp"

#include <algorithm>
#include <numeric>

namespace factorloom::multicut {
namespace {

// Moves a node, and then greedily the neighbors of moved nodes, even at a negative gain. It keeps the prefix
// of moves with the maximum total gain (Kernighan and Lin; Fiduccia and Mattheyses).
class MoveChains {
 public:
  MoveChains(const SignedGraph& graph, Partition& regions, WorkCounter& work)
      : work_(work),
        graph_(graph),
        regions_(regions),
        sizes_(graph.size() + 1),
        affinities_(graph.size() + 1),
        nodes_(graph.size()) {
    for (const int region : regions) ++sizes_[region];
    for (int region = 0; region <= graph.size(); ++region) {
      if (sizes_[region] == 0) unused_.push_back(region);
    }
  }

  void try_from(int seed, std::size_t max_non_improving_moves) {
    ++chain_;
    queue_.clear();
    raise_priority(seed, 0);
    double gain = 0;
    double best_gain = 0;
    double scale = 0;  // of the rounding errors in the gains
    std::size_t kept = 0;
    while (!queue_.empty() && undo_.size() - kept < max_non_improving_moves) {
      std::ranges::pop_heap(queue_);
      const auto [queued_gain, node] = queue_.back();
      queue_.pop_back();
      if (nodes_[node].has_moved || queued_gain != nodes_[node].queued_gain) continue;
      const Move move = find_best_move(node);
      if (move.gain == -infinity) continue;
      if (move.gain < queued_gain && !queue_.empty() && move.gain < queue_.front().first) {
        enqueue(node, move.gain);
        continue;
      }
      undo_.emplace_back(node, regions_[node]);
      assign_region(node, move.region);
      nodes_[node].has_moved = true;
      for (const auto& [head, weight] : graph_.arcs(node)) {
        scale += std::abs(weight);
        raise_priority(head, regions_[head] == undo_.back().second ? 2 * weight
                             : regions_[head] == move.region       ? -weight
                                                                   : std::abs(weight));
      }
      gain += move.gain;
      if (gain > best_gain + 1e-13 * scale) std::tie(best_gain, kept) = std::pair(gain, undo_.size());
    }
    for (; undo_.size() > kept; undo_.pop_back()) assign_region(undo_.back().first, undo_.back().second);
    undo_.clear();
  }

 private:
  struct Move {
    double gain = -infinity;
    int region = 0;
  };
  struct Node {
    double queued_gain = 0;  // an estimate, which is recomputed when the node is popped
    Index chain = 0;         // the other members are valid only during this chain
    bool has_moved = false;
  };

  void enqueue(int node, double gain) {
    nodes_[node].queued_gain = gain;
    queue_.emplace_back(gain, node);
    std::ranges::push_heap(queue_);
  }

  // The gain of a node that is new to the chain is computed exactly.
  void raise_priority(int node, double increase) {
    if (nodes_[node].chain != chain_) {
      nodes_[node] = {.chain = chain_};
      enqueue(node, find_best_move(node).gain);
    } else if (!nodes_[node].has_moved && increase > 0) {
      enqueue(node, nodes_[node].queued_gain + increase);
    }
  }

  Move find_best_move(int node) {
    const auto arcs = graph_.arcs(node);
    work_.count_work(arc_visit_ns * static_cast<double>(arcs.size()));
    const int current = regions_[node];
    for (const auto& [head, weight] : arcs) affinities_[regions_[head]] += weight;
    const double current_affinity = affinities_[current];
    Move best = sizes_[current] > 1 ? Move{-current_affinity, find_unused_region()} : Move{};
    for (const SignedGraph::Arc& arc : arcs) {
      const int region = regions_[arc.head];
      if (region != current && affinities_[region] - current_affinity > best.gain)
        best = {affinities_[region] - current_affinity, region};
    }
    for (const SignedGraph::Arc& arc : arcs) affinities_[regions_[arc.head]] = 0;
    return best;
  }

  int find_unused_region() {
    while (sizes_[unused_.back()] > 0) unused_.pop_back();
    return unused_.back();
  }

  void assign_region(int node, int region) {
    if (!unused_.empty() && unused_.back() == region) unused_.pop_back();
    ++sizes_[region];
    if (--sizes_[regions_[node]] == 0) unused_.push_back(regions_[node]);
    regions_[node] = region;
  }

  WorkCounter& work_;
  const SignedGraph& graph_;
  Partition& regions_;
  std::vector<int> sizes_;
  std::vector<int> unused_;         // all empty regions, and possibly stale entries
  std::vector<double> affinities_;  // by region; zero between uses
  std::vector<Node> nodes_;
  std::vector<std::pair<double, int>> queue_;
  std::vector<std::pair<int, int>> undo_;  // the moved nodes and their previous regions
  Index chain_ = 0;
};

Partition coarsen_partition(const Partition& regions, const Partition& groups, int count) {
  Partition result(count);
  for (std::size_t node = 0; node < groups.size(); ++node) result[groups[node]] = regions[node];
  return result;
}

}  // namespace

// Shuffles only within windows, to preserve memory locality.
std::vector<int> RegionSearch::shuffle_nodes(const SignedGraph& graph) {
  constexpr int window = 4096;
  std::vector<int> nodes(graph.size());
  std::iota(nodes.begin(), nodes.end(), 0);
  for (int first = 0; first < graph.size(); first += window)
    random_.shuffle(std::span(nodes).subspan(first, std::min(window, graph.size() - first)));
  return nodes;
}

int RegionSearch::group_neighbors(const SignedGraph& graph, const Partition& regions, const Partition& other,
                                  Partition& groups) {
  groups.assign(graph.size(), -1);
  int count = 0;
  for (const int node : shuffle_nodes(graph)) {
    if (groups[node] >= 0) continue;
    int partner = node;
    double strongest = 0;
    for (const auto& [head, weight] : graph.arcs(node)) {
      if (regions[head] != regions[node] || other[head] != other[node]) continue;
      const double strength = weight * random_.uniform(0.3, 1) * (groups[head] < 0 ? 1 : 0.25);
      if (strength > strongest) std::tie(strongest, partner) = std::pair(strength, head);
    }
    if (groups[partner] < 0) groups[partner] = count++;
    groups[node] = groups[partner];
  }
  return count;
}

void RegionSearch::move_nodes(const SignedGraph& graph, Partition& regions) {
  regions = graph.find_connected_regions(regions);
  MoveChains chains(graph, regions, work_);
  for (const int node : shuffle_nodes(graph)) {
    const auto is_satisfied = [&](const SignedGraph::Arc& arc) {
      return (regions[arc.head] == regions[node]) == (arc.weight > 0);
    };
    if (std::ranges::all_of(graph.arcs(node), is_satisfied)) continue;
    chains.try_from(node, lookahead_);
    if (work_.must_stop()) break;
  }
  work_.count_work(4 * arc_visit_ns * static_cast<double>(graph.arc_count() + graph.size()));
}

void RegionSearch::improve(const SignedGraph& graph, Partition& regions, const Partition& other) {
  if (run_.interrupted()) return;
  Partition groups;
  const int count = group_neighbors(graph, regions, other, groups);
  // A level that shrinks by less than 1% is the last, which bounds the recursion depth.
  if (count < graph.size()) {
    const SignedGraph coarse = graph.contract(groups, count);
    Partition coarse_regions = coarsen_partition(regions, groups, count);
    count < 0.99 * graph.size() ? improve(coarse, coarse_regions, coarsen_partition(other, groups, count))
                                : move_nodes(coarse, coarse_regions);
    for (int node = 0; node < graph.size(); ++node) regions[node] = coarse_regions[groups[node]];
  }
  if (!run_.interrupted()) move_nodes(graph, regions);
}

void RegionSearch::descend(const SignedGraph& graph, Partition& regions) {
  const Partition single_region(graph.size());
  const double first = graph.compute_cut_cost(regions);
  for (double cost = first, before = infinity;
       before - cost > 1e-2 * (first - cost) && !run_.interrupted();) {
    improve(graph, regions, single_region);
    before = std::exchange(cost, graph.compute_cut_cost(regions));
  }
}

}  // namespace factorloom::multicut
