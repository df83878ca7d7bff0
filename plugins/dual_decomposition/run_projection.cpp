#include "run_projection.hpp"

#include <algorithm>
#include <cmath>

#include "factorloom/shape.hpp"

namespace factorloom::dual {
namespace {

struct Variation {
  double total = 0;  ///< of all rises and falls, from zero and back to zero
  double rate = 0;   ///< how fast that shrinks as its multiplier grows
};

Variation compute_variation(std::span<const double> values) {
  Variation variation;
  double before = 0;
  for (Index first = 0, end = 0; first < std::ssize(values); first = end) {
    const double level = values[first];
    while (end < std::ssize(values) && values[end] == level) ++end;
    const double after = end < std::ssize(values) ? values[end] : 0;
    variation.total += 2 * std::max(0.0, level - before);
    if (level > 0 && (level > before) == (level > after)) variation.rate += 4.0 / (end - first);
    before = level;
  }
  return variation;
}

}  // namespace

// Newton's method inside a bracket. The variation is piecewise linear in its multiplier.
void RunProjection::project(std::span<const double> targets, double& multiplier, std::span<double> out) {
  constexpr int max_steps = 60;
  constexpr double accuracy = 1e-10;
  double lower = 0;
  double upper = 0;
  for (Index i = 0; i < std::ssize(targets); ++i) upper += out[i] = std::max(targets[i], 0.0);
  if (compute_variation(out).total <= 2) return;
  multiplier = std::min(multiplier, upper / 2);
  for (int step = 0; step < max_steps; ++step) {
    smooth(targets, multiplier, out);
    const auto [total, rate] = compute_variation(out);
    if (std::abs(total - 2) <= accuracy * (1 + multiplier)) return;
    (total > 2 ? lower : upper) = multiplier;
    const double next = rate > 0 ? multiplier + (total - 2) / rate : lower;
    multiplier = next > lower && next < upper ? next : (lower + upper) / 2;
  }
}

// Minimizes half the squared distance from the targets plus `multiplier` times the variation, by dynamic
// programming on the derivative of the best cost so far (Johnson, "A dynamic programming algorithm for the
// fused lasso", 2013). Cutting off at zero afterwards is exact.
void RunProjection::smooth(std::span<const double> targets, double multiplier, std::span<double> out) {
  const Index size = std::ssize(targets);
  knots_.resize(2 * size);
  upper_limits_.resize(size);
  Knot* first = knots_.data() + size;
  Knot* end = first;
  for (Index i = 0; i < size; ++i) {
    const double target =
        std::max(targets[i], -1 - 2 * multiplier);  // any lower one ends at zero just the same
    Knot left{0, 1, (i == 0 ? multiplier : -multiplier) - target};
    for (; first != end && left.slope * first->position + left.intercept < -multiplier; ++first) {
      left.slope += first->slope;
      left.intercept += first->intercept;
    }
    Knot right{0, 1, multiplier - target};
    for (; first != end && right.slope * end[-1].position + right.intercept > multiplier; --end) {
      right.slope -= end[-1].slope;
      right.intercept -= end[-1].intercept;
    }
    out[i] = (-multiplier - left.intercept) / left.slope;
    upper_limits_[i] = (multiplier - right.intercept) / right.slope;
    *--first = {out[i], left.slope, left.intercept + multiplier};
    *end++ = {upper_limits_[i], -right.slope, multiplier - right.intercept};
  }
  double level = -infinity;
  for (Index i = size - 1; i >= 0; --i) {
    level = std::min(std::max(level, out[i]), upper_limits_[i]);
    out[i] = std::max(level, 0.0);
  }
}

}  // namespace factorloom::dual
