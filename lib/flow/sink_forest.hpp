#pragma once

#include <functional>
#include <utility>

#include "level_queue.hpp"

namespace factorloom {

/// The search that makes a flow maximal: a one-sided, batched relative of incremental breadth-first search
/// with excesses (Goldberg, Hed, Kaplan, Kohli, Tarjan and Werneck, 2015).
///
/// The nodes of negative excess are the roots of a forest of residual arcs, which grows breadth first. Excess
/// in the forest is pushed toward the roots, which saturates arcs and roots. Each resulting orphan is adopted
/// by another parent, or is detached until the growth reaches it again. When the forest cannot grow and holds
/// no excess, it is the sink side of a minimum cut.
///
/// Levels in the forest are positive, higher in a child than in its parent, and never decrease. Each growth
/// step spans a tier of a few levels, so that a node can take a slightly longer path without relabeling its
/// subtree. An outside node with a residual arc into the forest has a tentative parent, and stores its
/// tentative level negated. Every other node has level 0.
template <class Network>
class SinkForest {
 public:
  using Node = typename Network::Node;
  using Arc = typename Network::Arc;
  using Capacity = typename Network::Capacity;

  /// Initializes the roots. `levels` and `parents` are by node, with the network's margin on both sides.
  SinkForest(Network& network, std::int32_t* levels, Arc* parents, const std::function<bool()>& interrupted)
      : interrupted_(interrupted),
        network_(network),
        excess_(network.excess()),
        levels_(levels),
        parents_(parents) {
    const Index count = network.node_count();
    const Index margin = network.margin();
    std::fill_n(parents - margin, count + 2 * margin, no_parent);
    std::fill_n(levels - margin, margin, 0);
    std::fill_n(levels + count, margin, 0);
    const Capacity* excess = excess_;
    for (Index v = 0; v < count; ++v) levels[v] = excess[v] < 0 ? tier : 0;
    network.find_frontier(frontier_);
  }

  /// After an interruption the flow is valid, but the levels are not.
  bool is_interrupted() const { return is_interrupted_; }
  bool is_finished() const {
    return !is_interrupted_ && frontier_.empty() && tentative_.empty() && active_.empty();
  }
  Index frontier_size() const { return std::ssize(frontier_); }
  Index visits() const { return visits_; }

  /// Grows, drains and repairs the forest once.
  void advance() {
    if (!frontier_.empty()) {
      network_.index_arcs();
      selected_.resize(network_.max_degree() + 1);
      reserve_levels(tier);
      visit(frontier_, [&](Node v) { scan_neighbors(v, tier); });
      frontier_.clear();
    }
    // Nodes beyond an active node are often detached again, so growth gets less work than the last draining
    // phase. With equal work, each phase would enlarge the other.
    const Index growth_limit = visits_ + drain_cost_ * 3 / 5;
    while (!tentative_.empty() && !is_interrupted_ && (active_.empty() || visits_ < growth_limit)) grow();
    const Index before = visits_;
    active_.pop_descending([&](int level, auto nodes) { visit(nodes, [&](Node v) { drain(v, level); }); });
    redistribute_root_excess();
    drain_cost_ = visits_ - before;
    orphans_.pop_ascending([&](int level, auto nodes) { visit(nodes, [&](Node v) { adopt(v, level); }); });
    queue_adopted();
    visit(detached_, [&](Node v) { find_tentative_parent(v); });
    detached_.clear();
  }

 private:
  static constexpr Arc no_parent = std::numeric_limits<Arc>::max();
  static constexpr int tier = 4;

  struct Neighbor {
    Node node;
    Arc arc;
  };

  // Selects the neighbor of minimum level in the forest. Like `select_neighbors`, it is branch-free.
  class MinLevelParent {
   public:
    void consider(int level, Arc arc, bool allowed) {
      const std::uint64_t rank = static_cast<std::uint32_t>(level - 1) | -std::uint32_t{!allowed};
      best_ = std::min(best_, rank << 32 | arc);
    }
    bool is_below(int bound) const { return (best_ >> 32) + 1 < static_cast<std::uint64_t>(bound); }
    int level() const { return static_cast<int>(best_ >> 32) + 1; }
    Arc arc() const { return static_cast<Arc>(best_); }

   private:
    std::uint64_t best_ = std::numeric_limits<std::uint64_t>::max();
  };

  static int get_next_tier(int level) { return (level | (tier - 1)) + 1; }

  // Returns the neighbors for which `predicate(arc, node, out, in)` holds. The span is valid until the next
  // call.
  template <class Predicate>
  std::span<const Neighbor> select_neighbors(Node v, Predicate&& predicate) {
    Neighbor* end = selected_.data();
    network_.for_each_arc(v, [&](Arc arc, Node w, bool out, bool in) {
      *end = {w, arc};
      end += predicate(arc, w, out, in);
    });
    return {selected_.data(), end};
  }

  template <class Action>
  void visit(std::span<const Node> nodes, Action&& action) {
    for (Index i = 0; i < std::ssize(nodes) && !is_interrupted_; ++i) {
      if (++visits_ % 16384 == 0) is_interrupted_ = interrupted_();
      if (i + 16 < std::ssize(nodes)) network_.prefetch(nodes[i + 8], nodes[i + 16]);
      action(nodes[i]);
    }
  }

  void reserve_levels(int level) {
    for (LevelQueue* queue : {&tentative_, &active_, &orphans_}) queue->reserve_levels(level + 2 * tier);
  }

  void set_tentative_parent(Node v, int level, Arc parent) {
    levels_[v] = -level;
    parents_[v] = parent;
    tentative_.add(level, v);
  }

  void scan_neighbors(Node v, int level) {
    const auto would_improve = [&](Arc /*arc*/, Node w, bool /*out*/, bool in) {
      return ((levels_[w] == 0) | (levels_[w] < -(level + tier))) & in;
    };
    for (const auto [w, arc] : select_neighbors(v, would_improve)) {
      if (levels_[w] != -(level + tier))
        set_tentative_parent(w, level + tier, arc ^ 1);  // unless by a parallel arc
    }
  }

  void find_tentative_parent(Node v) {
    MinLevelParent parent;
    network_.for_each_arc(
        v, [&](Arc arc, Node w, bool out, bool /*in*/) { parent.consider(levels_[w], arc, out); });
    if (parent.is_below(std::numeric_limits<int>::max()))
      set_tentative_parent(v, get_next_tier(parent.level()), parent.arc());
  }

  void grow() {
    tentative_.pop_min_level([&](int level, std::span<const Node> nodes) {
      reserve_levels(level);
      visit(nodes, [&](Node v) {
        if (levels_[v] != -level) return;  // the entry is stale
        levels_[v] = level;
        if (excess_[v] > 0) active_.add(level, v);
        scan_neighbors(v, level);
      });
    });
  }

  // Returns whether the arc still has residual capacity.
  bool push(Node v, Arc arc, Node w) {
    Capacity flow = excess_[v];
    const bool open = network_.push(v, arc, flow);
    excess_[v] -= flow;
    const Capacity before = excess_[w];
    excess_[w] += flow;
    if (before < 0 && excess_[w] >= 0) saturated_roots_.push_back(w);
    if (before == 0 && parents_[w] != no_parent) active_.add(levels_[w], w);
    return open;
  }

  // Higher levels are drained first, so that a node forwards all its inflow at once. A node without a
  // residual arc to a parent becomes an orphan.
  void drain(Node v, int level) {
    Arc& parent = parents_[v];
    if (push(v, parent, network_.head(v, parent))) return;
    parent = no_parent;
    if (excess_[v] > 0) {
      const auto is_lower = [&](Arc /*arc*/, Node w, bool out, bool /*in*/) {
        return (levels_[w] > 0) & (levels_[w] < level) & out;
      };
      for (const auto [w, arc] : select_neighbors(v, is_lower)) {
        if (push(v, arc, w)) parent = arc;
        if (excess_[v] == 0) break;
      }
    }
    if (parent == no_parent) orphans_.add(level, v);
  }

  // A saturated root becomes an orphan too. It first pushes its excess to adjacent roots, so that a large
  // excess does not need one adoption phase per root.
  void redistribute_root_excess() {
    const auto is_root = [&](Arc /*arc*/, Node w, bool out, bool /*in*/) { return (excess_[w] < 0) & out; };
    for (std::size_t i = 0; i < saturated_roots_.size(); ++i) {
      const Node v = saturated_roots_[i];
      orphans_.add(levels_[v], v);
      if (excess_[v] == 0) continue;
      for (const auto [w, arc] : select_neighbors(v, is_root)) {
        if (excess_[v] > 0) push(v, arc, w);
      }
    }
    visits_ += std::ssize(saturated_roots_);
    saturated_roots_.clear();
  }

  // An orphan gets a new parent if it can stay in its tier, and is detached otherwise. Children whose level
  // becomes invalid are orphaned.
  void adopt(Node v, int level) {
    MinLevelParent parent;
    const auto children = select_neighbors(v, [&](Arc arc, Node w, bool out, bool /*in*/) {
      const bool is_child = parents_[w] == (arc ^ 1);
      parent.consider(levels_[w], arc, out & !is_child);
      return is_child;
    });
    int max_invalid_level = std::numeric_limits<int>::max();
    if (parent.is_below(get_next_tier(level) - 1)) {
      parents_[v] = parent.arc();
      if (excess_[v] > 0) adopted_.push_back(v);
      if (parent.level() < level) return;
      max_invalid_level = levels_[v] = parent.level() + 1;
    } else {
      levels_[v] = 0;
      detached_.push_back(v);
    }
    for (const auto [child, arc] : children) {
      if (std::abs(levels_[child]) > max_invalid_level) continue;
      parents_[child] = no_parent;
      if (levels_[child] > 0) {
        orphans_.add(levels_[child], child);
      } else {
        levels_[child] = 0;
        detached_.push_back(child);
      }
    }
  }

  // Levels are final only at this point, because a node may be adopted several times.
  void queue_adopted() {
    std::ranges::sort(adopted_);
    for (const Node v : std::span(adopted_.begin(), std::unique(adopted_.begin(), adopted_.end()))) {
      if (levels_[v] > 0) active_.add(levels_[v], v);
    }
    adopted_.clear();
  }

  const std::function<bool()>& interrupted_;
  bool is_interrupted_ = false;
  Network& network_;
  Capacity* excess_;
  std::int32_t* levels_;
  Arc* parents_;  // the arc to the parent

  Index visits_ = 0;
  Index drain_cost_ = 0;
  std::vector<Node> frontier_;         // roots that are not yet scanned
  std::vector<Node> saturated_roots_;  // roots
  std::vector<Node> adopted_;          // with excess
  std::vector<Node> detached_;         // nodes that lost their parent or tentative parent
  std::vector<Neighbor> selected_;
  LevelQueue tentative_;
  LevelQueue active_;  // nodes with positive excess
  LevelQueue orphans_;
};

}  // namespace factorloom
