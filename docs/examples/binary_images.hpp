// Small binary images for the examples.
#pragma once

#include <fmt/core.h>

#include "factorloom/kernels/random.hpp"
#include "factorloom/potential.hpp"

namespace binary_images {

using namespace factorloom;

/// Returns `inside(y, x)` for each pixel of a square.
template <class Inside>
std::vector<Label> draw(Index side, Inside&& inside) {
  std::vector<Label> image;
  for (Index y = 0; y < side; ++y) {
    for (Index x = 0; x < side; ++x) image.push_back(inside(y, x) ? 1 : 0);
  }
  return image;
}

/// Returns the energies of 0 and 1 for each pixel, under Gaussian noise of standard deviation `noise`.
inline std::vector<double> observe(Labels image, double noise, Random& random) {
  std::vector<double> energies;
  for (const Label pixel : image) {
    const double observed = pixel + noise * random.normal();
    for (const double value : {0, 1})
      energies.push_back((observed - value) * (observed - value) / (2 * noise * noise));
  }
  return energies;
}

inline Index count_differences(Labels a, Labels b) {
  Index count = 0;
  for (Index i = 0; i < std::ssize(a); ++i) count += a[i] != b[i];
  return count;
}

inline void print(Labels image, Index side) {
  for (Index i = 0; i < std::ssize(image); ++i)
    fmt::print("{}{}", ".#"[image[i]], (i + 1) % side == 0 ? "\n" : "");
}

}  // namespace binary_images
