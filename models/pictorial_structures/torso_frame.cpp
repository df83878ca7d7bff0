#include "torso_frame.hpp"

#include <algorithm>

namespace factorloom::pose {

std::vector<int> get_torso_joints(const Skeleton& skeleton) {
  std::vector<bool> is_grandparent(skeleton.size());
  for (const Skeleton::Joint& joint : skeleton.joints) {
    const int grandparent = joint.parent < 0 ? -1 : skeleton.joints[joint.parent].parent;
    if (grandparent >= 0) is_grandparent[grandparent] = true;
  }
  std::vector<int> joints = skeleton.top_down();
  if (std::ranges::count(is_grandparent, true) >= 3)
    std::erase_if(joints, [&](int j) { return !is_grandparent[j]; });
  return joints;
}

std::vector<Point> get_centered_torso(const Pose& pose, const Skeleton& skeleton) {
  std::vector<Point> points;
  for (const int j : get_torso_joints(skeleton)) points.push_back(pose[j]);
  const Point center = get_centroid(points);
  for (Point& point : points) point = point - center;
  return points;
}

Similarity fit_torso_frame(const Pose& pose, const Skeleton& skeleton, const Poselets& poselets) {
  const std::vector<Point> torso = get_centered_torso(pose, skeleton);
  double dot = 0;
  double cross = 0;
  for (std::size_t i = 0; i < torso.size(); ++i) {
    dot += torso[i].x * poselets.torso[i].x + torso[i].y * poselets.torso[i].y;
    cross += torso[i].x * poselets.torso[i].y - torso[i].y * poselets.torso[i].x;
  }
  Similarity frame{poselets.length / std::max(1.0, get_total_link_length(pose, skeleton)),
                   std::atan2(cross, dot)};
  frame.shift = frame(torso[0] - pose[get_torso_joints(skeleton)[0]]);
  return frame;
}

}  // namespace factorloom::pose
