#pragma once

#include "factorloom/models/image.hpp"
#include "factorloom/pose/people.hpp"

namespace factorloom::pose {

/// Non-negative values, such as probabilities, on a grid of cells over an image.
struct HeatMap {
  std::string name;  ///< used in the output file name
  Index height = 0;
  Index width = 0;
  double cell = 1;  ///< a cell's side, in pixels of the image
  std::vector<float> values;
  Point corner;  ///< the pixel at which the grid starts
};

/// Returns the image with each person's sticks drawn on it, in one color per stick.
Image draw_people(const Image& image, std::span<const Person> people, const Skeleton& skeleton);

/// Returns a darkened gray image, overlaid with the square root of the map relative to its maximum.
Image draw_heat_map(const Image& image, const HeatMap& map);

}  // namespace factorloom::pose
