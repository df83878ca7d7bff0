#pragma once

#include <optional>
#include <span>
#include <vector>

#include "factorloom/shape.hpp"

namespace factorloom::dual {

/// A convex cost on a count, finite from `low` to `high()`. In the linear relaxation it acts on the sum of
/// the members' marginals, so a single multiplier is enough for it.
struct ConvexCost {
  Index low = 0;
  std::vector<double> costs;

  /// Returns a maximal convex interval of the costs `by_count` that contains the allowed `count`.
  static ConvexCost find_convex_interval(std::span<const double> by_count, Index count);
  /// Returns nothing unless the costs `by_count` are convex up to rounding and not all infinite.
  static std::optional<ConvexCost> create_if_convex(std::span<const double> by_count);

  Index high() const { return low + std::ssize(costs) - 1; }
  double operator()(Index count) const {
    return count < low || count > high() ? infinity : costs[count - low];
  }
  /// Returns the cost of `count + 1` minus that of `count`.
  double slope(Index count) const {
    return count < low ? -infinity : count >= high() ? infinity : costs[count + 1 - low] - costs[count - low];
  }

  /// Returns the best count for the given member costs, and reorders them so that the selected ones come
  /// first.
  Index find_best_count(std::span<double> members) const;
  /// Returns the minimum over counts of the cost plus `multiplier * count`.
  double compute_lagrangian_minimum(double multiplier) const;
  /// Returns the shift s for which the marginals clamp(target - s, 0, 1) minimize the cost of their sum plus
  /// penalty / 2 times their squared distance from the targets. The search starts at `shift`.
  double project(std::span<const double> targets, double penalty, double shift) const;
};

}  // namespace factorloom::dual
