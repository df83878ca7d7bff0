#pragma once

#include "factorloom/elimination/contraction.hpp"
#include "factorloom/elimination/reduced_model.hpp"

namespace factorloom {

/// The terms of a reduced model, tabulated over the remaining labels with their variables in elimination
/// order. The minimum of each term is subtracted from it.
struct OrderedTerms {
  struct Term {
    std::vector<ReducedModel::Axis> axes;
    std::vector<int> variables;  ///< the positions of the axes' variables
    Index first = 0;             ///< in `values`
    Index size = 1;
  };

  /// `positions` has the index of each variable in the order. Throws `Interrupted` if the deadline passes.
  OrderedTerms(const ReducedModel& model, std::span<const int> positions, const Deadline& deadline);

  Operand operand(Index t) { return {terms[t].variables, &values[terms[t].first]}; }

  std::vector<Term> terms;
  Buffer<double> values;
  long double constant = 0;  ///< the sum of those minima; if it is infinite, `values` is incomplete
};

}  // namespace factorloom
