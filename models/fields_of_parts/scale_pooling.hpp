#pragma once

#include "factorloom/models/fields_of_parts.hpp"

namespace factorloom::pose {

/// The beliefs at one scale of a pyramid.
struct ScaleBeliefs {
  double scale = 1;
  double prior = 0;  ///< the log prior of people of this size
  fields::Beliefs beliefs;
  /// `pool_scales` sets these.
  double confidence = 0;  ///< the mean of the parts' log normalizers
  double weight = 0;      ///< the logarithm of the total weight of the averaged levels
};

/// Tempers and normalizes each part's odds, and averages them over nearby positions and scales, since
/// adjacent scales make different errors on the same person. Scales with a higher confidence and prior get
/// more weight.
std::vector<ScaleBeliefs> pool_scales(std::vector<ScaleBeliefs> levels);

}  // namespace factorloom::pose
