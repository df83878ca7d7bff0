// Messages of a spring with a full covariance. Its energy is a parabola in x once the displacement along the
// other axes is fixed.
#pragma once

#include "spring.hpp"

namespace factorloom::parts {

/// The parabola in x that couples the rows of one source pose to the target rows at a fixed row offset.
struct Slice {
  double min_energy = 0;  ///< the minimum of the parabola
  double shift = 0;       ///< the source x minus the target x at the minimum
  Index pose = 0;
  Index row_offset = 0;  ///< the source row minus the target row
};

/// Returns the slices that contribute to the rows [top, bottom) of `target_pose` at end `to`.
std::vector<Slice> get_slices(const Spring& spring, double weight, int to, Index target_pose, Index top,
                              Index bottom);

/// Returns the energy above the minimum beyond which `terms` terms together change a sum by less than its
/// rounding error. It is zero in the min semiring.
double get_energy_cutoff(Semiring semiring, Index terms);

/// Computes the message to end `to`. It is exact up to rounding, also in the tails.
void compute_correlated_message(Semiring semiring, const Spring& spring, double weight, int to,
                                std::span<const double> in, std::span<double> out);

}  // namespace factorloom::parts
