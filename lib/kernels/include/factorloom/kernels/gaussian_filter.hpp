// Gaussian filters: out[j] = sum_i n[i] n[j] exp(-|p[i] - p[j]|^2 / 2) in[i]. The points p are one set, or
// two sets ("sides") with i in one and j in the other. The scale n of a point is 1 or, with normalization,
// the inverse square root of its sum of Gaussians, including the i = j term.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "factorloom/kernels/tiling.hpp"

namespace factorloom {

/// Returns the scale n for a sum of Gaussians, or zero if `sum` is at most 1e-6.
template <class T>
T compute_normalization(T sum) {
  return sum > 1e-6 ? 1 / std::sqrt(sum) : 0;
}

/// The working memory of a filter for some number of channels. Splat every patch, blur, then slice. Within
/// one set, each patch may be splatted for the next blur as soon as it has been sliced, so that a mean-field
/// update reads its data once and need not store the marginals.
template <class T>
class FilterPass {
 public:
  virtual ~FilterPass() = default;

  /// Accumulates the values of a patch from `Tiling::for_each_patch`.
  virtual void splat(const Patch<T>& patch) = 0;
  /// Filters the splatted values, and applies the square `transform` to the channels unless it is null. With
  /// `compute_product` (one point set only), it returns the dot product of its input and its result.
  virtual double blur(const CompatibilityTransform<T>* transform, bool compute_product) = 0;
  /// Adds the result to the values of a patch.
  virtual void slice(Patch<T>& patch) const = 0;
};

/// Where vertices are missing, a lattice's blur depends on the order of its directions. The mean of both
/// orders is a symmetric matrix. Either one alone takes half the time, and is the transpose of the other.
enum class BlurOrder : std::uint8_t { both, forward, backward };

struct PassSettings {
  Index channels = 1;
  int from = 0;  ///< the side that is splatted
  /// If false, the result minus `self_weights` times the input excludes the i = j term.
  bool include_self = true;
  BlurOrder order = BlurOrder::both;
};

/// A constructed filter, which is thread-safe. Its matrix is exactly symmetric even where it is approximate:
/// the pass from side 1 is the transpose of the pass from side 0.
class GaussianFilter {
 public:
  virtual ~GaussianFilter() = default;

  bool has_two_sides() const { return tilings_.size() == 2; }
  /// Returns the tiling of `side`. A single point set is both side 0 and side 1.
  const Tiling& tiling(int side) const { return tilings_[stored(side)]; }
  /// Returns the scale n of a point.
  virtual double scale(int side, Index site) const = 0;
  /// Returns the diagonal of the matrix of one point set. It is empty if the passes exclude i = j themselves.
  virtual Buffer<float> self_weights() const = 0;
  /// Returns the number of values that a pass allocates.
  virtual double count_pass_values(Index channels) const = 0;

  /// Returns a new pass, which must not outlive the filter.
  template <class T>
  std::unique_ptr<FilterPass<T>> start(const PassSettings& settings) const {
    return start_pass(settings, T());
  }

 protected:
  explicit GaussianFilter(std::vector<Tiling> tilings) : tilings_(std::move(tilings)) {}
  int sides() const { return static_cast<int>(tilings_.size()); }
  int stored(int side) const { return has_two_sides() ? side : 0; }

 private:
  virtual std::unique_ptr<FilterPass<float>> start_pass(const PassSettings& settings, float) const = 0;
  virtual std::unique_ptr<FilterPass<double>> start_pass(const PassSettings& settings, double) const = 0;

  std::vector<Tiling> tilings_;
};

/// One or two sets of points, in units of the kernel's width.
struct PointSets {
  static constexpr Index batch = 64;
  static constexpr int max_dimensions = 32;

  std::vector<Tiling> tilings;
  int dimensions = 1;
  /// Writes coordinate k of point first + i at out[k * batch + i], for `count` <= `batch` points of one row.
  std::function<void(int side, Index first, Index count, double* out)> read;
};

/// Returns a filter that sums over all pairs, in quadratic time.
std::unique_ptr<GaussianFilter> make_exact_filter(const PointSets& points, bool normalize);

/// Returns a permutohedral lattice (Adams, Baek and Davis 2010), which takes linear time in any dimension,
/// with errors of tens of percent in single weights. `progress_callback` is called periodically from any
/// thread with the current vertex count, and may throw to abort. A lattice of up to `max_coupled_vertices`
/// vertices couples them pairwise, which is more accurate.
std::unique_ptr<GaussianFilter> make_lattice_filter(const PointSets& points, bool normalize,
                                                    const std::function<void(Index)>& progress_callback = {},
                                                    Index max_coupled_vertices = 0);

/// An axis of one or two grids. The kernel peaks between position i of side 0 and i + offset of side 1.
struct GridAxis {
  Index extents[2] = {1, 1};
  double width = 1;  ///< may be infinite
  double offset = 0;
};

/// Returns a filter that convolves along each axis. Weights are within 0.2% of the Gaussian's peak per axis.
std::unique_ptr<GaussianFilter> make_separable_filter(std::vector<GridAxis> axes, bool two_sides,
                                                      bool normalize);

struct SeparableCost {
  double steps = 0;  ///< multiplications per channel
  double bytes = 0;  ///< the size of the filter
  double size = 0;   ///< values per channel in a pass
};
SeparableCost estimate_separable_cost(std::vector<GridAxis> axes);

}  // namespace factorloom
