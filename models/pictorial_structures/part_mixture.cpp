#include "factorloom/models/part_mixture.hpp"

#include <algorithm>

#include "factorloom/error.hpp"

namespace factorloom::pose {

std::vector<Part> get_parts(const Skeleton& skeleton) {
  skeleton.validate();
  std::vector<Part> parts;
  std::vector<int> joint_parts(skeleton.size());
  for (const int j : skeleton.top_down()) {
    const Skeleton::Joint& joint = skeleton.joints[j];
    const int steps = joint.parent < 0 ? 1 : joint.between + 1;
    for (int step = 1; step <= steps; ++step) {
      const int last = static_cast<int>(parts.size()) - 1;
      parts.push_back({step > 1 || joint.parent < 0 ? last : joint_parts[joint.parent], j,
                       static_cast<double>(step) / steps});
      joint_parts[j] = last + 1;
    }
  }
  for (int p = 0; p < std::ssize(parts) && skeleton.is_symmetric(); ++p)
    parts[p].mirror = p - joint_parts[parts[p].joint] + joint_parts[skeleton.joints[parts[p].joint].mirror];
  return parts;
}

std::vector<Point> PartMixture::get_part_positions(const Pose& pose) const {
  std::vector<Point> positions;
  for (const Part& part : parts) {
    const Point start = part.parent < 0 ? Point() : pose[skeleton.joints[part.joint].parent];
    positions.push_back(start + (pose[part.joint] - start) * part.along);
  }
  return positions;
}

Pose PartMixture::get_pose(std::span<const Point> positions) const {
  Pose pose(skeleton.size());
  for (int p = 0; p < part_count(); ++p)
    pose[parts[p].joint] = positions[p];  // a link's last part is its joint
  return pose;
}

Joint PartMixture::joint(int part) const {
  Joint result{.first = {.types = types}, .second = {.types = types}};
  const float* pairs = &weights[get_pair_offset(part, 0, 0)];
  const float* springs = &weights[get_spring_offset(part, 0)];
  for (int parent_type = 0; parent_type < types; ++parent_type) {
    for (int type = 0; type < types; ++type) {
      // Completing the square converts the linear term to a shift of the rest position.
      const float* terms = springs + Index{type} * term_count;
      const Point shift{-0.5 * terms[pull_x] / terms[stiffness_x], -0.5 * terms[pull_y] / terms[stiffness_y]};
      const Point rest = anchors[kind(part, type)] + shift;
      const double bias =
          pairs[type * types + parent_type] + (shift.x * terms[pull_x] + shift.y * terms[pull_y]) / 2;
      result.springs.push_back({{terms[stiffness_y], terms[stiffness_x]},
                                {rest.y, rest.x},
                                allowed[pair(part, type, parent_type)] ? bias : infinity});
    }
  }
  return result;
}

std::vector<Joint> PartMixture::joints() const {
  std::vector<Joint> all;
  for (int p = 1; p < part_count(); ++p) all.push_back(joint(p));
  return all;
}

Weights PartMixture::to_weights() const {
  Weights file{.arrays = {{"weights", weights},
                          {"height", {static_cast<float>(height)}},
                          {"threshold", {static_cast<float>(threshold)}}}};
  file.set_skeleton(skeleton);
  file.set_integers("types", {&types, 1});
  file.arrays["allowed"].assign(allowed.begin(), allowed.end());
  file.set_window("window", window);
  file.set_points("anchors", anchors);
  return file;
}

PartMixture PartMixture::from_weights(const Weights& file) {
  PartMixture mixture{.skeleton = file.skeleton(),
                      .parts = get_parts(file.skeleton()),
                      .types = file.integers("types", 1, 64, 1)[0],
                      .window = file.window("window"),
                      .height = file.height(),
                      .threshold = file.array("threshold", 1)[0]};
  mixture.weights = file.array("weights", mixture.weight_count());
  const std::vector<int> allowed = file.integers("allowed", 0, 1, mixture.kind_count() * mixture.types);
  mixture.allowed.assign(allowed.begin(), allowed.end());
  mixture.anchors = file.points("anchors", mixture.kind_count());
  for (Index k = 0; k < mixture.kind_count(); ++k) {
    const float* terms = &mixture.weights[mixture.get_spring_offset(0, 0) + k * term_count];
    require(terms[stiffness_x] > 0 && terms[stiffness_y] > 0, "the weights have a spring without stiffness");
  }
  return mixture;
}

Model make_part_model(const PartMixture& mixture, std::vector<Joint> joints, const Shape& grid,
                      std::span<const float> unaries) {
  const Shape labels = Shape(mixture.types) * grid;
  require(std::ssize(unaries) == mixture.part_count() * labels.size() &&
              std::ssize(joints) + 1 == mixture.part_count(),
          "the unaries or the joints do not match the part count");
  Model model;
  for (int p = 0; p < mixture.part_count(); ++p) {
    const auto joint_parts = unaries.subspan(p * labels.size(), labels.size());
    model.set_unaries(model.add_variable(labels), Array::borrow(joint_parts));
    if (p == 0) continue;
    Joint& joint = joints[p - 1];
    joint.first.axes = joint.second.axes = grid;
    model.add({mixture.parts[p].parent, p}, Deformation(std::move(joint)));
  }
  return model;
}

std::vector<Placement> get_placements(Labels labels, const Shape& grid) {
  std::vector<Placement> placements;
  for (const Label label : labels)
    placements.push_back(
        {static_cast<int>(label / grid.size()), {label % grid.size() / grid[1], label % grid[1]}});
  return placements;
}

}  // namespace factorloom::pose
