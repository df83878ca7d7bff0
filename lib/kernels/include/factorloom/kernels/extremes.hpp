#pragma once

#include <algorithm>
#include <span>

#include "factorloom/runtime/basics.hpp"

namespace factorloom {

/// The minimum and the maximum of an array. Both are unspecified if `has_nan` is set.
struct Extremes {
  double lowest = infinity;
  double highest = -infinity;
  bool has_nan = false;
};

Extremes extremes(std::span<const float> values);
Extremes extremes(std::span<const double> values);

/// The extremes of an array, and the range of the magnitudes of its finite nonzero values.
struct ValueSummary {
  double lowest = infinity;
  double highest = -infinity;
  bool has_nan = false;
  double min_magnitude = infinity;
  double max_magnitude = 0;

  void add(double value) {
    const double magnitude = std::abs(value);
    merge({value, value, std::isnan(value), magnitude > 0 ? magnitude : infinity,
           magnitude < infinity ? magnitude : 0});
  }
  void merge(const ValueSummary& other) {
    *this = {std::min(lowest, other.lowest), std::max(highest, other.highest), has_nan || other.has_nan,
             std::min(min_magnitude, other.min_magnitude), std::max(max_magnitude, other.max_magnitude)};
  }
  bool operator==(const ValueSummary&) const = default;
};

ValueSummary summarize_values(std::span<const float> values);
ValueSummary summarize_values(std::span<const double> values);

}  // namespace factorloom
