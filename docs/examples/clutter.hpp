// Gray images made of strokes, for the examples that find objects.
#pragma once

#include <algorithm>

#include "factorloom/kernels/random.hpp"
#include "factorloom/models/image.hpp"
#include "factorloom/pose/skeleton.hpp"

namespace clutter {

using namespace factorloom;
using pose::Point;

/// Draws a line with round ends and soft edges.
inline void draw_stroke(Image& image, Point from, Point to, double thickness, double gray) {
  const Point direction = to - from;
  const pose::Box box = pose::Box::around(std::array{from, to});
  const auto clamp_index = [](double value, Index size) {
    return std::clamp<Index>(std::lround(value), 0, size);
  };
  for (Index y = clamp_index(box.low.y - thickness, image.height);
       y < clamp_index(box.high.y + thickness + 1, image.height); ++y) {
    for (Index x = clamp_index(box.low.x - thickness, image.width);
         x < clamp_index(box.high.x + thickness + 1, image.width); ++x) {
      const Point offset = Point{static_cast<double>(x), static_cast<double>(y)} - from;
      const double fraction =
          (offset.x * direction.x + offset.y * direction.y) / (direction.squared_length() + 1e-9);
      const double distance = (offset - direction * std::clamp(fraction, 0.0, 1.0)).length();
      float& pixel = *image.pixel(y * image.width + x);
      pixel += static_cast<float>(std::clamp(thickness / 2 + 0.5 - distance, 0.0, 1.0) * (gray - pixel));
    }
  }
}

inline Point draw_position(const Image& image, Random& random) {
  return {random.uniform(0, static_cast<double>(image.width)),
          random.uniform(0, static_cast<double>(image.height))};
}

inline Point draw_jitter(double deviation, Random& random) {
  return Point{random.normal(), random.normal()} * deviation;
}

/// Returns a gray level well above or below the background.
inline double draw_gray_level(Random& random) {
  return 128 + (random.chance(0.5) ? 1 : -1) * random.uniform(60, 110);
}

/// Returns a noisy mid-gray image with random strokes of about this length.
inline Image draw_background(Index height, Index width, int stroke_count, double length, double thickness,
                             Random& random) {
  Image image = Image::black(height, width, 1);
  for (float& pixel : image.samples) pixel = static_cast<float>(random.uniform(116, 140));
  for (int i = 0; i < stroke_count; ++i) {
    const Point from = draw_position(image, random);
    const Point to = from + draw_jitter(length, random);
    draw_stroke(image, from, to, thickness, draw_gray_level(random));
  }
  return image;
}

}  // namespace clutter
