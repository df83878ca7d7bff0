#include "factorloom/models/segment.hpp"

#include <algorithm>

#include "band.hpp"
#include "factorloom/error.hpp"
#include "factorloom/factors/distance.hpp"
#include "factorloom/models/edge_weights.hpp"
#include "factorloom/models/limits.hpp"
#include "features.hpp"

namespace factorloom {
namespace segmentation {
namespace {

// The pixel count for which the smoothness and the priors are calibrated. Larger images are reduced to it.
constexpr double reference_pixel_count = 4e5;

std::vector<Label> read_marks(const Image& scribbles) {
  std::vector<Label> marks(scribbles.pixel_count(), unmarked);
  for (Index site = 0; site < scribbles.pixel_count(); ++site) {
    if (site % 65536 == 0) check_planning_deadline();
    if (!scribbles.alpha.empty() && scribbles.alpha[site] < 128) continue;
    const float* color = scribbles.pixel(site);
    if (scribbles.channels == 3 && (color[0] != color[1] || color[1] != color[2])) {
      fail(
          "the scribbles have a color at x = {}, y = {}; draw foreground in white and background in black, "
          "on gray or on a transparent layer",
          site % scribbles.width, site / scribbles.width);
    }
    marks[site] = color[0] == 255 ? foreground : color[0] == 0 ? background : unmarked;
  }
  require(std::ranges::contains(marks, foreground),
          "the scribbles mark no foreground: no pixel has the value 255");
  require(std::ranges::contains(marks, background),
          "the scribbles mark no background: no pixel has the value 0");
  return marks;
}

// Returns evidence of background for the foreground pixels that are not connected to a foreground mark.
Evidence find_disconnected_pixels(std::vector<Label> labels, const std::vector<Label>& marks,
                                  const Shape& shape) {
  std::vector<Index> frontier;
  const auto visit = [&](Index site) {
    if (std::exchange(labels[site], background) == foreground) frontier.push_back(site);
  };
  for (Index site = 0; site < shape.size(); ++site) {
    if (marks[site] == foreground) visit(site);
  }
  while (!frontier.empty()) {
    const Index y = frontier.back() / shape[1];
    const Index x = frontier.back() % shape[1];
    frontier.pop_back();
    for (Index row = std::max<Index>(y - 1, 0); row < std::min(y + 2, shape[0]); ++row) {
      for (Index column = std::max<Index>(x - 1, 0); column < std::min(x + 2, shape[1]); ++column) {
        visit(row * shape[1] + column);
      }
    }
  }
  Evidence disconnected;
  for (Variable site = 0; site < shape.size(); ++site) {
    if (labels[site] == foreground) disconnected.push_back({site, background});
  }
  return disconnected;
}

Result segment_single_scale(const Image& image, const std::vector<Label>& marks, const SolveFunction& solve,
                            const SegmentOptions& options) {
  require_memory(68 * image.pixel_count());
  const std::vector<float> spatial_prior = compute_spatial_prior(marks, image.shape());
  const Features features(image);
  Model model;
  const Block pixels = model.add_block(image.shape(), 2);
  const Scopes edges = neighbours_and_diagonals(pixels);
  model.add(edges, potts(options.smoothness),
            compute_edge_weights(image, *edges.stencil(), BoundaryTerm(image, *edges.stencil())));

  Result result;
  // An interrupted solve does not replace a finished one.
  const auto update_result = [&](Evidence evidence) {
    Result next = solve(model, {.evidence = std::move(evidence)});
    const bool interrupted = was_interrupted(next);
    if (interrupted && result.has_answer()) {
      result.stopped_by = next.stopped_by;
    } else {
      result = std::move(next);
    }
    return !interrupted && result.has_answer();
  };
  std::vector<Label> training_labels = marks;
  try {
    for (Index round = 1;; ++round) {
      model.set_unaries(pixels, compute_unaries(fit_color_models(features.image(), training_labels),
                                                features.image().samples.data(), marks, spatial_prior));
      if (!update_result({})) break;
      Evidence disconnected = find_disconnected_pixels(result.labels, marks, image.shape());
      if (round == options.rounds) {
        if (!disconnected.empty()) update_result(std::move(disconnected));
        break;
      }
      training_labels = result.labels;
      for (const Observation& pixel : disconnected) training_labels[pixel.variable] = background;
    }
  } catch (const Interrupted& interrupted) {
    if (!result.has_answer()) throw;
    result.stopped_by = interrupted.cause;
  }
  return result;
}

Result segment_multiscale(const Image& image, const std::vector<Label>& marks, const SolveFunction& solve,
                          const SegmentOptions& options) {
  const Index side = std::lround(std::sqrt(static_cast<double>(image.pixel_count()) / reference_pixel_count));
  if (side <= 1) return segment_single_scale(image, marks, solve, options);
  const ReducedImage reduced(image, marks, side);
  if (!std::ranges::contains(reduced.marks, foreground) || !std::ranges::contains(reduced.marks, background))
    return segment_single_scale(image, marks, solve, options);
  Result coarse = segment_single_scale(reduced.image, reduced.marks, solve, options);
  if (!coarse.has_answer()) return coarse;
  return refine_boundary(image, marks, reduced, coarse, options.smoothness, solve);
}

}  // namespace
}  // namespace segmentation

Result segment(const Image& image, const Image& scribbles, const SolveFunction& solve,
               const SegmentOptions& options) {
  require_same_size(image, "the image", scribbles, "the scribble image");
  require(options.smoothness >= 0 && options.smoothness < infinity,
          "smoothness = {}; expected a finite number >= 0", options.smoothness);
  require(options.rounds >= 1, "rounds = {}; expected a positive integer", options.rounds);
  require_memory((image.channels == 1 ? 28 : 12) * image.pixel_count());
  return segmentation::segment_multiscale(image, segmentation::read_marks(scribbles), solve, options);
}

}  // namespace factorloom
