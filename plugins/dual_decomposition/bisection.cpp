#include "bisection.hpp"

#include <algorithm>
#include <numeric>
#include <queue>

namespace factorloom::dual {
namespace {

constexpr int coarsest_nodes = 150;
constexpr int max_seeds = 40;
/// The number of splits that a level keeps, times its node count.
constexpr int nodes_per_level = 60'000;
/// A pass ends after this many moves in a row that find nothing better.
constexpr int max_stalled_moves = 300;

struct Split {
  std::vector<char> selected;
  double score = infinity;
};

/// Contracts each node with the unmatched neighbor of maximum edge weight per size.
SizedGraph coarsen_graph(const SizedGraph& fine, Index max_size, std::vector<int>& parents) {
  parents.assign(fine.node_count(), -1);
  std::vector<int> firsts;
  std::vector<int> matches;
  for (int v = 0; v < fine.node_count(); ++v) {
    if (parents[v] >= 0) continue;
    std::pair<double, int> best(0, v);
    for (const auto [head, weight] : fine.adjacency[v]) {
      if (parents[head] < 0 && weight > 0 && fine.sizes[v] + fine.sizes[head] <= max_size)
        best = std::max(best, {weight / fine.sizes[head], head});
    }
    parents[v] = parents[best.second] = static_cast<int>(firsts.size());
    firsts.push_back(v);
    matches.push_back(best.second);
  }
  SizedGraph coarse;
  std::vector<Index> arc_to(firsts.size(), -1);
  for (int node = 0; node < std::ssize(firsts); ++node) {
    const int pair[] = {firsts[node], matches[node]};
    Index size = 0;
    double cost = 0;
    for (const int v : std::span(pair, pair[0] == pair[1] ? 1 : 2)) {
      size += fine.sizes[v];
      cost += fine.costs[v];
      for (const auto [head, weight] : fine.adjacency[v]) {
        if (parents[head] == node) continue;
        Index& arc = arc_to[parents[head]];
        if (arc < coarse.adjacency.arc_count()) {
          arc = std::ssize(coarse.adjacency.arcs());
          coarse.adjacency.append_arc({parents[head], 0});
        }
        coarse.adjacency.arcs()[arc].weight += weight;
      }
    }
    coarse.add_node(size, cost);
  }
  return coarse;
}

/// Fiduccia-Mattheyses refinement. Each pass repeats the cheapest move toward the target, even if it raises
/// the energy, and then reverts to the best split that it has visited.
class SplitRefiner {
 public:
  /// Missing the target by `scale` counts as doubling the energy.
  SplitRefiner(const SizedGraph& graph, Index target, Index scale, Split& split)
      : graph_(graph), split_(split), scale_(scale), imbalance_(-target), changes_(graph.node_count()) {
    for (int v = 0; v < graph.node_count(); ++v) {
      const bool selected = split.selected[v] != 0;
      changes_[v] = selected ? -graph.costs[v] : graph.costs[v];
      for (const auto [head, weight] : graph.adjacency[v]) {
        const bool is_cut = split.selected[head] != split.selected[v];
        changes_[v] += is_cut ? -weight : weight;
        energy_ += is_cut && selected ? weight : 0;
      }
      energy_ += selected ? graph.costs[v] : 0;
      imbalance_ += selected ? graph.sizes[v] : 0;
      max_imbalance_ = std::max(max_imbalance_, graph.sizes[v]);
    }
  }

  void refine(const Run& run) {
    constexpr int max_passes = 6;
    for (int pass = 0; pass < max_passes && !run.interrupted() && improve(); ++pass) continue;
    split_.score = score();
  }

 private:
  double score() const {
    return std::abs(imbalance_) > max_imbalance_ ? infinity
                                                 : energy_ + std::abs(energy_ * imbalance_) / scale_;
  }

  void flip(int v) {
    energy_ += std::exchange(changes_[v], -changes_[v]);
    split_.selected[v] ^= 1;
    imbalance_ += split_.selected[v] != 0 ? graph_.sizes[v] : -graph_.sizes[v];
    for (const auto [head, weight] : graph_.adjacency[v])
      changes_[head] += split_.selected[head] == split_.selected[v] ? 2 * weight : -2 * weight;
  }

  bool improve() {
    std::priority_queue<std::pair<double, int>> gains[2];  // by side
    const auto queue = [&](int v) { gains[split_.selected[v] != 0].emplace(-changes_[v], v); };
    for (int v = 0; v < graph_.node_count(); ++v) queue(v);
    std::vector<char> moved(graph_.node_count());
    std::vector<int> since_best;
    const double before = score();
    double best = before;
    while (best == infinity || since_best.size() < max_stalled_moves) {
      auto& side = gains[imbalance_ > 0];
      if (side.empty()) break;
      const auto [gain, v] = side.top();
      side.pop();
      if (moved[v] != 0 || gain != -changes_[v]) continue;
      moved[v] = 1;
      flip(v);
      since_best.push_back(v);
      for (const auto& arc : graph_.adjacency[v]) queue(arc.head);
      if (score() < best) {
        best = score();
        since_best.clear();
      }
    }
    for (const int v : since_best) flip(v);
    return best + 1e-4 * std::abs(best) < before;
  }

  const SizedGraph& graph_;
  Split& split_;
  Index scale_;
  Index imbalance_;
  Index max_imbalance_ = 0;  // how far a split may be from the target
  double energy_ = 0;
  std::vector<double> changes_;  // of the energy, if a node changes sides
};

/// Selects the nodes nearest to a seed, or their complement.
Split grow_split(const SizedGraph& graph, int seed, Index size, char side) {
  Split split{std::vector<char>(graph.node_count(), side ^ 1)};
  std::vector<int> queue = {seed};
  for (Index next = 0; next < std::ssize(queue) && size > 0; ++next) {
    const int v = queue[next];
    if (std::exchange(split.selected[v], side) == side) continue;
    size -= graph.sizes[v];
    for (const auto& arc : graph.adjacency[v]) queue.push_back(arc.head);
  }
  return split;
}

/// Returns the best splits of a graph that may itself be coarse, best first.
std::vector<Split> find_best_splits(const Run& run, const SizedGraph& graph, Index target, Index total) {
  const Index smaller_side = std::min(target, total - target);
  const int nodes = graph.node_count();
  const int max_split_count = std::max(2, nodes_per_level / nodes);
  std::vector<int> parents;
  const SizedGraph coarse = coarsen_graph(graph, smaller_side / 4, parents);
  std::vector<Split> splits;
  if (run.interrupted()) return splits;
  if (nodes > coarsest_nodes && coarse.node_count() < 0.9 * nodes) {
    splits = find_best_splits(run, coarse, target, total);
    splits.resize(std::min<Index>(std::ssize(splits), max_split_count));
    for (Split& split : splits) {
      const std::vector<char> selected = std::exchange(split.selected, {});
      for (const int parent : parents) split.selected.push_back(selected[parent]);
    }
  } else {
    for (Index i = 0, seeds = std::min({nodes, max_seeds, max_split_count}); i < seeds; ++i) {
      const auto seed = static_cast<int>(i * nodes / seeds);
      splits.push_back(grow_split(graph, seed, target, 1));
      splits.push_back(grow_split(graph, seed, total - target, 0));
    }
  }
  for (Split& split : splits) SplitRefiner(graph, target, smaller_side, split).refine(run);
  std::ranges::sort(splits, {}, &Split::score);
  const auto same = [](const Split& a, const Split& b) { return a.selected == b.selected; };
  splits.erase(std::unique(splits.begin(), splits.end(), same), splits.end());
  return splits;
}

}  // namespace

std::vector<char> bisect(const Run& run, const SizedGraph& graph, Index target) {
  std::vector<Split> splits =
      find_best_splits(run, graph, target, std::reduce(graph.sizes.begin(), graph.sizes.end()));
  return splits.empty() ? std::vector<char>() : std::move(splits.front().selected);
}

}  // namespace factorloom::dual
