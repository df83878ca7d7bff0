#pragma once

#include <span>

#include "factorloom/runtime/basics.hpp"

namespace factorloom {

/// Computes to[i] = combine(semiring, to[i], from[i] + offset).
void combine_rows(Semiring semiring, const double* from, double offset, std::span<double> to);

/// Replaces each energy by exp(minimum - energy), and returns the sum of the results.
double exponentiate_row(std::span<double> energies, double minimum);

}  // namespace factorloom
