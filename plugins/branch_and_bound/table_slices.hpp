#pragma once

#include "factorloom/potential.hpp"

namespace factorloom::search::bnb {

/// Differences below this are treated as rounding errors. The network is scaled to costs of order 1.
inline constexpr double rounding_tolerance = 1e-13;

/// A table as outer x count x inner entries, with one variable in the middle.
struct TableSlices {
  double* values = nullptr;
  int outer = 1;
  int count = 1;
  int inner = 1;

  /// Returns whether `test(entry)` holds for all entries of label 0. The entry of label l is l * inner
  /// further on.
  template <class Test>
  bool all_of(const Test& test) const {
    for (const double *block = values, *end = values + Index{outer} * count * inner; block < end;
         block += Index{count} * inner) {
      for (int i = 0; i < inner; ++i) {
        if (!test(block + i)) return false;
      }
    }
    return true;
  }

  /// Compacts the table to these ascending labels.
  void keep(Labels labels) const {
    double* to = values;
    for (Index o = 0; o < outer; ++o) {
      for (const Label label : labels) {
        const double* from = values + (o * count + label) * inner;
        for (int i = 0; i < inner; ++i) *to++ = from[i];
      }
    }
  }
};

}  // namespace factorloom::search::bnb
