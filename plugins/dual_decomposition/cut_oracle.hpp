// A MAP oracle for factors that offer a cut encoding and nothing faster.
#pragma once

#include "factorloom/capabilities.hpp"
#include "factorloom/potential.hpp"

namespace factorloom::dual {

/// Returns whether the factor has only a cut encoding, and is too large for enumeration to be faster.
bool prefers_cut_oracle(const Potential& potential, Index factor, double weight,
                        std::span<const Label> label_counts);
/// Implements `MapOracle` for such a factor.
double minimize_by_cut(const Potential& potential, const CostedFactor& problem, std::span<Label> best);

}  // namespace factorloom::dual
