#pragma once

#include "candidate_set.hpp"
#include "factorloom/solvers/auto.hpp"

namespace factorloom::portfolio {

/// Returns the plan of `auto`, in which the excluded solvers take no part. The registry must outlive it.
Verdict select_solvers(const Registry& registry, const AutoOptions& options, const Run& run,
                       std::vector<const SolverEntry*> excluded = {});

}  // namespace factorloom::portfolio
