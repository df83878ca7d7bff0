#pragma once

#include "factorloom/model.hpp"
#include "factorloom/models/image.hpp"

namespace factorloom {

struct StereoOptions {
  Index disparities = 0;
  /// The cost of a disparity step between neighbors of equal color. Matching costs lie between 0 and 1.
  double smoothness = 0.25;
};

/// Returns a grid over the left image of a rectified pair, in which label d matches left(x, y) to right(x -
/// d, y). If one image is gray, both are compared in gray. Throws if the sizes differ or an option is out of
/// range.
Model stereo_model(const Image& left, const Image& right, const StereoOptions& options);

}  // namespace factorloom
