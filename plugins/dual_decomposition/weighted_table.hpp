#pragma once

#include "factorloom/shape.hpp"

namespace factorloom::dual {

/// A weighted table on two variables, read in place. Sequential sweeps meet one factor at a time, so the
/// vectors run along its rows.
struct WeightedTable {
  const double* energies = nullptr;
  double weight = 1;

  /// These compute the min message to the second or the first position, from the costs `in` of the other.
  void compute_second_message(Label rows, Label columns, const double* in, double* out) const;
  void compute_first_message(Label rows, Label columns, const double* in, double* out) const;
};

}  // namespace factorloom::dual
