#include "factorloom/models/grid.hpp"

#include <fmt/format.h>

#include "factorloom/error.hpp"
#include "factorloom/runtime/buffer.hpp"
#include "factorloom/runtime/deadline.hpp"
#include "factorloom/text.hpp"

namespace factorloom {
namespace {

// Validates the weights of the existing edges. If an unused entry is invalid, returns a copy with zero there.
Array validate_edge_weights(const Array& weights, const Stencil& stencil) {
  const Shape& grid = stencil.block.shape;
  const Shape expected = Shape(grid.rank()) * grid;
  require(weights.shape() == expected, "the edge weights have shape {}, but a grid of {} needs {}",
          weights.shape().text(), grid.text(), expected.text());
  const ValueSummary range = weights.range();
  if (!range.has_nan && range.lowest >= 0 && range.highest < infinity) return weights;

  const auto valid = std::make_shared<Buffer<double>>(weights.size(), 0.0);
  stencil.for_each_row([&](Index axis, Index first, Index length, Index) {
    check_planning_deadline();
    for (Index i = axis * grid.size() + first, end = i + length; i < end; ++i) {
      const double weight = (*valid)[i] = weights[i];
      if (weight >= 0 && weight < infinity) continue;
      const Shape::Point position = expected.point(i);
      fail("the edge weight at [{}] is {}",
           fmt::join(position.begin(), position.begin() + expected.rank(), ", "),
           std::isnan(weight) ? "NaN"
           : weight < 0       ? fmt::format("negative ({})", weight)
                              : "infinite");
    }
  });
  return Array::adopt(valid, expected);
}

}  // namespace

DistanceCost make_named_distance(std::string_view name, double weight, double truncation) {
  require(std::isfinite(weight) && weight >= 0, "weight = {}; expected a finite number that is not negative",
          weight);
  require(truncation >= 0, "truncation = {}; expected a number that is not negative", truncation);
  if (equal_ignoring_case(name, "potts")) return {Norm::linear, weight, std::min(truncation, 1.0)};
  if (equal_ignoring_case(name, "linear")) return {Norm::linear, weight, truncation};
  require(equal_ignoring_case(name, "quadratic"),
          "the pairwise cost must be potts, linear or quadratic, not '{}'", name);
  return {Norm::quadratic, weight, truncation};
}

Model grid_model(Array unaries, const DistanceCost& cost, const std::optional<Array>& edge_weights) {
  const Shape shape = unaries.shape();
  require((shape.rank() == 3 || shape.rank() == 4) && shape.size() > 0,
          "the unaries have shape {}, but a grid needs (H, W, K) or (D, H, W, K), with no empty axis",
          shape.text());
  const int axes = shape.rank() - 1;
  Model model;
  const Block sites = model.add_block(Shape(shape.extents().first(axes)), shape[axes]);
  model.set_unaries(sites, std::move(unaries));
  const Scopes edges = neighbours(sites);
  model.add(edges, Distance(cost),
            edge_weights ? validate_edge_weights(*edge_weights, *edges.stencil()) : Array());
  return model;
}

}  // namespace factorloom
