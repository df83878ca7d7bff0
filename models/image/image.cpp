#include "factorloom/models/image.hpp"

#include <algorithm>

#include "codecs.hpp"
#include "factorloom/error.hpp"
#include "factorloom/io/file.hpp"
#include "factorloom/io/npy.hpp"

namespace factorloom {
namespace {

Image from_array(const Array& array) {
  const Shape& shape = array.shape();
  const Index planes = shape.rank() == 3 ? shape[2] : 1;
  require((shape.rank() == 2 || shape.rank() == 3) && planes >= 1 && planes <= 4,
          "an image has shape (H, W) or (H, W, 1 to 4), not {}", shape.text());
  validate_image_size(shape[0], shape[1]);
  const ValueSummary range = array.range();
  require(!range.has_nan, "the image contains NaN");
  require(range.lowest >= 0 && range.highest <= 65535,
          "an image has values from 0 to 65535, not from {} to {}", range.lowest, range.highest);
  const double white = range.highest <= 1 ? 1 : range.highest <= 255 ? 255 : 65535;
  return from_interleaved(shape[0], shape[1], static_cast<int>(planes),
                          [&](Index i) { return static_cast<float>(array[i] * 255 / white); });
}

bool has_color(const Image& image) {
  for (Index site = 0; image.channels == 3 && site < image.pixel_count(); ++site) {
    const float* rgb = image.pixel(site);
    if (rgb[0] != rgb[1] || rgb[1] != rgb[2]) return true;
  }
  return false;
}

}  // namespace

void validate_image_size(Index height, Index width) {
  require(height > 0 && width > 0, "the image has no pixels");
  require(height <= max_image_pixels / width, "{} x {} pixels are more than the limit of {} megapixels",
          width, height, max_image_pixels / 1'000'000);
}

Image read_image(const std::string& path) {
  const std::string bytes = read_file(path);
  const bool is_array = is_npy(bytes);
  const Array array = is_array ? parse_npy(bytes, path) : Array();
  try {
    const bool is_png = bytes.starts_with("\x89PNG");
    require(is_array || is_png || bytes.starts_with("\xff\xd8"), "not a PNG, JPEG or .npy file");
    Image image = is_array ? from_array(array) : is_png ? decode_png(bytes) : decode_jpeg(bytes);
    return has_color(image) ? std::move(image) : to_grey(std::move(image));
  } catch (const Error& error) {
    fail("{}: {}", path, error.what());
  }
}

void write_png(const std::string& path, const Image& image, int bits) {
  require(bits == 8 || bits == 16, "a PNG is written with 8 or 16 bits per sample, not {}", bits);
  write_file(path, encode_png(image, bits));
}

// Floats from 0 to 1 that were converted from 8 bits differ from their levels by a rounding error.
bool has_high_bit_depth(const Image& image) {
  return std::ranges::any_of(image.samples, [](float sample) {
    return std::abs(sample - static_cast<float>(std::lrint(sample))) > 1e-3F;
  });
}

Image to_grey(Image image) {
  if (image.channels == 1) return image;
  std::vector<float> gray(image.pixel_count());
  for (Index site = 0; site < image.pixel_count(); ++site) {
    const float* rgb = image.pixel(site);
    gray[site] = rgb[1] + 0.299F * (rgb[0] - rgb[1]) + 0.114F * (rgb[2] - rgb[1]);  // exact on gray pixels
  }
  return {image.height, image.width, 1, std::move(gray), std::move(image.alpha)};
}

Image to_rgb(Image image) {
  if (image.channels == 3) return image;
  Image rgb = from_interleaved(image.height, image.width, 3, [&](Index i) { return image.samples[i / 3]; });
  rgb.alpha = std::move(image.alpha);
  return rgb;
}

void require_same_size(const Image& a, std::string_view a_name, const Image& b, std::string_view b_name) {
  require(a.shape() == b.shape(), "the sizes differ: {} is {} x {}, and {} is {} x {}", a_name, a.width,
          a.height, b_name, b.width, b.height);
}

}  // namespace factorloom
