// A model whose energies are tiny, huge, or small differences between large values is solved as a normalized
// copy. No solver then loses digits to the offset, or overflows a float.
#pragma once

#include "factorloom/solver.hpp"

namespace factorloom {

/// Returns whether the run's model needs a normalized copy. Throws `Error` if the minima of its terms
/// overflow in their sum.
bool needs_normalization(const Run& run);

/// Returns the verdict of `solver` on a normalized copy of the model, with an engine that gives results for
/// the original.
Verdict plan_normalized(const Solver& solver, const Run& run);

}  // namespace factorloom
