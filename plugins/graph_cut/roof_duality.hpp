#pragma once

#include <functional>

#include "quadratic.hpp"

namespace factorloom::cuts {

struct RoofDual {
  std::vector<std::int8_t> values;  ///< by node: 0, 1, or -1 where no value is persistent
  double lower_bound = -infinity;
};

/// Solves the linear relaxation of the function, with as many integer values as possible. After an
/// interruption there are no values and no bound. `model_constant` is the part of the function that rounding
/// checks ignore.
RoofDual solve_roof_duality(const Quadratic& function, double model_constant,
                            const std::function<bool()>& interrupted);

}  // namespace factorloom::cuts
