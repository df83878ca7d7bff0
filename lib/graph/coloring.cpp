#include "factorloom/graph/coloring.hpp"

#include <algorithm>

namespace factorloom {

int GreedyColoring::assign_overflow_color(std::span<const std::int32_t> elements) {
  max_colors_.resize(color_masks_.size());
  int color = mask_width;
  for (const std::int32_t element : elements) color = std::max(color, max_colors_[element] + 1);
  for (const std::int32_t element : elements) max_colors_[element] = color;
  return color;
}

}  // namespace factorloom
