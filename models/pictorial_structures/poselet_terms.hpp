#pragma once

#include "torso_frame.hpp"

namespace factorloom::pose {

/// The votes of the poselets around one torso for each part, and the terms of the tree that they imply.
class PoseletTerms {
 public:
  PoseletTerms(const PartMixture& mixture, const Poselets& poselets, const Image& image,
               const Similarity& frame);

  /// Adds the position and type terms to the unaries of `make_part_model`.
  void add_unaries(const FeatureMap& map, std::span<float> unaries) const;
  /// Adapts the joints of `make_part_model`, for the image resized by `scale`.
  void adapt(std::span<Joint> joints, double scale) const;

 private:
  // The vote of one activation, in pixels of the image.
  struct Vote {
    double weight = 0;  // sums to one over a part's votes
    Point position;
    double spread = 0;
    std::optional<Point> link;  // from the part's parent, if that is in the group
    std::optional<Point> parent_link;
  };

  void add_votes(const Poselets& poselets, const Image& image, const Similarity& frame);
  std::vector<double> get_type_compatibility(int part, std::optional<Point> link, double scale) const;

  const PartMixture& mixture_;
  std::vector<std::vector<Vote>> votes_;  // by part
};

}  // namespace factorloom::pose
