#pragma once

#include <bit>
#include <span>

#include "factorloom/runtime/buffer.hpp"

namespace factorloom {

/// Colors sets one at a time, so that two sets with a common element get different colors. To color factors,
/// pass their scopes. To color the nodes of a graph, pass the indices of their incident edges.
class GreedyColoring {
 public:
  /// Elements are the integers below `element_count`.
  explicit GreedyColoring(Index element_count) : color_masks_(element_count) {}

  /// Returns the smallest color below 64 that no earlier set with one of these elements has. If there is
  /// none, it returns a color above the colors of all those sets.
  int assign_color(std::span<const std::int32_t> elements) {
    std::uint64_t used_colors = 0;
    for (const std::int32_t element : elements) used_colors |= color_masks_[element];
    const int color = std::countr_one(used_colors);
    if (color == mask_width) return assign_overflow_color(elements);
    for (const std::int32_t element : elements) color_masks_[element] |= std::uint64_t{1} << color;
    return color;
  }

 private:
  static constexpr int mask_width = 64;

  int assign_overflow_color(std::span<const std::int32_t> elements);

  LargeVector<std::uint64_t> color_masks_;  // by element
  LargeVector<int> max_colors_;             // by element; empty until a color overflows the masks
};

}  // namespace factorloom
