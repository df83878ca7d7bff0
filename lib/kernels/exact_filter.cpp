#include <algorithm>

#include "factorloom/runtime/deadline.hpp"
#include "filter_kernels.hpp"

namespace factorloom {
namespace {

class ExactFilter final : public FilterBase<ExactFilter> {
 public:
  template <class T>
  class Pass;

  ExactFilter(const PointSets& points, bool normalize);

  double scale(int side, Index site) const override { return scales_[stored(side)][site]; }
  Buffer<float> self_weights() const override { return {}; }
  double count_pass_values(Index channels) const override {
    return 2.0 * padded_stride<float>(channels) * (tiling(0).sites() + tiling(1).sites()) +
           count_cached_weights();
  }
  // A pass within one point set is reused, so it caches its weights for up to 1024 sites.
  Index count_cached_weights() const {
    const Index sites = tiling(0).sites();
    return !has_two_sides() && sites <= 1024 ? sites * round_up(sites, row_padding) : 0;
  }

  // Writes the Gaussians between one point of `side` and `count` points of the other side.
  template <class T>
  void compute_gaussians(int side, Index site, Index first, Index count, T* out) const {
    double point[PointSets::max_dimensions];
    for (Index k = 0; k < dimensions_; ++k) point[k] = coordinates_[stored(side)][k * pitch(side) + site];
    get_filter_kernels<T>().gaussians(std::span(point, dimensions_), &coordinates_[stored(1 - side)][first],
                                      pitch(1 - side), out, count);
  }

 private:
  Index pitch(int side) const { return tiling(side).sites() + row_padding; }

  Index dimensions_;
  LargeVector<double> coordinates_[2];
  LargeVector<double> scales_[2];
};

template <class T>
class ExactFilter::Pass final : public FilterPass<T> {
 public:
  Pass(const ExactFilter& filter, const PassSettings& settings)
      : filter_(filter),
        settings_(settings),
        stride_(round_up(settings.channels, row_padding)),
        sources_(filter.tiling(settings.from).sites()),
        targets_(filter.tiling(1 - settings.from).sites()),
        in_(sources_ * stride_, 0),
        transformed_(sources_ * stride_, 0),
        out_(targets_ * stride_),
        cached_weights_(filter.count_cached_weights()) {}

  void splat(const Patch<T>& patch) override {
    for_each_site(patch, settings_.from, [&](T* values, Index site, T scale) {
      for (Index c = 0; c < settings_.channels; ++c) in_[site * stride_ + c] = scale * values[c];
    });
  }

  double blur(const CompatibilityTransform<T>* transform, bool compute_product) override {
    if (transform != nullptr)
      transform->apply({in_.data(), stride_}, {transformed_.data(), stride_}, sources_);
    const T* values = transform != nullptr ? transformed_.data() : in_.data();
    parallel_for(targets_, 128, [&](Index begin, Index end) {
      for (Index row = begin; row < end; row += block_rows)
        sum_rows(values, row, std::min(block_rows, end - row));
    });
    has_cached_weights_ = cached_weights_.size() > 0;
    double product = 0;
    for (Index site = 0; compute_product && site < targets_; ++site) {
      product +=
          get_label_row_kernels<T>().dot(&in_[site * stride_], &out_[site * stride_], settings_.channels);
    }
    return product;
  }

  void slice(Patch<T>& patch) const override {
    for_each_site(patch, 1 - settings_.from, [&](T* values, Index site, T scale) {
      for (Index c = 0; c < settings_.channels; ++c) values[c] += scale * out_[site * stride_ + c];
    });
  }

 private:
  static constexpr Index block_rows = 8;
  static constexpr Index block_depth = 256;

  template <class Visit>
  void for_each_site(const Patch<T>& patch, int side, const Visit& visit) const {
    for (Index r = 0; r < patch.rows; ++r) {
      for (Index i = 0; i < patch.columns; ++i) {
        visit(patch[r] + i * settings_.channels, patch.site(r) + i, filter_.scale(side, patch.site(r) + i));
      }
    }
  }

  void sum_rows(const T* values, Index row, Index rows) {
    const bool skip_self = !settings_.include_self && !filter_.has_two_sides();
    T block_weights[block_rows * block_depth];
    const Index pitch = cached_weights_.size() > 0 ? round_up(sources_, row_padding) : block_depth;
    T* const weights = cached_weights_.size() > 0 ? &cached_weights_[row * pitch] : block_weights;
    for (Index first = 0; first < sources_; first += pitch) {
      const Index depth = std::min(pitch, sources_ - first);
      for (Index r = 0; r < rows && !has_cached_weights_; ++r) {
        filter_.compute_gaussians(1 - settings_.from, row + r, first, depth, weights + r * pitch);
        const Index diagonal = row + r - first;
        if (skip_self && diagonal >= 0 && diagonal < depth) weights[r * pitch + diagonal] = 0;
      }
      get_label_row_kernels<T>().multiply({.rows = rows,
                                           .depth = depth,
                                           .width = settings_.channels,
                                           .left = weights,
                                           .left_pitch = pitch,
                                           .right = values + first * stride_,
                                           .right_pitch = stride_,
                                           .out = &out_[row * stride_],
                                           .out_pitch = stride_,
                                           .add = first > 0});
    }
  }

  const ExactFilter& filter_;
  PassSettings settings_;
  Index stride_;
  Index sources_;
  Index targets_;
  Buffer<T> in_;
  Buffer<T> transformed_;
  Buffer<T> out_;
  Buffer<T> cached_weights_;
  bool has_cached_weights_ = false;
};

ExactFilter::ExactFilter(const PointSets& points, bool normalize)
    : FilterBase(points.tilings), dimensions_(points.dimensions) {
  std::vector<double> batch(dimensions_ * PointSets::batch);
  for (int side = 0; side < sides(); ++side) {
    coordinates_[side].resize(dimensions_ * pitch(side));
    scales_[side].assign(tiling(side).sites(), 1);
    for (Index site = 0; site < tiling(side).sites(); ++site) {
      if (site % 4096 == 0) check_planning_deadline();
      points.read(side, site, 1, batch.data());
      for (Index k = 0; k < dimensions_; ++k) {
        coordinates_[side][k * pitch(side) + site] = batch[k * PointSets::batch];
      }
    }
  }
  for (int side = 0; normalize && side < sides(); ++side) {
    const Index other_count = tiling(1 - side).sites();
    parallel_for(tiling(side).sites(), 128, [&](Index begin, Index end) {
      Buffer<double> weights(other_count + row_padding);
      const Buffer<double> ones(other_count, 1);
      for (Index site = begin; site < end; ++site) {
        check_planning_deadline();
        compute_gaussians(side, site, 0, other_count, weights.data());
        scales_[side][site] = compute_normalization(
            get_label_row_kernels<double>().dot(weights.data(), ones.data(), other_count));
      }
    });
  }
}

}  // namespace

std::unique_ptr<GaussianFilter> make_exact_filter(const PointSets& points, bool normalize) {
  return std::make_unique<ExactFilter>(points, normalize);
}

}  // namespace factorloom
