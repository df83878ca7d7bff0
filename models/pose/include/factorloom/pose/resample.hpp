#pragma once

#include "factorloom/models/image.hpp"
#include "factorloom/pose/skeleton.hpp"

namespace factorloom::pose {

/// Returns the position of a point after its image is resized by `scale`.
inline Point scaled(Point point, double scale) { return (point + Point{0.5, 0.5}) * scale - Point{0.5, 0.5}; }

/// Upsamples by interpolation or downsamples by averaging, to at least one pixel. Drops the alpha channel.
Image resize(const Image& image, double scale);

/// A similarity transform: an optional horizontal reflection, then scaling and rotation about the origin,
/// then translation.
struct Similarity {
  double scale = 1;
  double angle = 0;  ///< radians, clockwise on the screen
  bool mirror = false;
  Point shift;

  Similarity inverse() const;
  Point operator()(Point point) const;
  /// Transforms a pose. A reflection also exchanges each joint with its mirror joint.
  Pose operator()(const Pose& pose, const Skeleton& skeleton) const;
};

/// Returns the transformed image, with bilinear interpolation and replicated borders. For a scale far below
/// 1, call `resize` first to avoid aliasing.
Image warp(const Image& image, const Similarity& transform, Index height, Index width);

/// The region of an image within `margin` pixels of a pose's bounding box.
struct Crop {
  /// Resizes the region only if `scale` is below 0.75. Smaller changes are left to the next interpolation,
  /// since resampling twice blurs. Throws if the pose lies outside the image.
  Crop(const Image& source, const Pose& pose, double margin, double scale);

  Image image;
  Point corner;        ///< its top left pixel in the source image
  Similarity to_crop;  ///< from the source image to `image`
};

}  // namespace factorloom::pose
