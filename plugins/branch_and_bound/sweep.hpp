#pragma once

#include "relaxation.hpp"

namespace factorloom::search::bnb {

/// Runs `steps` of a sweep, and returns the number of removed variable labels. It sets the bound to infinity
/// and stops once the bound reaches `cutoff`.
Index sweep(Schedule& schedule, std::span<const Schedule::Step> steps, bool forwards, double cutoff,
            Dual& dual);

/// Writes the minimum entry of a table for each of `count` labels.
void compute_min_entries(const RegionGraph::Projection& projection, const double* table, int count,
                         double* minimum);

/// Adds each label's amount to all of its entries.
void add_to_entries(const RegionGraph::Projection& projection, double* table, int count,
                    const double* amounts);

}  // namespace factorloom::search::bnb
