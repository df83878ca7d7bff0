#pragma once

#include <algorithm>

#include "factorloom/runtime/basics.hpp"

namespace factorloom {

/// The magnitude of a model's energy differences. Thresholds on energies are multiples of these members, so
/// that multiplying all energies by a positive number, or adding a constant, changes no decision. A term is a
/// factor or the unaries of one variable. The defaults describe costs of order 1.
struct EnergyScale {
  double unit = 1;          ///< the median of sampled differences within terms; positive
  double resolution = 1;    ///< a low estimate of those differences, which large penalties do not raise
  double total = infinity;  ///< a low estimate of the sum of one difference per term; 0 if none was sampled
  double constant = 0;      ///< the sum of the tables without variables
  double rounding = 0;      ///< the relative rounding error of a sum over all terms

  /// Returns the largest gap that is negligible for a labeling of this finite energy.
  double get_tolerance(double energy) const {
    const double magnitude = std::abs(energy - constant);
    const double reference = total > 0 ? std::min(total, std::max(magnitude, resolution)) : magnitude;
    return 1e-9 * reference + rounding * std::abs(energy);
  }
};

/// Returns whether `lower_bound` proves `energy` optimal. A solver passes `Run::scale()`.
inline bool gap_is_closed(double energy, double lower_bound, const EnergyScale& scale = {}) {
  return energy < infinity && energy - lower_bound <= scale.get_tolerance(energy);
}

}  // namespace factorloom
