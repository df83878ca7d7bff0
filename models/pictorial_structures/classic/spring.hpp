#pragma once

#include <optional>

#include "factorloom/factors/deformation.hpp"
#include "factorloom/models/parts/matching.hpp"
#include "gaussian.hpp"

namespace factorloom::parts {

/// A link in units of cells, between two grids of shape (scales, rotations, height, width) that may differ in
/// height and width. A pose is a pair of scale and rotation, by its flat index.
struct Spring {
  struct End {
    Shape grid;
    std::vector<std::array<int, 2>> joints;  ///< (x, y) for each pose
  };

  Spring(const Structure& structure, const Link& link, const ScoreMaps& maps, const Shape& grid);

  /// Returns the second joint minus the first minus `rest`, if the second part is offset by (x, y) from the
  /// first.
  Vector4 displacement(Index first_pose, Index second_pose, Index x, Index y) const;
  double energy(const Vector4& displacement) const;
  /// Returns a `Deformation` with the same energy if the covariance is diagonal.
  std::optional<Deformation> to_deformation() const;

  std::array<End, 2> ends;
  Vector4 rest{};
  Matrix4 precision{};
};

}  // namespace factorloom::parts
