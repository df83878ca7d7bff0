#include "factorloom/pose/drawing.hpp"

#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/pose/resample.hpp"

namespace factorloom::pose {
namespace {

void draw_stick(Image& image, Point from, Point to, double radius, Color color) {
  const Box box = Box::around(std::array{from, to});
  const auto pixel = [](double at, Index size) {
    return static_cast<Index>(std::clamp<double>(at, 0, size));
  };
  const Point direction = to - from;
  for (Index y = pixel(box.low.y - radius, image.height); y < pixel(box.high.y + radius + 2, image.height);
       ++y) {
    for (Index x = pixel(box.low.x - radius, image.width); x < pixel(box.high.x + radius + 2, image.width);
         ++x) {
      const Point at = Point{static_cast<double>(x), static_cast<double>(y)} - from;
      const double fraction = std::clamp(
          (at.x * direction.x + at.y * direction.y) / (direction.squared_length() + 1e-9), 0.0, 1.0);
      const auto coverage =
          static_cast<float>(std::clamp(radius + 0.5 - (at - direction * fraction).length(), 0.0, 1.0));
      float* samples = image.pixel(y * image.width + x);
      for (int c = 0; c < 3; ++c) samples[c] += coverage * (static_cast<float>(color[c]) - samples[c]);
    }
  }
}

}  // namespace

Image draw_people(const Image& image, std::span<const Person> people, const Skeleton& skeleton) {
  constexpr Color colors[] = {{255, 60, 60},   {255, 150, 0},  {0, 220, 220}, {60, 110, 255},
                              {255, 80, 220},  {255, 230, 0},  {60, 230, 60}, {170, 110, 255},
                              {255, 255, 255}, {180, 255, 160}};
  Image output = to_rgb(image);
  output.alpha.clear();
  for (const Person& person : people) {
    const Pose ends = get_stick_ends(person.pose, skeleton);
    const double radius = std::max(1.0, Box::around(person.pose).longer_side() / 100);
    for (std::size_t i = 0; i < ends.size(); i += 2) draw_stick(output, ends[i], ends[i + 1], radius + 1, {});
    for (std::size_t i = 0; i < ends.size(); i += 2)
      draw_stick(output, ends[i], ends[i + 1], radius, colors[i / 2 % std::size(colors)]);
  }
  return output;
}

Image draw_heat_map(const Image& image, const HeatMap& map) {
  require(!map.values.empty() && std::ssize(map.values) == map.height * map.width,
          "the heat map has the wrong size");
  // `warp` replicates this border of zeros outside the map.
  Image padded = Image::black(map.height + 2, map.width + 2, 1);
  for (Index y = 0; y < map.height; ++y)
    std::copy_n(&map.values[y * map.width], map.width, padded.pixel((y + 1) * padded.width + 1));
  const Image heat = warp(padded, {.scale = map.cell, .shift = scaled({-1, -1}, map.cell) + map.corner},
                          image.height, image.width);
  const float max_value = std::max(std::ranges::max(map.values), 1e-30F);
  Image output = to_rgb(to_grey(image));
  output.alpha.clear();
  for (Index site = 0; site < output.pixel_count(); ++site) {
    const float intensity = std::sqrt(std::max(0.0F, heat.samples[site]) / max_value);
    for (int c = 0; c < 3; ++c) {
      float& sample = output.pixel(site)[c];
      sample = std::max(sample / 2.5F, 255 * std::clamp(3 * intensity - static_cast<float>(c), 0.0F, 1.0F));
    }
  }
  return output;
}

}  // namespace factorloom::pose
