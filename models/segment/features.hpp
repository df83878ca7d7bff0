#pragma once

#include "factorloom/models/image.hpp"

namespace factorloom::segmentation {

/// The three features of each pixel: its color or, in a gray image, its level, the local roughness and zero.
class Features {
 public:
  /// The source image must outlive this object.
  explicit Features(const Image& source);

  const Image& image() const { return source_.channels == 3 ? source_ : textured_; }

 private:
  const Image& source_;
  Image textured_;
};

}  // namespace factorloom::segmentation
