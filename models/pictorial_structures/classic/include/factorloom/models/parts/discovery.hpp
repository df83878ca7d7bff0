// Learning templates and geometry from images without part labels (Crandall and Huttenlocher 2006).
#pragma once

#include <span>

#include "factorloom/models/image.hpp"
#include "factorloom/models/parts/matching.hpp"

namespace factorloom::parts {

struct DiscoveryOptions {
  Index parts = 4;
  Index template_size = 13;  ///< The side of each template, in pixels.
  Index candidates = 160;    ///< The number of random patches from which the parts are selected.
  std::uint64_t seed = 0;
};

/// Learns a star of edge templates from images that each contain the object at the same size and orientation.
/// The result is a local optimum that depends on `options.seed`. Throws if fewer than `options.parts`
/// candidates have consistent offsets.
Structure discover_structure(std::span<const Image> images, const DiscoveryOptions& options = {});

/// Returns the score of each template at every position where it lies entirely inside the image.
ScoreMaps template_scores(const Structure& structure, const Image& image);

}  // namespace factorloom::parts
