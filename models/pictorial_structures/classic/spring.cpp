#include "spring.hpp"

#include <algorithm>
#include <numbers>

#include "factorloom/error.hpp"

namespace factorloom::parts {
namespace {

std::vector<std::array<int, 2>> get_joint_offsets(const std::array<double, 2>& joint, const ScoreMaps& maps,
                                                  const Shape& grid, std::string_view part) {
  const auto max_offset = static_cast<double>(256 + 2 * std::max(grid[2], grid[3]));
  std::vector<std::array<int, 2>> joints;
  for (Index scale = 0; scale < grid[0]; ++scale) {
    for (Index rotation = 0; rotation < grid[1]; ++rotation) {
      const double factor = maps.first_scale * std::pow(maps.scale_step, scale) / maps.stride;
      const double angle =
          2 * std::numbers::pi * static_cast<double>(rotation) / static_cast<double>(grid[1]);
      const double cosine = factor * std::cos(angle);
      const double sine = factor * std::sin(angle);
      const double x = joint[0] * cosine - joint[1] * sine;
      const double y = joint[0] * sine + joint[1] * cosine;
      require(
          std::hypot(x, y) <= max_offset,
          "a joint of '{}' lies {:.0f} cells from it, far outside maps of {} by {}; check the stride and the "
          "scales",
          part, std::hypot(x, y), grid[2], grid[3]);
      joints.push_back({static_cast<int>(std::lround(x)), static_cast<int>(std::lround(y))});
    }
  }
  return joints;
}

// Axes of extent one are omitted, since each axis costs a pass over the maps.
Joint make_diagonal_joint(const Spring& spring) {
  const Shape& grid = spring.ends[0].grid;
  Joint joint{.springs = {{}}};
  Joint::Spring& component = joint.springs[0];
  const Vector4 at_rest = spring.displacement(0, 0, 0, 0);
  for (int axis = 3; axis >= 0; --axis) {
    const double weight = spring.precision[axis][axis] / 2;
    if (axis >= 2 && grid[3 - axis] == 1) {
      component.bias += weight * at_rest[axis] * at_rest[axis];
      continue;
    }
    joint.first.axes = joint.first.axes * Shape(grid[3 - axis]);
    joint.second.axes = joint.second.axes * Shape(spring.ends[1].grid[3 - axis]);
    joint.pose_axes += axis >= 2 ? 1 : 0;
    joint.periodic.push_back(axis == 2);
    component.weights.push_back(weight);
    component.rest.push_back(spring.rest[axis]);
  }
  for (int end = 0; end < 2; ++end) {
    std::vector<int>& offsets = (end == 0 ? joint.first : joint.second).offsets;
    for (const auto& [x, y] : spring.ends[end].joints) offsets.insert(offsets.end(), {y, x});
    if (std::ranges::count(offsets, 0) == std::ssize(offsets)) offsets.clear();
  }
  return joint;
}

}  // namespace

Spring::Spring(const Structure& structure, const Link& link, const ScoreMaps& maps, const Shape& grid)
    : ends{{{grid, get_joint_offsets(link.first_joint, maps, grid, structure.parts[link.first].name)},
            {grid, get_joint_offsets(link.second_joint, maps, grid, structure.parts[link.second].name)}}} {
  const Vector4 cell{maps.stride, maps.stride, 360 / static_cast<double>(grid[1]), std::log(maps.scale_step)};
  const std::vector<int> axes = get_link_axes(structure.rotates, structure.scales);
  precision = compute_precision(link, axes, "a link");
  for (Index i = 0; i < std::ssize(axes); ++i) {
    rest[axes[i]] = link.mean[i] / cell[axes[i]];
    for (const int other : axes) precision[axes[i]][other] *= cell[axes[i]] * cell[other];
    const double deviation = 1 / std::sqrt(precision[axes[i]][axes[i]]);
    require(deviation >= 1e-6 && deviation <= 1e12 && std::abs(rest[axes[i]]) <= 1e9,
            "the link from '{}' to '{}' has a mean of {:.3g} cells and a deviation of {:.3g}; check its "
            "covariance and the stride",
            structure.parts[link.first].name, structure.parts[link.second].name, rest[axes[i]], deviation);
  }
}

Vector4 Spring::displacement(Index first_pose, Index second_pose, Index x, Index y) const {
  const Index rotations = ends[0].grid[1];
  const std::array<int, 2>& a = ends[0].joints[first_pose];
  const std::array<int, 2>& b = ends[1].joints[second_pose];
  const Index rotation_step = second_pose % rotations - first_pose % rotations;
  const Index scale_step = second_pose / rotations - first_pose / rotations;
  return {static_cast<double>(x + b[0] - a[0]) - rest[0], static_cast<double>(y + b[1] - a[1]) - rest[1],
          std::remainder(static_cast<double>(rotation_step) - rest[2], static_cast<double>(rotations)),
          static_cast<double>(scale_step) - rest[3]};
}

double Spring::energy(const Vector4& displacement) const {
  double total = 0;
  for (int row = 0; row < 4; ++row) {
    for (int column = 0; column < 4; ++column)
      total += precision[row][column] * displacement[row] * displacement[column];
  }
  return total / 2;
}

std::optional<Deformation> Spring::to_deformation() const {
  for (int row = 0; row < 4; ++row) {
    for (int column = 0; column < row; ++column) {
      if (precision[row][column] != 0) return std::nullopt;
    }
  }
  return Deformation(make_diagonal_joint(*this));
}

}  // namespace factorloom::parts
