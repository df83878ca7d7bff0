#pragma once

#include "factorloom/model.hpp"

namespace factorloom {

/// Returns the largest power of two that divides every finite cost of the factors with variables and of the
/// unaries, or 0 if there is none worth using. Integer costs give at least 1. Energies then differ by
/// multiples of the quantum, so a bound may be rounded up to one, after the constant terms are subtracted.
/// The first call at a revision reads the costs until one has a full mantissa; it gives up on a large factor
/// of an unknown kind.
double get_cost_quantum(const Model& model);

}  // namespace factorloom
