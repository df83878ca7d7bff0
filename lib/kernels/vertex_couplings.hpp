#pragma once

#include "lattice.hpp"

namespace factorloom {

/// A Gaussian between the vertices of a small lattice, truncated at 0.1% of its peak. It replaces the line
/// blur, which drops every path through a missing vertex, and has its variance: 3/4 of the kernel's.
class VertexCouplings {
 public:
  VertexCouplings(const PointSets& points, const Lattice& lattice);

  /// Returns the factor that gives the blurred values the scale of the kernel.
  static double gain(int dimensions) { return std::pow(variance, -dimensions / 2.0); }
  /// Each vertex has `channels` values, with the stride `padded_stride`.
  template <class T>
  void blur(const T* in, T* out, Index channels) const;
  /// Returns the diagonal of the filter, like `Lattice::self_weights`.
  Buffer<float> self_weights(const Lattice& lattice, const Tiling& tiling) const;

 private:
  static constexpr double variance = 0.75;
  static constexpr Index group_size = Neighbor::group_size;

  double position(Index vertex, int coordinate) const {
    return positions_[vertex * dimensions_ + coordinate];
  }
  int find_widest_coordinate(std::span<const std::int32_t> vertices) const;
  void form_groups(std::span<std::int32_t> vertices) const;
  void find_neighbors(std::vector<std::int32_t> vertices);

  int dimensions_;
  std::vector<double> positions_;  // by vertex, in units of the Gaussian's width
  // Groups of nearby vertices; the last is padded with duplicates.
  std::vector<std::int32_t> groups_;
  std::vector<Index> first_neighbor_{0};  // by group
  LargeVector<Neighbor> neighbors_;
};

}  // namespace factorloom
