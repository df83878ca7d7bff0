#pragma once

#include "factorloom/runtime/basics.hpp"

namespace factorloom {

/// Returns the amount by which to widen a bound on log Z that was summed in double, to cover rounding errors.
inline double rounding_margin(double bound) {
  return std::isfinite(bound) ? 1e-10 * (1 + std::abs(bound)) : 0;
}

}  // namespace factorloom
