#pragma once

#include "factorloom/factors/deformation.hpp"

namespace factorloom {

/// Returns the first part for `end` 0, and the second for 1.
inline const Joint::Part& get_part(const Joint& joint, int end) {
  return end == 0 ? joint.first : joint.second;
}

/// Returns the spring between `type` of part `end` and `other_type` of the other part.
const Joint::Spring& get_spring(const Joint& joint, int end, Index type, Index other_type);

/// Returns the cost along `axis` of (the joint of part `end`) - (the joint of the other part).
AxisCost get_axis_cost(const Joint& joint, const Joint::Spring& spring, int end, int axis);

/// Returns the position of the joint of `part`, for the label at `cell` of the grid of `type`.
Shape::Point get_joint_position(const Joint& joint, const Joint::Part& part, Index type, Index cell);

/// The bounding box of the joint positions of one type of a part.
struct JointFrame {
  JointFrame(const Joint& joint, const Joint::Part& part, Index type);
  bool operator==(const JointFrame&) const = default;

  Shape::Point origin{};
  Shape shape;
};

/// Computes the message of one factor to part `to`. `in` and `out` are contiguous.
void compute_joint_message(Semiring semiring, const Joint& joint, double weight, int to, const double* in,
                           double* out);

}  // namespace factorloom
