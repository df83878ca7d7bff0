#pragma once

#include "factorloom/kernels/random.hpp"
#include "factorloom/pose/dataset.hpp"
#include "factorloom/pose/resample.hpp"

namespace factorloom::pose {

/// A source of randomly transformed copies of the labeled people, each cropped and scaled to a common height.
class Augmenter {
 public:
  struct Sample {
    Image image;
    Pose pose;
  };

  /// Reads the images. The people in the samples are about `height` pixels tall.
  Augmenter(std::span<const Example> examples, Skeleton skeleton, double height);

  Index size() const { return std::ssize(originals_); }
  const Sample& original(Index example) const { return originals_[example]; }
  /// Returns the remaining factor that scales `original(example)` to the target height.
  double scale(Index example) const { return scales_[example]; }

  /// Returns the example's pose with a random rotation, a small random scale change and, if the skeleton is
  /// symmetric, a random reflection. It is in cells, with an arbitrary translation.
  Pose draw_pose(Index example, Random& random) const;
  /// Returns the example under the same kind of transform, cropped with margins like the original's. Its
  /// colors are jittered, and sometimes converted to gray.
  Sample render(Index example, Random& random) const;

 private:
  Similarity draw_transform(Index example, Random& random) const;

  Skeleton skeleton_;
  double height_;
  std::vector<Sample> originals_;
  std::vector<double> scales_;
};

/// Returns a random square of `side` pixels, clipped to the image.
Image draw_crop(const Image& image, double side, Random& random);

}  // namespace factorloom::pose
