#pragma once

#include <memory>
#include <optional>

#include "branching.hpp"
#include "factorloom/search/subsolver.hpp"
#include "presolve.hpp"

namespace factorloom::search::bnb {

/// A network in the search tree: the root, or the presolved remainder of a parent stage at some node.
struct Stage {
  /// Creates a root stage.
  Stage(CostFunctionNetwork root, WorkCounter& counter);
  Stage(std::shared_ptr<const Stage> from, PresolveResult presolved, WorkCounter& counter);
  double estimate_memory_bytes() const;

  CostFunctionNetwork network;
  RegionGraph regions;
  std::shared_ptr<const Stage> parent;
  Postsolve postsolve;
  std::vector<int> root_variables;
  std::vector<int> root_labels;  ///< For each label, the offset of its unary in the root's costs.
};

/// The labelings of a root network that avoid some labels.
struct Subproblem {
  std::vector<int> removed;  ///< The offsets of the removed labels' unaries in the costs.
  double bound = -infinity;
};

/// Branch and bound on the relaxation. It dives from the open node of minimum bound while memory allows, and
/// is otherwise depth-first. Wherever a node has shrunk enough, it is presolved and split into components.
class TreeSearch final : public Subsolver {
 public:
  /// Subproblems start from `start`, a dual of the root that must outlive this object and may improve between
  /// time slices.
  TreeSearch(std::shared_ptr<const Stage> root, const Dual& start, double memory,
             BranchingHeuristic branching);

  void advance(TimeSlice& time_slice) override;
  double bound() const override;
  bool is_useful() const override { return open_count() > 0; }

  Index open_count() const { return std::ssize(stack_) + std::ssize(heap_); }
  void add(Subproblem subproblem);
  /// Removes and returns a large open node. There must be at least two.
  Subproblem release_subproblem();
  const BranchingHeuristic& branching() const { return branching_; }

 private:
  struct Node {
    std::shared_ptr<const Stage> stage;  // null if the node must be made again from the root
    Dual dual;
    Index inherited = 0;  // the length of the prefix of `path_` that it starts with
    Subproblem subproblem;
    int branched_on = -1;  // in the root
  };

  static bool is_later(const Node& a, const Node& b) { return a.subproblem.bound > b.subproblem.bound; }
  static double estimate_node_bytes(const Node& node);
  void push(Node node);
  Node pop();
  void make_independent(Node& node);
  void choose_next();
  void resume(Node& node);
  bool expand(Node& node, TimeSlice& time_slice);
  bool raise_bound(Node& node, TimeSlice& time_slice);
  bool descend_stage(Node& node, TimeSlice& time_slice);
  bool solve_small_components(Node& node, TimeSlice& time_slice);
  bool branch(Node& node, TimeSlice& time_slice);

  std::shared_ptr<const Stage> root_;
  const Dual& start_;
  double memory_;
  double bytes_ = 0;  // of the nodes and the stages, which must therefore be destroyed first
  std::vector<Node> stack_;
  std::vector<Node> heap_;
  std::vector<int> path_;  // the labels removed on the path to the last expanded node
  double current_bound_ = infinity;
  BranchingHeuristic branching_;
  DualAscent ascent_;
  Index dead_ends_ = 0;
};

struct SearchResult {
  std::vector<Label> labels;  ///< The best labeling found below the cutoff; empty if there is none.
  bool is_complete = false;
};

/// Searches a presolved network for about `work` nanoseconds.
SearchResult search_network(CostFunctionNetwork network, double cutoff, OptimalityTolerance tolerance,
                            double work, double memory, WorkCounter& counter);
/// Presolves any network that has variables, and searches it likewise.
SearchResult presolve_and_search(const CostFunctionNetwork& network, double cutoff,
                                 OptimalityTolerance tolerance, double work, double memory,
                                 WorkCounter& counter);

}  // namespace factorloom::search::bnb
