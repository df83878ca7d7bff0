#pragma once

#include <algorithm>
#include <span>

#include "factorloom/error.hpp"
#include "factorloom/runtime/basics.hpp"

namespace factorloom::testing {

/// A tolerance of 1e-9 (relative above 1), plus the rounding error of sums of terms of size `magnitude`.
struct Tolerance {
  double magnitude = 0;

  double get_margin(double value) const {
    return 1e-9 * std::max(1.0, std::isfinite(value) ? std::abs(value) : 0) + 1e-14 * magnitude;
  }
  void require_equal(double actual, double expected, std::string_view name) const {
    require(actual == expected || std::abs(actual - expected) <= get_margin(expected),
            "{} is {}; expected {}", name, actual, expected);
  }
  void require_equal(std::span<const double> actual, std::span<const double> expected,
                     std::string_view name) const {
    require(actual.size() == expected.size(), "there are {} values of {}; expected {}", actual.size(), name,
            expected.size());
    for (std::size_t i = 0; i < actual.size(); ++i) require_equal(actual[i], expected[i], name);
  }
  void require_at_most(double actual, double limit, std::string_view name) const {
    require(actual <= limit + get_margin(limit), "{}: {} is above {}", name, actual, limit);
  }
};

}  // namespace factorloom::testing
