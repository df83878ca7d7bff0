#pragma once

#include "factorloom/models/parts/learning.hpp"

namespace factorloom::parts {

/// A local maximum of a template's score, at the template's top left corner.
struct Peak {
  Index x = 0;
  Index y = 0;
  double score = 0;
};

/// The highest peaks of one template in each image.
using PeaksByImage = std::vector<std::vector<Peak>>;

struct InitialStar {
  std::vector<Index> candidates;  ///< the center first; fewer than requested if no more are consistent
  /// One configuration per image. A part is missing if it has no peak near its mean offset from the center.
  std::vector<Configuration> placements;
};

/// Selects non-overlapping candidates that have the highest scores at consistent offsets from a center.
InitialStar choose_initial_star(const std::vector<PeaksByImage>& candidates, Index parts,
                                Index template_size);

}  // namespace factorloom::parts
