#pragma once

#include <algorithm>
#include <span>

#include "factorloom/runtime/basics.hpp"

namespace factorloom {

enum class Norm : std::uint8_t { linear, quadratic };

inline double distance(Norm norm, double difference) {
  return norm == Norm::linear ? std::abs(difference) : difference * difference;
}

/// The cost between input position p and output position q: weight * min(d(p - q - shift), truncation).
struct AxisCost {
  Norm norm = Norm::quadratic;
  double weight = 1;
  double shift = 0;
  double truncation = infinity;
  bool periodic = false;  ///< differences wrap around; requires inputs == outputs

  /// Returns the cost of the difference p - q on an axis of `period` positions.
  double operator()(double difference, Index period) const {
    const double x =
        periodic ? std::remainder(difference - shift, static_cast<double>(period)) : difference - shift;
    return weight * std::min(distance(norm, x), truncation);
  }
};

/// One axis of an array in C order: the input has shape (outer, inputs, inner), and the output
/// (outer, outputs, inner).
struct Axis {
  Index outer = 1;
  Index inputs = 0;
  Index outputs = 0;
  Index inner = 1;
  std::span<const double> inner_weights;  ///< empty, or a multiplier of the weight for each inner index
};

/// Computes out[q] = min_p (in[p] + cost(p - q)) along one axis, or the negative log-sum-exp in the sum
/// semiring. Apply it to each axis for N dimensions. Inputs are finite or `infinity`, and the product of the
/// weights is nonnegative. `out` may equal `in` if the sizes are equal.
///
/// The minimum takes near-linear time for any weight and inputs, except along a periodic axis. That case and
/// the sum take time proportional to the support of the cost. The sum is accurate far into the tails.
void transform_axis(Semiring semiring, const AxisCost& cost, const Axis& axis, const double* in, double* out);
/// Computes the minimum in single precision, for axes of up to 2^23 positions.
void transform_axis(const AxisCost& cost, const Axis& axis, const float* in, float* out);

}  // namespace factorloom
