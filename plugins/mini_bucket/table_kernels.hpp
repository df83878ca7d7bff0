// SIMD kernels on a cluster's table of energies, which has one row for each label of the eliminated variable.
#pragma once

#include <span>

#include "factorloom/runtime/basics.hpp"

namespace factorloom::mini_bucket {

/// Beliefs are clamped to this value before their logarithm is taken.
inline constexpr double min_belief = 1e-130;

/// A range of columns of a table.
struct Columns {
  double* values = nullptr;  ///< the first column
  Index rows = 0;
  Index row_stride = 0;
  Index count = 0;
  double weight = 1;  ///< the temperature at which the rows combine
};

/// Computes -weight * ln of the sum of exp(-energy / weight) for each column.
void soft_minimum(const Columns& columns, double* out);

/// Converts the energies to beliefs, by distributing each column's mass over its rows in proportion to
/// exp(-energy / weight). Each mass is replaced by the energy that, added to its column, would give those
/// beliefs. Returns the conditional entropy of the row given the column.
double distribute_mass(const Columns& columns, double* masses);

/// Replaces each value by exp((minimum - value) / weight).
void exponentiate(std::span<double> values, double minimum, double weight);

}  // namespace factorloom::mini_bucket
