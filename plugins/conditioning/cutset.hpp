#pragma once

#include "factorloom/elimination/clique_tree.hpp"

namespace factorloom {

/// The variables to condition on, and the elimination order of the others.
struct Cutset {
  std::vector<Variable> variables;
  std::vector<Variable> order;  ///< of all variables that are not fixed, including the cutset
  double case_count = 1;        ///< the number of labelings of `variables`
  double peak_entries = 0;      ///< of the messages in one case
  double work = infinity;       ///< for all the cases, if none is forbidden; infinite if no cutset was found
  bool timed_out = false;       ///< whether the search was interrupted
};

/// Moves variables from the largest cliques into the cutset, and improves the order after each, until the
/// messages fit in `max_entries` and another variable would not save work.
Cutset find_cutset(const Run& run, const ReducedModel& model, double max_entries);

/// Returns the variable, as indexed in `originals`, that shrinks the cliques most relative to the number of
/// cases that it adds. The tree must have a clique of at least two variables.
Variable select_cutset_variable(const CliqueTree& tree);

}  // namespace factorloom
