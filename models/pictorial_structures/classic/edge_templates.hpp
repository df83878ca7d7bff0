#pragma once

#include "factorloom/models/parts/discovery.hpp"

namespace factorloom::parts {

/// An `EdgeTemplate` label for each pixel. An edge is a gradient above the image's root-mean-square gradient.
struct EdgeMap {
  explicit EdgeMap(const Image& image);

  Index height;
  Index width;
  std::vector<std::uint8_t> labels;
};

/// Returns the score of each template for each valid position of its top left corner, in C order over
/// (template, y, x). All templates have the same size, which must not exceed the map's.
std::vector<float> score_templates(const EdgeMap& edges, std::span<const EdgeTemplate> templates);

}  // namespace factorloom::parts
