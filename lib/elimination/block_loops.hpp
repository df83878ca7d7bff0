// The loop nest of a contraction. A block has one row for each label of the clique's first variable, and its
// columns span the last few variables. Nested loops iterate over the variables in between.
#pragma once

#include <vector>

#include "factorloom/elimination/contraction.hpp"

namespace factorloom {

/// The addresses of an operand's entries relative to the blocks.
struct OperandLayout {
  double* values = nullptr;
  Index row_stride = 0;
  Index columns = 1;  ///< the number of distinct entries for one block row; they are contiguous
  int depth = 0;      ///< the number of loops that determine its address
  bool visited_once = true;
  /// For an input, the entry index of each column. For an output, the columns of entries 0, 1, ..., repeated
  /// for each labeling of the variables that it lacks. Empty if it has all or none of the column variables.
  std::vector<int> map;
};

struct LoopNest {
  Algebra algebra = Algebra::min_sum;
  Index rows = 1;
  Index columns = 1;
  std::vector<Index> loops;    ///< their lengths, outermost first
  std::vector<Index> strides;  ///< at [loop * operands.size() + operand]
  int first_loop = 0;          ///< the earlier loops are distributed over tasks
  Index input_count = 0;
  std::vector<OperandLayout> operands;  ///< the inputs, and then the outputs
};

/// Returns the zero element of the semiring.
inline double forbidden_value(Algebra algebra) { return algebra == Algebra::sum_product ? 0 : infinity; }

/// Runs the loops from `first_loop` on, with each operand starting at its cursor. Outputs that are visited
/// more than once must hold `forbidden_value` or a partial result.
Contracted run_loop_nest(const LoopNest& nest, std::span<double*> cursors);

/// Combines `from` into `to`, entry by entry.
void combine_tables(Algebra algebra, const double* from, std::span<double> to);
/// As `divide`, on one thread.
void divide_entries(Algebra algebra, std::span<double> values, const double* divisors, double scale);

}  // namespace factorloom
