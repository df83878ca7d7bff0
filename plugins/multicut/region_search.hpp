#pragma once

#include "factorloom/kernels/random.hpp"
#include "factorloom/run.hpp"
#include "factorloom/runtime/work_counter.hpp"
#include "signed_graph.hpp"

namespace factorloom::multicut {

/// A single-threaded multilevel local search. It never raises the cut cost, and returns early if the run is
/// interrupted.
class RegionSearch {
 public:
  /// `lookahead` is the maximum number of consecutive non-improving moves.
  RegionSearch(const Run& run, const Random& random, int lookahead)
      : run_(run), random_(random), lookahead_(lookahead), work_(run) {}

  /// Contracts neighbors within regions, level by level, and moves the groups of each level, coarsest first.
  /// No group crosses a boundary of `other`, so that parts of that partition can be adopted.
  void improve(const SignedGraph& graph, Partition& regions, const Partition& other);
  /// Repeats `improve` until a pass yields less than 1% of the total improvement.
  void descend(const SignedGraph& graph, Partition& regions);

  /// Returns the deterministic time so far.
  double work_done() const { return work_.work_done(); }

 private:
  std::vector<int> shuffle_nodes(const SignedGraph& graph);
  int group_neighbors(const SignedGraph& graph, const Partition& regions, const Partition& other,
                      Partition& groups);
  void move_nodes(const SignedGraph& graph, Partition& regions);

  const Run& run_;
  Random random_;
  int lookahead_;
  WorkCounter work_;
};

}  // namespace factorloom::multicut
