#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "factorloom/array.hpp"

namespace factorloom {

class GaussianFilter;

/// How sums over all pairs are computed.
enum class Filtering : std::uint8_t {
  automatic,  ///< exact for few sites; otherwise separable without features, or else the lattice
  exact,      ///< sums over all pairs, in quadratic time
  separable,  ///< convolution along each axis, within 0.2% of the peak per axis; for positions alone
  lattice,    ///< the permutohedral lattice: any features in linear time, only approximately Gaussian
};

std::string_view to_string(Filtering filtering);

/// The coordinates of a kernel. Widths are standard deviations: one for all, or one per axis or channel. An
/// infinite width ignores that axis or channel.
struct KernelSettings {
  /// The widths along the axes of the block. Empty if the kernel ignores positions.
  std::vector<double> position_widths;
  /// Colors, depths or other features, with the block's axes (which may be flattened) followed by the
  /// channels. If borrowed values change, the next solve rebuilds the filter.
  Array features;
  std::vector<double> feature_widths;
  /// The features of the second block, if there is one and they differ from `features`.
  Array second_features;
  /// Between two blocks, the kernel peaks where the second site is the first plus this offset. It has one
  /// entry per axis if `position_widths` is set, then optionally one per channel. Empty for zero.
  std::vector<double> offset;
  /// Divides k(i, j) by the square roots of the sums of k over i and over j (symmetric normalization). Within
  /// a block those sums include i = j. A site whose sum is below 1e-6 has zero weights.
  bool normalise = true;
  Filtering filtering = Filtering::automatic;
};

/// The kernel k(i, j) = exp(-|f(i) + offset - f(j)|^2 / 2), with each coordinate of f in units of its width.
///
/// The filter is built on first use, and copies share it. Reuse a kernel across factors and models to change
/// unaries, weights or compatibilities without rebuilding its lattice.
class GaussianKernel {
 public:
  /// Creates a kernel within one block of shape `sites`.
  GaussianKernel(const Shape& sites, KernelSettings settings);
  /// Creates a kernel between two blocks of the shapes `first` and `second`.
  GaussianKernel(const Shape& first, const Shape& second, KernelSettings settings);

  bool joins_two_blocks() const;
  /// Returns the shape of the first block for side 0, and of the second for side 1. A single block is both.
  const Shape& shape(int side) const;
  /// Returns the settings that were passed to the constructor.
  const KernelSettings& settings() const;
  /// Returns the selected method, which is never `automatic`.
  Filtering filtering() const;

  /// Evaluates the formula of k(i, j). The normalization comes from the filter.
  double operator()(Index i, Index j) const;

  /// Estimates that do not build the filter. Until a lattice is built, its size is a typical value.
  struct Cost {
    double build_bytes = 0;  ///< zero once it is built
    double pass_values = 0;  ///< in the working memory of one pass
    double pass_work = 0;    ///< nanoseconds
  };
  Cost cost(Index channels) const;

  /// Discards the filter if mutable features have changed, and returns the number of such changes. Throws
  /// `Error` if the features are no longer finite.
  std::uint64_t refresh() const;
  /// Returns the filter, and builds it on first use. See `make_lattice_filter` for `progress_callback`.
  const GaussianFilter& filter(const std::function<void(Index)>& progress_callback = {}) const;
  /// Returns the cached result of `GaussianFilter::self_weights`.
  std::span<const float> self_weights() const;

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace factorloom
