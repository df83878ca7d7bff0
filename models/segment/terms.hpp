// The terms of the energy of a segmentation.
#pragma once

#include "color_model.hpp"
#include "factorloom/model.hpp"

namespace factorloom::segmentation {

inline constexpr Label background = 0;
inline constexpr Label foreground = 1;
inline constexpr Label unmarked = -1;

/// Returns for each pixel the cost of foreground minus that of background, from its distances to the marks.
std::vector<float> compute_spatial_prior(Labels marks, const Shape& shape);

/// The color models of the background and the foreground.
using ColorModels = std::array<ColorModel, 2>;
inline ColorModels fit_color_models(const Image& features, Labels training_labels) {
  return {fit_color_model(features, training_labels, background),
          fit_color_model(features, training_labels, foreground)};
}

/// Returns two energies for each pixel, given its three features, its mark and its spatial prior.
std::vector<float> compute_unaries(const ColorModels& color_models, const float* features, Labels marks,
                                   std::span<const float> spatial_prior);

/// The boundary term of GrabCut (Rother, Kolmogorov and Blake, 2004), with contrast relative to its mean.
class BoundaryTerm {
 public:
  /// The stencil is that of `neighbours_and_diagonals`.
  BoundaryTerm(const Image& image, const Stencil& stencil);

  /// Returns the weight of an edge along a step of the stencil, between pixels with these samples.
  float operator()(Index step, const float* a, const float* b) const {
    // Weights below exp(-20) would only widen the dynamic range of the costs.
    return std::exp(-std::min(rate_ * compute_contrast(a, b), 20.F)) * (step < 2 ? 1 : std::sqrt(0.5F));
  }

 private:
  float compute_contrast(const float* a, const float* b) const {
    const auto squared = [&](int c) { return (a[c] - b[c]) * (a[c] - b[c]); };
    return is_gray_ ? squared(0) : squared(0) + squared(1) + squared(2);
  }

  bool is_gray_;
  float rate_ = 0;
};

}  // namespace factorloom::segmentation
