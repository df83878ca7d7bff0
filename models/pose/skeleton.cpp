#include "factorloom/pose/skeleton.hpp"

#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/text.hpp"

namespace factorloom::pose {

Point get_centroid(std::span<const Point> points) {
  Point total;
  for (const Point point : points) total = total + point;
  return total * (1 / static_cast<double>(points.size()));
}

double get_total_link_length(const Pose& pose, const Skeleton& skeleton) {
  double length = 0;
  for (int j = 0; j < skeleton.size(); ++j) {
    if (const int parent = skeleton.joints[j].parent; parent >= 0)
      length += (pose[j] - pose[parent]).length();
  }
  return length;
}

Box Box::around(std::span<const Point> points) {
  Box box{{infinity, infinity}, {-infinity, -infinity}};
  for (const Point point : points) {
    box.low = {std::min(box.low.x, point.x), std::min(box.low.y, point.y)};
    box.high = {std::max(box.high.x, point.x), std::max(box.high.y, point.y)};
  }
  return box;
}

Skeleton Skeleton::human() {
  return {{{"r_ankle", 1, 5, 1},
           {"r_knee", 2, 4, 1},
           {"r_hip", 8, 3, 2},
           {"l_hip", 9, 2, 2},
           {"l_knee", 3, 1, 1},
           {"l_ankle", 4, 0, 1},
           {"r_wrist", 7, 11, 1},
           {"r_elbow", 8, 10, 1},
           {"r_shoulder", 12, 9, 0},
           {"l_shoulder", 12, 8, 0},
           {"l_elbow", 9, 7, 1},
           {"l_wrist", 10, 6, 1},
           {"neck", -1, 12, 0},
           {"head_top", 12, 13, 0}}};
}

int Skeleton::find(std::string_view name) const {
  const auto found =
      std::ranges::find_if(joints, [&](const Joint& joint) { return equal_ignoring_case(joint.name, name); });
  return found == joints.end() ? -1 : static_cast<int>(found - joints.begin());
}

bool Skeleton::is_human() const {
  const Skeleton reference = human();
  return size() == reference.size() &&
         std::ranges::all_of(reference.joints, [&](const Joint& joint) { return find(joint.name) >= 0; });
}

std::vector<Skeleton::Stick> Skeleton::sticks() const {
  std::vector<Stick> sticks;
  if (!is_human()) {
    for (int j = 0; j < size(); ++j) {
      const int parent = joints[j].parent;
      if (parent >= 0)
        sticks.push_back({fmt::format("{}-{}", joints[parent].name, joints[j].name), {{parent}, {j}}});
    }
    return sticks;
  }
  constexpr std::string_view limbs[][3] = {{"r_lower_leg", "r_ankle", "r_knee"},
                                           {"r_upper_leg", "r_knee", "r_hip"},
                                           {"l_upper_leg", "l_hip", "l_knee"},
                                           {"l_lower_leg", "l_knee", "l_ankle"},
                                           {"r_forearm", "r_wrist", "r_elbow"},
                                           {"r_upper_arm", "r_elbow", "r_shoulder"},
                                           {"l_upper_arm", "l_shoulder", "l_elbow"},
                                           {"l_forearm", "l_elbow", "l_wrist"},
                                           {"head", "neck", "head_top"}};
  for (const auto& [name, from, to] : limbs)
    sticks.push_back({std::string(name), {{find(from)}, {find(to)}}});
  sticks.push_back({"torso", {{find("r_hip"), find("l_hip")}, {find("r_shoulder"), find("l_shoulder")}}});
  return sticks;
}

std::vector<int> Skeleton::top_down() const {
  std::vector<int> order{-1};
  for (std::size_t next = 0; next < order.size(); ++next) {
    for (int j = 0; j < size(); ++j) {
      if (joints[j].parent == order[next]) order.push_back(j);
    }
  }
  order.erase(order.begin());
  return order;
}

void Skeleton::validate() const {
  constexpr int max_joint_count = 256;
  constexpr int max_between = 8;
  require(size() >= 2 && size() <= max_joint_count, "a skeleton has 2 to {} joints, not {}", max_joint_count,
          size());
  const auto roots = std::ranges::count(joints, -1, &Joint::parent);
  require(roots == 1, "a skeleton needs exactly one joint without a parent, not {}", roots);
  require(std::ssize(top_down()) == size(), "the skeleton's links form a cycle");
  for (int j = 0; j < size(); ++j) {
    const Joint& joint = joints[j];
    require(!joint.name.empty() && find(joint.name) == j, "the joint name '{}' is empty or used twice",
            joint.name);
    require(joint.between >= 0 && joint.between <= max_between,
            "a link has 0 to {} parts between its joints, and that of {} has {}", max_between, joint.name,
            joint.between);
    require((joint.mirror >= 0) == is_symmetric() && joint.mirror < size(), "{} has no valid mirror joint",
            joint.name);
  }
  for (int j = 0; j < size() && is_symmetric(); ++j) {
    const Joint& joint = joints[j];
    const Joint& mirror_joint = joints[joint.mirror];
    require(mirror_joint.mirror == j && mirror_joint.between == joint.between &&
                mirror_joint.parent == (joint.parent < 0 ? -1 : joints[joint.parent].mirror),
            "{} and {} must mirror each other, with mirrored parents and equal values of 'between'",
            joint.name, mirror_joint.name);
  }
}

}  // namespace factorloom::pose
