#pragma once

#include <vector>

#include "heap.hpp"
#include "side.hpp"

namespace factorloom::assignment {

/// Dijkstra's search for shortest augmenting paths. It requires and preserves duals that are feasible and
/// that sum to the cost of each matched pair.
class PathSearch {
 public:
  /// Gives an active row its maximum feasible dual, and a column if one of its best columns is free.
  static void match_free_column(Side& rows, int row);

  /// Starts a series of searches, during which no column may become unmatched.
  void start(const Side& rows);
  /// Augments from an active row, along a path that ends at a free column or at a row that becomes unmatched.
  /// Returns the increase of the row's dual, which is infinite if the problem is infeasible.
  double augment(Side& rows, int root);

 private:
  void visit(int row, double distance);
  void relax_listed(int row, double base);
  void relax_free(int row, double base);
  void relax_unlisted(int row, bool scans_entire_row);
  void relax(int row, int column, double distance);
  void search();
  void update_duals();

  Side* rows_ = nullptr;
  Side* columns_ = nullptr;
  int root_ = -1;
  double current_distance_ = 0;  // the distance of the node being scanned
  double length_ = 0;            // of the shortest complete path so far
  int last_row_ = -1;            // of that path
  int last_column_ = -1;         // or -1, if the last row becomes unmatched

  std::vector<double> distances_;  // by column; infinite between searches
  std::vector<int> reached_from_;
  std::vector<int> reached_;
  std::vector<int> ready_;           // columns at the current distance, which bypass the heap
  std::vector<int> free_columns_;    // the unmatched columns, and some that were matched since
  std::vector<int> closer_columns_;  // scratch
  Heap heap_;                        // columns, then two events per row for its unlisted columns
};

}  // namespace factorloom::assignment
