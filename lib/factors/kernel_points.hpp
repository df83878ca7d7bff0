#pragma once

#include <optional>
#include <vector>

#include "factorloom/factors/gaussian_kernel.hpp"
#include "factorloom/kernels/gaussian_filter.hpp"

namespace factorloom {

/// The sites of a kernel's blocks as points, in units of the widths. The offset is subtracted from side 1.
class KernelPoints {
 public:
  /// Throws `Error` unless `settings` are valid for the shapes.
  KernelPoints(const Shape& first, const std::optional<Shape>& second, const KernelSettings& settings);

  /// Throws unless the current values of the features are finite.
  void validate_features() const;

  bool two_sides() const { return two_sides_; }
  const Shape& shape(int side) const { return shapes_[side]; }
  int dimensions() const { return std::max<int>(1, std::ssize(coordinates_)); }
  /// Returns nothing if the kernel depends on features or the blocks differ in rank.
  std::optional<std::vector<GridAxis>> grid_axes() const;
  /// The result must not outlive this object.
  PointSets point_sets() const;
  /// Equals `PointSets::read`, with the coordinates `pitch` apart.
  void read(int side, Index first, Index count, double* out, Index pitch) const;

 private:
  struct Coordinate {
    bool is_position = false;
    int index = 0;  // axis or channel
    double width = 1;
    double offset = 0;
  };

  void add_coordinates(bool is_position, int count, std::span<const double> widths,
                       std::span<const double> offsets);

  bool two_sides_;
  Shape shapes_[2];
  Array features_[2];
  Index channels_ = 0;
  std::vector<Coordinate> coordinates_;  // those of finite width
};

}  // namespace factorloom
