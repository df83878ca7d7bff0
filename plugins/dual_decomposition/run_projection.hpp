#pragma once

#include <span>
#include <vector>

namespace factorloom::dual {

/// Projects on the convex hull of single runs, including the empty one. These are the non-negative vectors
/// whose total increase, starting from zero, is at most one.
class RunProjection {
 public:
  /// Targets of minus infinity become zero. `multiplier` belongs to the limit on the total increase: the
  /// search starts from it, and leaves it at its solution.
  void project(std::span<const double> targets, double& multiplier, std::span<double> out);

 private:
  /// A breakpoint of a piecewise linear function, with the changes of its slope and intercept.
  struct Knot {
    double position = 0;
    double slope = 0;
    double intercept = 0;
  };

  void smooth(std::span<const double> targets, double multiplier, std::span<double> out);

  std::vector<Knot> knots_;
  std::vector<double> upper_limits_;
};

}  // namespace factorloom::dual
