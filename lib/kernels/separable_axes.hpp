// The weights of the separable filter along one axis.
#pragma once

#include <functional>
#include <tuple>
#include <vector>

#include "factorloom/kernels/gaussian_filter.hpp"

namespace factorloom {

/// Factors the kernel along an axis into two banded matrices: from the positions of side 0 to a set of nodes,
/// and from the nodes to the positions of side 1. A Gaussian is the convolution of two Gaussians that are
/// narrower by sqrt(2), and sampling that integral every 0.8 widths has an error of 0.1%. A wide kernel
/// therefore takes about seven multiplications per matrix row at any width. For a narrow kernel the nodes are
/// the positions of side 0.
class AxisNodes {
 public:
  struct Range {
    Index begin = 0;
    Index end = 0;
  };

  explicit AxisNodes(const GridAxis& axis);

  Index count() const { return count_; }
  bool is_sampled() const { return sampled_; }
  /// Returns the nodes with a nonzero weight for `position`. Both ends are monotone in `position`.
  Range support(int side, Index position) const;
  /// Returns an upper bound on the size of a support.
  double max_support_size() const { return std::min<double>(2 * radius_ + 1, count_); }
  double weight(int side, Index position, Index node) const;

 private:
  double to_node_coordinate(int side, Index position) const;

  double offset_;
  double origin_ = 0;
  double spacing_ = 1;
  double width_;  // of the weights, in nodes
  double radius_;
  double peak_ = 1;
  bool sampled_ = false;
  Index count_;
};

/// A banded matrix in both precisions.
class BandedMatrix {
 public:
  BandedMatrix() = default;
  /// Both ends of `support(row)` must be monotone in the row.
  BandedMatrix(Index rows, const std::function<AxisNodes::Range(Index)>& support,
               const std::function<double(Index, Index)>& entry);

  template <class T>
  Banded<T> as() const {
    return {rows_, bands_, std::get<LargeVector<T>>(weights_).data()};
  }
  const std::vector<Band>& bands() const { return bands_; }

 private:
  Index rows_ = 0;
  std::vector<Band> bands_;
  std::tuple<LargeVector<float>, LargeVector<double>> weights_;
};

/// The nodes of an axis, and the factor of the normalization that belongs to each position.
class AxisWeights {
 public:
  AxisWeights(const GridAxis& axis, bool normalize);

  const AxisNodes& nodes() const { return nodes_; }
  Index extent(int side) const { return std::ssize(scales_[side]); }
  double scale(int side, Index position) const { return scales_[side][position]; }
  /// Returns the self weight of each position of a single grid.
  std::vector<double> diagonal() const;

  /// Returns the matrix with a row for each position of `side` and a column for each node.
  BandedMatrix make_interpolation(int side) const;
  /// Returns the matrices that, applied in order, map the values of side `from` to the other side.
  std::vector<BandedMatrix> make_steps(int from) const;

 private:
  double weight(int side, Index position, Index node) const {
    return scale(side, position) * nodes_.weight(side, position, node);
  }
  AxisNodes::Range find_positions(int side, Index node) const;

  AxisNodes nodes_;
  LargeVector<double> scales_[2];
};

}  // namespace factorloom
