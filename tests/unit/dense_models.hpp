// Random inputs for the tests of Gaussian factors and mean field.
#pragma once

#include <vector>

#include "factorloom/array.hpp"
#include "factorloom/kernels/random.hpp"

namespace factorloom {

inline std::vector<double> random_values(Random& random, Index count, double low, double high) {
  std::vector<double> values(count);
  for (double& value : values) value = random.uniform(low, high);
  return values;
}

inline Array random_array(Random& random, const Shape& shape, double low, double high) {
  return {random_values(random, shape.size(), low, high), shape};
}

inline Array random_symmetric(Random& random, Index labels) {
  std::vector<double> matrix = random_values(random, labels * labels, -1, 1);
  for (Index a = 0; a < labels; ++a) {
    for (Index b = 0; b < a; ++b) matrix[a * labels + b] = matrix[b * labels + a];
  }
  return {std::move(matrix), {labels, labels}};
}

inline double max_abs_difference(std::span<const double> a, std::span<const double> b) {
  double largest = a.size() == b.size() ? 0 : infinity;
  for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
    largest = std::max(largest, std::isnan(a[i] - b[i]) ? infinity : std::abs(a[i] - b[i]));
  }
  return largest;
}

}  // namespace factorloom
