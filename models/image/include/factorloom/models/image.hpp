#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "factorloom/shape.hpp"

namespace factorloom {

/// A gray or RGB image. Samples run from 0 to 255, and are fractional only if the file had more than 8 bits.
struct Image {
  Index height = 0;
  Index width = 0;
  int channels = 1;            ///< 1 or 3
  std::vector<float> samples;  ///< in C order over (height, width, channels)
  /// Per pixel, 0 where transparent and 255 where opaque; empty if the file had none.
  std::vector<float> alpha;

  static Image black(Index height, Index width, int channels) {
    return {height, width, channels, std::vector<float>(height * width * channels)};
  }
  Shape shape() const { return {height, width}; }
  Index pixel_count() const { return height * width; }
  /// Returns the samples of the pixel y * width + x.
  const float* pixel(Index site) const { return &samples[site * channels]; }
  float* pixel(Index site) { return &samples[site * channels]; }
};

/// Larger images are rejected before they are decoded.
inline constexpr Index max_image_pixels = 250'000'000;

/// Reads a PNG, JPEG or .npy file, identified by its contents, and applies its EXIF orientation. An image
/// whose three channels are equal everywhere is returned as gray. Gamma and color profiles are ignored. An
/// array has shape (H, W) or (H, W, 1 to 4), and white is the first of 1, 255 and 65535 that no value
/// exceeds. Throws an `Error` that names the file.
Image read_image(const std::string& path);

/// Atomically writes 8 or 16 bits per sample, rounded and clamped, with the alpha channel if there is one.
void write_png(const std::string& path, const Image& image, int bits = 8);

/// Returns whether some sample is fractional, so that 8 bits cannot represent it.
bool has_high_bit_depth(const Image& image);

/// Returns the luma of ITU-R BT.601.
Image to_grey(Image image);
Image to_rgb(Image image);

/// Throws unless the sizes are equal. The names, such as "the mask", identify the images in the message.
void require_same_size(const Image& a, std::string_view a_name, const Image& b, std::string_view b_name);

using Color = std::array<std::uint8_t, 3>;

/// Returns distinct colors for unordered labels: the PASCAL VOC color map, which starts with black.
std::vector<Color> make_distinct_palette(Label count);
/// Returns evenly spaced levels from black to white, for ordered labels.
std::vector<Color> make_gray_palette(Label count);
/// Maps each label of a (height, width) grid to its color. A gray palette gives a gray image.
Image render_labels(std::span<const Label> labels, const Shape& shape, std::span<const Color> palette);

enum class OutputFormat : std::uint8_t { png, npy };

/// Returns the format of the path's extension, in any letter case. Throws on any other extension.
OutputFormat get_output_format(const std::string& path);
/// Writes the labels as 32-bit integers to a .npy path, or in the palette's colors to a .png path.
void write_labels(const std::string& path, std::span<const Label> labels, const Shape& shape,
                  std::span<const Color> palette);

}  // namespace factorloom
