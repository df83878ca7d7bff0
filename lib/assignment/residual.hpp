#pragma once

#include <vector>

#include "factorloom/assignment/solve.hpp"
#include "heap.hpp"

namespace factorloom::assignment {

/// The residual graph of an optimal assignment. Its nodes are the matched rows and a hub, which represents
/// all unmatched rows and columns. An arc from a to b assigns a the column of b, and its length is the
/// reduced cost. Every other assignment differs from the optimum by cycles, whose length is its extra cost.
class ResidualGraph {
 public:
  /// The arguments must outlive the graph.
  ResidualGraph(const AssignmentProblem& problem, const Assignment& optimum);

  int hub() const { return problem_.rows; }
  int get_row_node(int row) const { return row >= 0 && optimum_.column_of_row[row] >= 0 ? row : hub(); }

  /// Calls `visit(head, length)` for the arcs that leave a node. Lengths may be infinite.
  template <class Visit>
  void for_each_arc(int tail, Visit&& visit) const {
    if (!short_starts_.empty()) {
      for (Index a = short_starts_[tail]; a < short_starts_[tail + 1]; ++a)
        visit(short_arcs_[a].node, short_arcs_[a].key);
      return;
    }
    if (tail == hub()) {
      for (const auto& [length, head] : hub_arcs_) visit(head, length);
      return;
    }
    visit(hub(), std::max(problem_.unmatched_row[tail] - optimum_.row_duals[tail], 0.0));
    problem_.for_each_entry(tail, [&](Index entry, int column) {
      if (column_nodes_[column] != tail) visit(column_nodes_[column], reduced_cost(tail, entry, column));
    });
  }

  /// Finds the shortest paths from a node, ignoring those of length `limit` or more. With `until_return`, it
  /// stops once the shortest cycle through the node is known. Returns the length of that cycle, or `limit`.
  double search(int source, double limit, bool until_return);
  /// Returns the distance from the source of the last search.
  double distance(int node) const { return distances_[node]; }

  struct Change {
    int row = -1;  ///< a row that the change reassigns; -1 if there is no other assignment
    double extra_cost = infinity;
  };
  /// Returns the change to the second-best assignment, and drops arcs that are too long for it. The result is
  /// unspecified if the counter stops.
  Change find_cheapest_change(WorkCounter& counter);

 private:
  void keep_arcs_below(double limit);
  double reduced_cost(int row, Index entry, int column) const {
    return std::max(problem_.costs[entry] - optimum_.column_duals[column] - optimum_.row_duals[row], 0.0);
  }

  const AssignmentProblem& problem_;
  const Assignment& optimum_;
  std::vector<int> column_nodes_;
  std::vector<Heap::Item> hub_arcs_;
  LargeVector<Heap::Item> short_arcs_;  // these replace all arcs once `short_starts_` is not empty
  std::vector<Index> short_starts_;
  Change within_hub_;  // the cheapest pairing of an unmatched row with an unmatched column
  std::vector<double> distances_;
  std::vector<int> reached_;
  Heap heap_;
};

}  // namespace factorloom::assignment
