#pragma once

#include "factorloom/models/image.hpp"
#include "factorloom/models/solve_function.hpp"

namespace factorloom {

struct SegmentOptions {
  /// The cost per pixel of a boundary between equal colors, in nats. In an image of over 0.9 megapixels,
  /// lengths are measured in the reduced image.
  double smoothness = 50;
  /// The number of fits of the color models: first to the scribbles, then to the previous segmentation.
  Index rounds = 2;
};

/// Labels each pixel 1 for foreground or 0 for background. In the gray `scribbles`, 255 marks foreground, 0
/// marks background, and other values and transparent pixels are unmarked. Apart from its labels, the result
/// is that of the last binary model solved. Throws if the sizes differ or one of the two marks is absent.
Result segment(const Image& image, const Image& scribbles, const SolveFunction& solve,
               const SegmentOptions& options = {});

}  // namespace factorloom
