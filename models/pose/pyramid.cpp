// The geometry of feature maps.
#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/pose/features.hpp"
#include "factorloom/pose/resample.hpp"

namespace factorloom::pose {

constexpr int levels_per_octave = 5;

Point FeatureMap::to_pixels(Point cells) const { return scaled(cells, cell_size / scale); }

Point FeatureMap::to_cells(Point pixels) const { return scaled(pixels, scale / cell_size); }

Cell FeatureMap::nearest(Point cells) const {
  return {std::clamp<Index>(std::llround(cells.y), 0, height - 1),
          std::clamp<Index>(std::llround(cells.x), 0, width - 1)};
}

void mirror_channels(std::span<float> channels) {
  for (auto octave = channels.begin(); octave < channels.end(); octave += channel::per_octave) {
    // An angle a becomes 180 - a: orientation 0 changes its polarity, and the others are reversed.
    for (const int first : {channel::edges, channel::polarities})
      std::reverse(octave + first + 1, octave + first + channel::orientations);
    octave[channel::polarities] = -octave[channel::polarities];
  }
}

std::vector<double> get_pyramid_scales(const Image& image, double model_height, double person_height,
                                       double max_pixel_count) {
  constexpr Index min_side = 16;
  require(std::min(image.height, image.width) >= min_side,
          "an image of {} x {} pixels is too small: each side needs at least {}", image.width, image.height,
          min_side);
  require(person_height >= 0 && person_height < infinity, "person_height = {}; expected a finite number >= 0",
          person_height);
  const auto side = static_cast<double>(std::max(image.height, image.width));
  const double step = std::exp2(1.0 / levels_per_octave);
  const double min_height =
      person_height > 0 ? person_height / step : std::min(0.65 * side, std::max(110.0, side / 8));
  const double max_height = person_height > 0 ? person_height * step : 1.15 * side;
  std::vector<double> scales;
  for (double height = min_height; height < 1.001 * max_height; height *= step)
    scales.push_back(model_height / height);
  require(scales[0] * scales[0] * static_cast<double>(image.pixel_count()) <= max_pixel_count,
          "people {} pixels tall are too small for an image of {} x {}; crop it", person_height, image.width,
          image.height);
  return scales;
}

double get_size_prior(const Image& image, double person_height) {
  const auto side = static_cast<double>(std::max(image.width, image.height));
  return std::max(0.0, std::log(person_height / (0.47 * side)));
}

std::vector<double> get_finer_scales(const Image& image, double model_height) {
  std::vector<double> scales;
  if (static_cast<double>(std::max(image.height, image.width)) < 1.5 * model_height) return scales;
  const double finest = get_pyramid_scales(image, model_height, 0, max_tiled_pixel_count)[0];
  for (int level = levels_per_octave; level > 0; --level)
    scales.push_back(finest * std::exp2(static_cast<double>(level) / levels_per_octave));
  return scales;
}

}  // namespace factorloom::pose
