#pragma once

#include "solver_state.hpp"

namespace factorloom::dual {

/// Raises the bound to the linear relaxation of any model, and rounds intermediate points. It may use
/// `extra_memory_bytes` bytes beyond `Subproblems::estimate_memory_bytes`.
void solve_relaxation(const Run& run, double tolerance, double extra_memory_bytes, SolverState& state);

}  // namespace factorloom::dual
