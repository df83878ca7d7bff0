#pragma once

#include "factorloom/models/poselet.hpp"
#include "factorloom/pose/resample.hpp"

namespace factorloom::pose {

/// Returns the joints that are at least two links from a leaf: for a human, the neck, shoulders and hips.
/// Returns all joints if there are fewer than three of those.
std::vector<int> get_torso_joints(const Skeleton& skeleton);

/// Returns the positions of the torso joints relative to their centroid.
std::vector<Point> get_centered_torso(const Pose& pose, const Skeleton& skeleton);

/// Returns the transform from the image to the frame that best fits a pose's torso.
Similarity fit_torso_frame(const Pose& pose, const Skeleton& skeleton, const Poselets& poselets);

/// Returns the frame reflected about its vertical axis.
inline Similarity mirror_frame(const Similarity& frame) {
  return {frame.scale, -frame.angle, !frame.mirror, {-frame.shift.x, frame.shift.y}};
}

}  // namespace factorloom::pose
