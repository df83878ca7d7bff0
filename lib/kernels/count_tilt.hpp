// Exponential tilting of a count. Subtracting one multiplier from the energy of each variable that is on
// centers the distribution of the count on a chosen value, whose probability then does not underflow.
#pragma once

#include <span>
#include <vector>

#include "factorloom/runtime/basics.hpp"

namespace factorloom {

/// The tilt under which the expected count is about `count` + 1/2.
struct ExponentialTilt {
  Index count = 0;
  /// The multiplier is anchor + offset, stored separately because a large anchor would absorb the offset.
  double anchor = 0;
  double offset = 0;
  /// The variables before `begin` are treated as on, and those from `end` on as off.
  Index begin = 0;
  Index end = 0;
  double variance = 0;
  double log_mode = 0;  ///< the log probability of the most probable labeling

  double multiplier() const { return anchor + offset; }
};

/// `differences` holds finite values of `OffOn::difference` in ascending order; `count` is below its size.
ExponentialTilt find_tilt(std::span<const double> differences, Index count);

/// Flags each count c of the other variables at which costs[c] or costs[c + 1] can change some sum message by
/// more than its rounding error.
std::vector<char> find_relevant_counts(std::span<const double> differences, std::span<const double> costs);

}  // namespace factorloom
