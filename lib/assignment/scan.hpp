// SIMD passes over one row of a dense matrix. A column's value is its cost minus its dual.
#pragma once

#include <span>

#include "factorloom/runtime/basics.hpp"

namespace factorloom::assignment {

/// The maximum size of a candidate list, and the minimum length of a row that has one.
inline constexpr int max_candidate_count = 32;

/// A pass over fewer entries ends before other threads could start.
inline constexpr Index entries_per_task = Index{1} << 21;

struct CandidateList {
  int size = 0;
  double unlisted_bound = -infinity;  ///< no column outside the list has a lower value
};

/// Lists some columns of low value, including the minimum unless it is infinite. `rotation` varies the choice
/// among ties. Throws as `require_costs` does.
CandidateList make_candidate_list(std::span<const double> costs, const double* duals, unsigned rotation,
                                  int* listed_columns, double* listed_costs);

/// Writes the columns for which base + value is below both their distance and `limit`, and returns their
/// count.
int find_closer_columns(std::span<const double> costs, const double* duals, double base,
                        const double* distances, double limit, int* columns);

/// Sets minima[j] = min(minima[j], costs[j] + offset).
void update_column_minima(std::span<const double> costs, double offset, double* minima);

/// Sets minima[j] = min(minima[j], costs[j]), and argmin[j] = `row` where the cost attains that minimum.
void update_column_argmin(std::span<const double> costs, double row, double* minima, double* argmin);

/// Sums of lower costs could overflow.
inline constexpr double min_cost = -1e300;

/// Throws on NaN, and on costs below `min_cost`.
void require_costs(std::span<const double> costs);

}  // namespace factorloom::assignment
