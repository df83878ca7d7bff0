#include "factorloom/pose/augmentation.hpp"

#include <algorithm>
#include <numbers>

#include "factorloom/error.hpp"
#include "factorloom/kernels/parallel.hpp"
#include "factorloom/pose/features.hpp"

namespace factorloom::pose {
namespace {

void jitter_colors(Image& image, Random& random) {
  if (random.chance(0.04)) image = to_grey(std::move(image));
  const double exposure = std::exp(0.12 * random.normal());
  float gains[3];
  for (float& gain : gains) gain = static_cast<float>(exposure * std::exp(0.025 * random.normal()));
  for (Index site = 0; site < image.pixel_count(); ++site) {
    float* samples = image.pixel(site);
    for (int c = 0; c < image.channels; ++c) samples[c] = std::min(255.0F, samples[c] * gains[c]);
  }
}

}  // namespace

Augmenter::Augmenter(std::span<const Example> examples, Skeleton skeleton, double height)
    : skeleton_(std::move(skeleton)), height_(height), originals_(examples.size()), scales_(examples.size()) {
  const std::vector<double> heights = estimate_person_heights(examples, skeleton_);
  parallel_tasks(size(), [&](Index i) {
    const Image image = read_image(examples[i].path);
    try {
      Crop crop(image, examples[i].pose, 0.5 * heights[i], height / heights[i]);
      originals_[i] = {std::move(crop.image), crop.to_crop(examples[i].pose, skeleton_)};
      scales_[i] = height / heights[i] / crop.to_crop.scale;
    } catch (const Error& error) {
      fail("{}: {}", examples[i].path, error.what());
    }
  });
}

Similarity Augmenter::draw_transform(Index example, Random& random) const {
  const double angle =
      random.chance(0.08) ? random.uniform(-std::numbers::pi, std::numbers::pi) : 0.25 * random.normal();
  return {.scale = scales_[example] * std::exp(random.uniform(-0.12, 0.12)),
          .angle = angle,
          .mirror = skeleton_.is_symmetric() && random.chance(0.5)};
}

Pose Augmenter::draw_pose(Index example, Random& random) const {
  Similarity transform = draw_transform(example, random);
  transform.scale /= cell_size;
  return transform(originals_[example].pose, skeleton_);
}

Augmenter::Sample Augmenter::render(Index example, Random& random) const {
  Similarity transform = draw_transform(example, random);
  const Sample& source = originals_[example];
  const Box before = Box::around(source.pose);
  const Point total_margin =
      Point{static_cast<double>(source.image.width), static_cast<double>(source.image.height)} -
      before.size();
  // Some samples get wide margins, so that a model does not depend on a tight crop.
  const double extra = random.chance(0.2) ? 0.15 * height_ : 0;
  const auto margin = [&](double original_margin) {
    return std::clamp(original_margin * transform.scale, 0.0, 0.3 * height_) + random.uniform(0, 4 + extra);
  };
  double left = margin(before.low.x), right = margin(total_margin.x - before.low.x);
  double top = margin(before.low.y), bottom = margin(total_margin.y - before.low.y);
  if (transform.mirror) std::swap(left, right);
  const auto quadrant = std::lround(transform.angle / (std::numbers::pi / 2)) & 3;
  for (long rotation = 0; rotation < quadrant; ++rotation)
    std::tie(top, right, bottom, left) = std::tuple(left, top, right, bottom);

  const Box after = Box::around(transform(source.pose, skeleton_));
  transform.shift = Point{left, top} - after.low;
  const Point size = after.size() + Point{left + right, top + bottom};
  Sample sample{warp(source.image, transform, std::llround(size.y) + 1, std::llround(size.x) + 1),
                transform(source.pose, skeleton_)};
  jitter_colors(sample.image, random);
  return sample;
}

Image draw_crop(const Image& image, double side, Random& random) {
  const Point image_size{static_cast<double>(image.width), static_cast<double>(image.height)};
  const Point size{std::min(side, image_size.x), std::min(side, image_size.y)};
  const Point shift{random.uniform(size.x - image_size.x, 0), random.uniform(size.y - image_size.y, 0)};
  return warp(image, {.shift = shift}, std::llround(size.y), std::llround(size.x));
}

}  // namespace factorloom::pose
