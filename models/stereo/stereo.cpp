#include "factorloom/models/stereo.hpp"

#include "cost_volume.hpp"
#include "factorloom/error.hpp"
#include "factorloom/models/edge_weights.hpp"
#include "factorloom/models/grid.hpp"

namespace factorloom {
namespace {

// The decay lengths of cost aggregation, in pixels and in accumulated gray levels of contrast.
constexpr float support_pixels = 10;
constexpr float support_contrast = 30;
// Depth edges tend to lie on color edges, so the edge weight decays with contrast, down to a minimum.
constexpr float edge_contrast = 15;
constexpr float min_edge_weight = 0.15F;
// The truncation of the pairwise cost, in disparity steps.
constexpr double disparity_truncation = 3;

}  // namespace

Model stereo_model(const Image& left, const Image& right, const StereoOptions& options) {
  require_same_size(left, "the left image", right, "the right image");
  require(options.disparities >= 1 && options.disparities <= left.width,
          "disparities = {}; expected an integer from 1 to the image's width, {}", options.disparities,
          left.width);
  const DistanceCost pairwise_cost = make_named_distance("linear", options.smoothness, disparity_truncation);
  if (left.channels != right.channels) return stereo_model(to_grey(left), to_grey(right), options);

  const Scopes edges = neighbours(Block{.shape = left.shape()});
  const auto compute_weights = [&](const auto& weight) {
    return compute_edge_weights(left, *edges.stencil(), [&](Index, const float* a, const float* b) {
      float contrast = 0;
      for (int c = 0; c < left.channels; ++c) contrast = std::max(contrast, std::abs(a[c] - b[c]));
      return weight(contrast);
    });
  };
  const Array decays = compute_weights(
      [](float contrast) { return std::exp(-1 / support_pixels - contrast / support_contrast); });
  const Array weights = compute_weights([](float contrast) {
    return min_edge_weight + (1 - min_edge_weight) * std::exp(-contrast / edge_contrast);
  });
  return grid_model(compute_cost_volume(left, right, options.disparities, decays.contiguous<float>()),
                    pairwise_cost, weights);
}

}  // namespace factorloom
