#include "terms.hpp"

#include <algorithm>

#include "factorloom/kernels/distance_transform.hpp"
#include "factorloom/kernels/parallel.hpp"
#include "factorloom/runtime/deadline.hpp"

namespace factorloom::segmentation {
namespace {

// In nats. It limits the effect of a color that is an outlier under both color models.
constexpr float max_color_log_odds = 8;
// In nats, next to a scribble. The prior falls to zero halfway to a scribble of the other label.
constexpr float max_spatial_log_odds = 3;

std::vector<float> compute_squared_distances(Labels marks, Label label, const Shape& shape) {
  check_planning_deadline();
  std::vector<float> squared(marks.size());
  std::ranges::transform(marks, squared.begin(), [&](Label mark) { return mark == label ? 0 : infinity; });
  transform_axis({}, {.inputs = shape[0], .outputs = shape[0], .inner = shape[1]}, squared.data(),
                 squared.data());
  transform_axis({}, {.outer = shape[0], .inputs = shape[1], .outputs = shape[1]}, squared.data(),
                 squared.data());
  return squared;
}

}  // namespace

std::vector<float> compute_spatial_prior(Labels marks, const Shape& shape) {
  std::vector<float> prior = compute_squared_distances(marks, foreground, shape);
  const std::vector<float> background_distances = compute_squared_distances(marks, background, shape);
  for (Index site = 0; site < shape.size(); ++site) {
    const float to_foreground = std::sqrt(prior[site]);
    const float to_background = std::sqrt(background_distances[site]);
    prior[site] = max_spatial_log_odds * (to_foreground - to_background) / (to_foreground + to_background);
  }
  return prior;
}

std::vector<float> compute_unaries(const ColorModels& color_models, const float* features, Labels marks,
                                   std::span<const float> spatial_prior) {
  std::vector<float> energies(2 * marks.size());
  constexpr Index chunk = 4096;
  parallel_for(std::ssize(marks), chunk, [&](Index begin, Index end) {
    check_planning_deadline();
    float label_energies[2][chunk];
    for (const Label label : {background, foreground}) {
      compute_color_energies(color_models[label], features + 3 * begin,
                             std::span(label_energies[label], end - begin));
    }
    for (Index site = begin; site < end; ++site) {
      const float color = label_energies[foreground][site - begin] - label_energies[background][site - begin];
      const float difference =
          std::clamp(color, -max_color_log_odds, max_color_log_odds) + spatial_prior[site];
      energies[2 * site + foreground] = std::max(difference, 0.F);
      energies[2 * site + background] = std::max(-difference, 0.F);
      if (marks[site] != unmarked) energies[2 * site + 1 - marks[site]] = static_cast<float>(infinity);
    }
  });
  return energies;
}

BoundaryTerm::BoundaryTerm(const Image& image, const Stencil& stencil) : is_gray_(image.channels == 1) {
  double total = 0;
  Index edge_count = 0;
  stencil.for_each_row([&](Index, Index first, Index length, Index distance) {
    check_planning_deadline();
    for (Index site = first; site < first + length; ++site)
      total += compute_contrast(image.pixel(site), image.pixel(site + distance));
    edge_count += length;
  });
  rate_ = static_cast<float>(total > 0 ? static_cast<double>(edge_count) / (2 * total) : 0);
}

}  // namespace factorloom::segmentation
