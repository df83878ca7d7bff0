#include "features.hpp"

#include <algorithm>

namespace factorloom::segmentation {
namespace {

// Convolves with the kernel (1, 2, 1) / 4 along both axes.
void blur(std::vector<float>& values, Index width) {
  std::vector<float> above(values.begin(), values.begin() + width);
  std::vector<float> sums(width + 2);
  for (Index row = 0; row < std::ssize(values); row += width) {
    float* current = &values[row];
    const float* below = row + width < std::ssize(values) ? current + width : current;
    for (Index x = 0; x < width; ++x) sums[x + 1] = above[x] + 2 * current[x] + below[x];
    std::copy_n(current, width, above.begin());
    sums[0] = sums[1];
    sums[width + 1] = sums[width];
    for (Index x = 0; x < width; ++x) current[x] = (sums[x] + 2 * sums[x + 1] + sums[x + 2]) / 16;
  }
}

Image compute_texture_features(const Image& gray) {
  std::vector<float> roughness = gray.samples;
  blur(roughness, gray.width);
  for (Index site = 0; site < gray.pixel_count(); ++site)
    roughness[site] = std::abs(gray.samples[site] - roughness[site]);
  for (int i = 0; i < 4; ++i) blur(roughness, gray.width);

  // Doubling the roughness adds about ten gray levels. The quantization noise is its lower bound.
  constexpr float levels_per_nat = 15;
  constexpr float quantization_noise = 0.5F;
  Image features = Image::black(gray.height, gray.width, 3);
  for (Index site = 0; site < gray.pixel_count(); ++site) {
    features.pixel(site)[0] = gray.samples[site];
    features.pixel(site)[1] = levels_per_nat * std::log(quantization_noise + roughness[site]);
  }
  return features;
}

}  // namespace

Features::Features(const Image& source)
    : source_(source), textured_(source.channels == 1 ? compute_texture_features(source) : Image()) {}

}  // namespace factorloom::segmentation
