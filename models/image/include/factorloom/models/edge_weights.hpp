#pragma once

#include <memory>

#include "factorloom/array.hpp"
#include "factorloom/models/image.hpp"
#include "factorloom/runtime/buffer.hpp"
#include "factorloom/runtime/deadline.hpp"
#include "factorloom/scopes.hpp"

namespace factorloom {

/// Returns the weights of a stencil on the pixels of an image, in the layout of `Model::add`. The edge
/// between the pixels whose samples are at `a` and `b` has the weight `weight(step, a, b)`.
template <class Weight>
Array compute_edge_weights(const Image& image, const Stencil& stencil, const Weight& weight) {
  const Shape shape = Shape(std::ssize(stencil.steps)) * image.shape();
  const auto weights = std::make_shared<Buffer<float>>(shape.size(), 0.F);
  stencil.for_each_row([&](Index step, Index first, Index length, Index distance) {
    check_planning_deadline();
    float* row = weights->data() + step * image.pixel_count();
    for (Index site = first; site < first + length; ++site) {
      row[site] = weight(step, image.pixel(site), image.pixel(site + distance));
    }
  });
  return Array::adopt(weights, shape);
}

}  // namespace factorloom
