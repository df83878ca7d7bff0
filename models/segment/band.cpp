#include "band.hpp"

#include <algorithm>

#include "factorloom/factors/distance.hpp"
#include "factorloom/models/limits.hpp"
#include "features.hpp"

namespace factorloom::segmentation {
namespace {

// Calls `visit(site, cell)` for each pixel.
template <class Visit>
void for_each_pixel(const Image& full, const ReducedImage& reduced, const Visit& visit,
                    bool is_interruptible = true) {
  for (Index y = 0; y < full.height; ++y) {
    if (is_interruptible) check_planning_deadline();
    Index cell = y / reduced.side * reduced.image.width;
    for (Index first = 0; first < full.width; first += reduced.side, ++cell) {
      for (Index x = first; x < std::min(first + reduced.side, full.width); ++x)
        visit(y * full.width + x, cell);
    }
  }
}

// Returns 1 for each cell that is near the other label or contradicts one of its marks.
std::vector<std::uint8_t> find_uncertain_cells(const Image& image, Labels marks, const ReducedImage& reduced,
                                               Labels labels) {
  constexpr Index radius = 2;
  const Index height = reduced.image.height;
  const Index width = reduced.image.width;
  std::vector<std::uint8_t> uncertain(labels.size());
  for (Index cell = 0; cell < height * width; ++cell) {
    const Index y = cell / width;
    const Index x = cell % width;
    for (Index row = std::max<Index>(y - radius, 0); row < std::min(y + radius + 1, height); ++row) {
      for (Index column = std::max<Index>(x - radius, 0); column < std::min(x + radius + 1, width); ++column)
        uncertain[cell] |= labels[row * width + column] ^ labels[cell];
    }
  }
  for_each_pixel(image, reduced, [&](Index site, Index cell) {
    if (marks[site] == 1 - labels[cell]) uncertain[cell] = 1;
  });
  return uncertain;
}

// Builds a model with a variable for each of `sites`, which ascend. The other pixels keep their labels.
Model build_band_model(const Image& image, std::span<const Index> sites, Labels labels,
                       std::vector<float> energies, double smoothness) {
  const Scopes edges = neighbours_and_diagonals(Block{.shape = image.shape()});
  const BoundaryTerm boundary(image, *edges.stencil());
  std::vector<Variable> variables(image.pixel_count(), -1);
  for (Variable v = 0; v < std::ssize(sites); ++v) variables[sites[v]] = v;
  std::vector<Variable> endpoints;
  std::vector<float> weights;
  for (Variable v = 0; v < std::ssize(sites); ++v) {
    if (v % 4096 == 0) check_planning_deadline();
    for (Index arc = 0; arc < 2 * std::ssize(edges.stencil()->steps); ++arc) {
      const Shape::Point& step = edges.stencil()->steps[arc / 2];
      const Index y = sites[v] / image.width + (arc % 2 == 0 ? step[0] : -step[0]);
      const Index x = sites[v] % image.width + (arc % 2 == 0 ? step[1] : -step[1]);
      const Index neighbor = y * image.width + x;
      if (y < 0 || y >= image.height || x < 0 || x >= image.width || variables[neighbor] > v) continue;
      const float weight = boundary(arc / 2, image.pixel(sites[v]), image.pixel(neighbor));
      if (variables[neighbor] < 0) {
        energies[2 * Index{v} + 1 - labels[neighbor]] += static_cast<float>(smoothness * weight);
      } else {
        endpoints.insert(endpoints.end(), {variables[neighbor], v});
        weights.push_back(weight);
      }
    }
  }
  Model model;
  model.set_unaries(model.add_block(std::ssize(sites), 2), std::move(energies));
  model.add(listed(2, std::move(endpoints)), potts(smoothness), std::move(weights));
  return model;
}

}  // namespace

ReducedImage::ReducedImage(const Image& full, Labels full_marks, Index cell_side)
    : side(cell_side),
      image(Image::black((full.height + side - 1) / side, (full.width + side - 1) / side, full.channels)) {
  std::vector<float> counts(image.pixel_count());
  std::vector<int> mark_bits(image.pixel_count());  // bit l is set if the cell has a mark of label l
  for_each_pixel(full, *this, [&](Index site, Index cell) {
    for (int c = 0; c < full.channels; ++c) image.pixel(cell)[c] += full.pixel(site)[c];
    ++counts[cell];
    if (full_marks[site] != unmarked) mark_bits[cell] |= 1 << full_marks[site];
  });
  for (Index cell = 0; cell < image.pixel_count(); ++cell) {
    for (int c = 0; c < full.channels; ++c) image.pixel(cell)[c] /= counts[cell];
    marks.push_back(mark_bits[cell] == 1 << foreground   ? foreground
                    : mark_bits[cell] == 1 << background ? background
                                                         : unmarked);
  }
}

Result refine_boundary(const Image& image, Labels marks, const ReducedImage& reduced, const Result& coarse,
                       double smoothness, const SolveFunction& solve) {
  std::vector<Label> labels(image.pixel_count());
  const auto upsample = [&](Index site, Index cell) {
    labels[site] = marks[site] != unmarked ? marks[site] : coarse.labels[cell];
  };
  for_each_pixel(image, reduced, upsample, false);
  Result result = coarse;
  try {
    if (was_interrupted(coarse)) throw Interrupted{coarse.stopped_by};
    const std::vector<std::uint8_t> uncertain = find_uncertain_cells(image, marks, reduced, coarse.labels);
    const std::vector<float> cell_prior = compute_spatial_prior(reduced.marks, reduced.image.shape());
    const Features features(image);
    LargeVector<Index> sites;
    LargeVector<Label> band_marks;
    LargeVector<float> band_features;
    LargeVector<float> spatial_prior;
    for_each_pixel(image, reduced, [&](Index site, Index cell) {
      if (uncertain[cell] == 0) return;
      sites.push_back(site);
      band_marks.push_back(marks[site]);
      band_features.append_range(std::span(features.image().pixel(site), 3));
      spatial_prior.push_back(cell_prior[cell]);
    });
    require_memory(28 * image.pixel_count() / image.channels + 80 * std::ssize(sites));
    // Area grows quadratically with resolution and length linearly, so the smoothness is scaled by the cell
    // side.
    const Result fine =
        solve(build_band_model(image, sites, labels,
                               compute_unaries(fit_color_models(features.image(), labels),
                                               band_features.data(), band_marks, spatial_prior),
                               smoothness * static_cast<double>(reduced.side)),
              {});
    result.stopped_by = fine.stopped_by;
    if (fine.has_answer() && !was_interrupted(fine)) {
      result = fine;
      for (Index v = 0; v < std::ssize(sites); ++v) labels[sites[v]] = fine.labels[v];
    }
  } catch (const Interrupted& interrupted) {
    result.stopped_by = interrupted.cause;
  }
  result.labels = std::move(labels);
  return result;
}

}  // namespace factorloom::segmentation
