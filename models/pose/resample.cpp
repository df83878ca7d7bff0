#include "factorloom/pose/resample.hpp"

#include <algorithm>

#include "factorloom/error.hpp"

namespace factorloom::pose {
namespace {

// A triangular kernel along one axis: output i combines `taps` inputs, starting at first[i].
struct ResizeKernel {
  ResizeKernel(Index inputs, double scale)
      : outputs(std::max<Index>(1, std::llround(static_cast<double>(inputs) * scale))), first(outputs) {
    const double radius = std::max(1.0, 1 / scale);
    taps = static_cast<Index>(std::min(std::ceil(2 * radius), static_cast<double>(inputs)));
    weights.resize(outputs * taps);
    for (Index i = 0; i < outputs; ++i) {
      const double center = std::clamp((i + 0.5) / scale - 0.5, 0.0, static_cast<double>(inputs - 1));
      first[i] = std::clamp<Index>(static_cast<Index>(std::floor(center - radius)) + 1, 0, inputs - taps);
      const std::span row(&weights[i * taps], taps);
      float total = 0;
      for (Index t = 0; t < taps; ++t)
        total += row[t] = static_cast<float>(std::max(0.0, radius - std::abs(first[i] + t - center)));
      for (float& weight : row) weight /= total;
    }
  }

  Index outputs;
  Index taps = 0;
  std::vector<Index> first;
  std::vector<float> weights;
};

}  // namespace

Image resize(const Image& image, double scale) {
  require(scale > 0 && scale * scale * static_cast<double>(image.pixel_count()) <= max_image_pixels &&
              image.pixel_count() > 0,
          "an image of {} x {} pixels cannot be scaled by {}", image.width, image.height, scale);
  const ResizeKernel vertical(image.height, scale);
  const ResizeKernel horizontal(image.width, scale);
  const int channels = image.channels;
  Image result = Image::black(vertical.outputs, horizontal.outputs, channels);
  std::vector<float> row(image.width * channels);
  float* out = result.samples.data();
  for (Index y = 0; y < result.height; ++y) {
    std::ranges::fill(row, 0);
    for (Index t = 0; t < vertical.taps; ++t) {
      const float weight = vertical.weights[y * vertical.taps + t];
      const float* in = image.pixel((vertical.first[y] + t) * image.width);
      for (Index i = 0; i < std::ssize(row); ++i) row[i] += weight * in[i];
    }
    for (Index x = 0; x < result.width; ++x) {
      for (int c = 0; c < channels; ++c) {
        float total = 0;
        for (Index t = 0; t < horizontal.taps; ++t)
          total +=
              horizontal.weights[x * horizontal.taps + t] * row[(horizontal.first[x] + t) * channels + c];
        *out++ = total;
      }
    }
  }
  return result;
}

Similarity Similarity::inverse() const {
  Similarity inverted{1 / scale, mirror ? angle : -angle, mirror};
  inverted.shift = inverted(shift) * -1;
  return inverted;
}

Point Similarity::operator()(Point point) const {
  const double x = mirror ? -point.x : point.x;
  const double cosine = std::cos(angle);
  const double sine = std::sin(angle);
  return Point{cosine * x - sine * point.y, sine * x + cosine * point.y} * scale + shift;
}

Pose Similarity::operator()(const Pose& pose, const Skeleton& skeleton) const {
  require(!mirror || skeleton.is_symmetric(), "this skeleton has no mirror image");
  Pose mapped;
  for (int j = 0; j < skeleton.size(); ++j)
    mapped.push_back((*this)(pose[mirror ? skeleton.joints[j].mirror : j]));
  return mapped;
}

Image warp(const Image& image, const Similarity& transform, Index height, Index width) {
  const Similarity inverted = transform.inverse();
  const Point step = inverted({1, 0}) - inverted.shift;
  const int channels = image.channels;
  Image result = Image::black(height, width, channels);
  float* out = result.samples.data();
  for (Index y = 0; y < height; ++y) {
    Point at = inverted({0, static_cast<double>(y)});
    for (Index x = 0; x < width; ++x, at = at + step) {
      const double u = std::clamp(at.x, 0.0, static_cast<double>(image.width - 1));
      const double v = std::clamp(at.y, 0.0, static_cast<double>(image.height - 1));
      const auto left = static_cast<Index>(u);
      const auto top = static_cast<Index>(v);
      const auto x_fraction = static_cast<float>(u - static_cast<double>(left));
      const auto y_fraction = static_cast<float>(v - static_cast<double>(top));
      const Index right = left + 1 < image.width ? channels : 0;
      const float* above = image.pixel(top * image.width + left);
      const float* below = above + (top + 1 < image.height ? image.width * channels : 0);
      for (int c = 0; c < channels; ++c) {
        const float high = above[c] + x_fraction * (above[c + right] - above[c]);
        const float low = below[c] + x_fraction * (below[c + right] - below[c]);
        *out++ = high + y_fraction * (low - high);
      }
    }
  }
  return result;
}

Crop::Crop(const Image& source, const Pose& pose, double margin, double scale) {
  const Box box = Box::around(pose);
  const auto pixel = [](double at, Index size) {
    return static_cast<Index>(std::clamp<double>(at, 0, size));
  };
  const Index left = pixel(box.low.x - margin, source.width);
  const Index top = pixel(box.low.y - margin, source.height);
  image = Image::black(pixel(box.high.y + margin + 1, source.height) - top,
                       pixel(box.high.x + margin + 1, source.width) - left, source.channels);
  require(image.pixel_count() > 0, "the joints lie outside the image");
  for (Index y = 0; y < image.height; ++y)
    std::copy_n(source.pixel((top + y) * source.width + left), image.width * image.channels,
                image.pixel(y * image.width));
  if (scale < 0.75) image = resize(image, to_crop.scale = scale);
  corner = {static_cast<double>(left), static_cast<double>(top)};
  to_crop.shift = scaled(corner * -1, to_crop.scale);
}

}  // namespace factorloom::pose
