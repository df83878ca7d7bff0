#include "joint_geometry.hpp"

#include <algorithm>

#include "factorloom/kernels/rows.hpp"
#include "factorloom/runtime/buffer.hpp"
#include "planar_joint.hpp"

namespace factorloom {
namespace {

// Returns the number of cells per pose, over which the offset is constant.
Index cells_per_pose(const Joint& joint, const Joint::Part& part) {
  return joint.pose_axes == 0 ? part.axes.size() : part.axes.strides()[joint.pose_axes - 1];
}

// Calls `visit(cell, frame_offset, length)` for each run of cells whose joints are contiguous in `frame`.
template <class Visit>
void for_each_run(const Joint& joint, const Joint::Part& part, Index type, const JointFrame& frame,
                  const Visit& visit) {
  if (part.offsets.empty()) return visit(0, 0, part.axes.size());
  const int last = part.axes.rank() - 1;
  const Index width = part.axes[last];
  for (Index cell = 0; cell < part.axes.size();) {
    Shape::Point position = get_joint_position(joint, part, type, cell);
    for (int axis = 0; axis <= last; ++axis) position[axis] -= frame.origin[axis];
    const Index length = std::min(width - cell % width, frame.shape[last] - position[last]);
    visit(cell, frame.shape.flat(position), length);
    cell += length;
  }
}

// Transforms each axis in order, alternating between two buffers, and returns the one with the result.
const double* transform(Semiring semiring, const Joint& joint, const Joint::Spring& spring, double weight,
                        int from, const JointFrame& source, const JointFrame& target, const double* values) {
  thread_local Buffer<double> buffers[2];
  Axis layout{.inner = source.shape.size()};
  for (int axis = 0; axis < source.shape.rank(); ++axis) {
    layout.inputs = source.shape[axis];
    layout.outputs = target.shape[axis];
    layout.inner /= layout.inputs;
    AxisCost cost = get_axis_cost(joint, spring, from, axis);
    cost.weight *= weight;
    cost.shift += static_cast<double>(target.origin[axis] - source.origin[axis]);
    double* result = buffers[axis % 2].at_least(layout.outer * layout.outputs * layout.inner);
    transform_axis(semiring, cost, layout, std::exchange(values, result), result);
    layout.outer *= layout.outputs;
  }
  return values;
}

}  // namespace

const Joint::Spring& get_spring(const Joint& joint, int end, Index type, Index other_type) {
  return joint
      .springs[end == 0 ? type * joint.second.types + other_type : other_type * joint.second.types + type];
}

AxisCost get_axis_cost(const Joint& joint, const Joint::Spring& spring, int end, int axis) {
  return {joint.norm, spring.weights[axis], end == 1 ? spring.rest[axis] : -spring.rest[axis],
          joint.truncations[axis], joint.periodic[axis]};
}

Shape::Point get_joint_position(const Joint& joint, const Joint::Part& part, Index type, Index cell) {
  Shape::Point position = part.axes.point(cell);
  if (part.offsets.empty()) return position;
  const Index pose = (type * part.axes.size() + cell) / cells_per_pose(joint, part);
  const int* offset = &part.offsets[pose * (part.axes.rank() - joint.pose_axes)];
  for (int axis = joint.pose_axes; axis < part.axes.rank(); ++axis) {
    position[axis] += *offset++;
    if (joint.periodic[axis])
      position[axis] = (position[axis] % part.axes[axis] + part.axes[axis]) % part.axes[axis];
  }
  return position;
}

JointFrame::JointFrame(const Joint& joint, const Joint::Part& part, Index type) : shape(part.axes) {
  if (part.offsets.empty()) return;
  Shape::Point max_corner = origin = get_joint_position(joint, part, type, 0);
  for (Index cell = 0; cell < part.axes.size(); cell += cells_per_pose(joint, part)) {
    const Shape::Point corner = get_joint_position(joint, part, type, cell);
    for (int axis = joint.pose_axes; axis < shape.rank(); ++axis) {
      origin[axis] = std::min(origin[axis], corner[axis]);
      max_corner[axis] = std::max(max_corner[axis], corner[axis]);
    }
  }
  Shape::Point extents{};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (joint.periodic[axis]) origin[axis] = max_corner[axis] = 0;
    extents[axis] = part.axes[axis] + max_corner[axis] - origin[axis];
  }
  shape = Shape(std::span(extents).first(shape.rank()));
}

// Shifts each source type to its joint, transforms it, and reads the result at the joint of the target
// (Felzenszwalb and Huttenlocher 2005).
void compute_joint_message(Semiring semiring, const Joint& joint, double weight, int to, const double* in,
                           double* out) {
  if (semiring == Semiring::min && is_planar(joint) && compute_planar_message(joint, weight, to, in, out))
    return;
  const int from = 1 - to;
  const Joint::Part& source = get_part(joint, from);
  const Joint::Part& target = get_part(joint, to);
  std::fill_n(out, target.types * target.axes.size(), infinity);
  thread_local Buffer<double> shifted;
  for (Index source_type = 0; source_type < source.types; ++source_type, in += source.axes.size()) {
    const JointFrame source_frame(joint, source, source_type);
    const double* joint_values = in;
    if (!source.offsets.empty()) {
      double* frame = shifted.at_least(source_frame.shape.size());
      std::fill_n(frame, source_frame.shape.size(), infinity);
      for_each_run(joint, source, source_type, source_frame,
                   [&](Index cell, Index frame_offset, Index length) {
                     std::copy_n(in + cell, length, frame + frame_offset);
                   });
      joint_values = frame;
    }
    // Springs that differ only in their bias share a transform.
    const Joint::Spring* last_spring = nullptr;
    JointFrame last_frame = source_frame;
    const double* transformed = nullptr;
    for (Index type = 0; type < target.types; ++type) {
      const Joint::Spring& spring = get_spring(joint, from, source_type, type);
      if (spring.bias == infinity) continue;
      const JointFrame frame(joint, target, type);
      if (last_spring == nullptr || last_spring->weights != spring.weights ||
          last_spring->rest != spring.rest || last_frame != frame) {
        transformed = transform(semiring, joint, spring, weight, from, source_frame, frame, joint_values);
        last_spring = &spring;
        last_frame = frame;
      }
      for_each_run(joint, target, type, frame, [&](Index cell, Index frame_offset, Index length) {
        combine_rows(semiring, transformed + frame_offset, weight * spring.bias,
                     std::span(out + type * target.axes.size() + cell, length));
      });
    }
  }
}

}  // namespace factorloom
