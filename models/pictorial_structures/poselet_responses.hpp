#pragma once

#include "torso_frame.hpp"

namespace factorloom::pose {

/// The response of a poselet at one of the 3 x 3 positions around its mean position.
struct Activation {
  const Poselets::Poselet* poselet = nullptr;
  Index first_weight = 0;
  Point shift;  ///< in pixels of the frame
  Cell cell;
  double energy = 0;
};

/// The features of an image in a torso's frame, and the poselets' responses to them.
class PoseletView {
 public:
  PoseletView(const Poselets& poselets, const Image& image, Similarity frame);

  /// Returns the activations of each group.
  const std::vector<std::vector<Activation>>& activations() const { return activations_; }
  /// Returns the feature vector at a cell, followed by 1 for the bias.
  std::span<const float> get_features(Cell cell);

 private:
  const Poselets& poselets_;
  FeatureMap map_;
  std::vector<std::vector<float>> patches_;  // by cell; filled on first use
  std::vector<std::vector<Activation>> activations_;
};

}  // namespace factorloom::pose
