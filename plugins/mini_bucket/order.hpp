#pragma once

#include "factorloom/elimination/reduced_model.hpp"

namespace factorloom::mini_bucket {

/// The variables that are not fixed, in order of elimination.
struct Order {
  std::vector<Variable> variables;
  std::vector<Label> label_counts;  ///< by position in the order
  std::vector<int> positions;       ///< by the model's variable; -1 if it is fixed
};

/// Returns the candidate order that splits the fewest buckets at the table size that `work` and `bytes`
/// allow. That is often not the order of minimum width: a sweep across a lattice splits buckets throughout,
/// and min-fill only at the end. Throws `Interrupted` if the run must stop.
Order choose_order(const Run& run, const ReducedModel& model, double work, double bytes);

}  // namespace factorloom::mini_bucket
