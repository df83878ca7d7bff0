#pragma once

#include "candidate_set.hpp"

namespace factorloom::portfolio {

/// Solves a marginals or log Z query that no exact solver finishes quickly: first an estimate, then `exact`
/// if it is given and may finish, and otherwise bounds on log Z. Without a time limit, `max_work` scales the
/// estimated nanoseconds of all stages.
Result estimate_and_bound(CandidateSet& candidates, std::optional<Candidate> exact, const Run& run,
                          double max_work);

}  // namespace factorloom::portfolio
