#pragma once

#include "factorloom/models/pose_fields.hpp"
#include "factorloom/pose/augmentation.hpp"

namespace factorloom::pose {

/// Initializes fields with a mixture's filters and types, and with displacement links at the mean offsets of
/// those types in the training data.
PoseFields make_fields_from_mixture(const PartMixture& mixture, const Augmenter& people, Random& random);

/// For each of `parameters_of`, followed by each filter weight: the index and the sign of its mirror image.
/// If the skeleton is not symmetric, the mapping is the identity.
struct MirrorMap {
  explicit MirrorMap(const PoseFields& model);

  std::vector<Index> mirror_indices;
  std::vector<float> signs;
};

}  // namespace factorloom::pose
