#pragma once

#include "backend.hpp"
#include "factorloom/solvers/trws.hpp"

namespace factorloom::trws {

/// Runs passes until the gap closes, the bound converges or a limit is reached, and returns the best
/// labeling.
Result run_dual_ascent(const Run& run, Backend& backend, const TrwsOptions& options);

}  // namespace factorloom::trws
