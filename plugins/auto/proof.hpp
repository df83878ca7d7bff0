// Chooses between elimination and search for an exact MAP result. `max_work` is the most estimated
// nanoseconds that either may take without a time limit.
#pragma once

#include "candidate_set.hpp"

namespace factorloom::portfolio {

/// Returns the plan for a MAP problem on irregular tables, where search or elimination beats every
/// approximation. Returns nothing for any other problem.
std::optional<Candidate> plan_irregular_map(const std::shared_ptr<CandidateSet>& candidates, const Run& run,
                                            double max_work);

/// Returns a short search that falls back on `exact`, if that solver takes exponential time and much longer
/// than the set-up of the search.
std::optional<Candidate> plan_search_before(const Candidate& exact,
                                            const std::shared_ptr<CandidateSet>& candidates, const Run& run,
                                            double max_work);

/// Returns a search to follow the approximations, if its set-up is affordable.
std::optional<Candidate> plan_final_search(CandidateSet& candidates, const Run& run, double max_work);

/// Runs an exact solver from the labeling of `best`, unless that is proven or the run must stop.
void try_to_prove(const CandidateSet& candidates, Candidate exact, const Run& run, Result& best);

}  // namespace factorloom::portfolio
