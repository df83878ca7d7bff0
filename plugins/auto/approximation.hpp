// The stages that run approximate solvers. All work is in estimated nanoseconds.
#pragma once

#include "candidate_set.hpp"

namespace factorloom::portfolio {

/// Returns the number of factors in the model's all-pairs groups that a filter can sum.
Index count_filterable_pairs(const Model& model);

/// Returns the approximate solver that runs first among those of at most `max_work`, or null if there is
/// none.
Candidate* find_approximation(CandidateSet& candidates, const Run& run, double max_work = infinity);

/// Runs approximate solvers of at most `max_work` in order of precedence, or else the cheapest one, until one
/// has a solution. For MAP, those that improve a labeling then continue from it.
Result approximate(CandidateSet& candidates, const Run& run, double max_work);

/// Uses the rest of a time limit on a MAP result: tightens its bound, and fuses it with other solvers'
/// labelings.
void refine_labeling(CandidateSet& candidates, const Run& run, Result& best);

}  // namespace factorloom::portfolio
