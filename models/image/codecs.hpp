#pragma once

#include <string>
#include <string_view>

#include "factorloom/models/image.hpp"

namespace factorloom {

/// The decoders apply the EXIF orientation. Their error messages do not name the file.
Image decode_png(std::string_view bytes);
Image decode_jpeg(std::string_view bytes);
std::string encode_png(const Image& image, int bits);

/// Throws if the image is empty or has more than `max_image_pixels`.
void validate_image_size(Index height, Index width);

/// Applies the orientation tag in `exif`, which is a JPEG file, or "Exif\0\0" followed by a TIFF header.
Image apply_orientation(Image image, std::string_view exif);

/// Builds an image from interleaved gray, gray and alpha, RGB or RGBA. `sample(i)` returns the i-th sample,
/// from 0 to 255.
template <class Sample>
Image from_interleaved(Index height, Index width, int planes, const Sample& sample) {
  Image image = Image::black(height, width, planes < 3 ? 1 : 3);
  if (planes == image.channels) {
    for (Index i = 0; i < std::ssize(image.samples); ++i) image.samples[i] = sample(i);
    return image;
  }
  image.alpha.resize(image.pixel_count());
  for (Index site = 0; site < image.pixel_count(); ++site) {
    for (int c = 0; c < image.channels; ++c) image.pixel(site)[c] = sample(site * planes + c);
    image.alpha[site] = sample(site * planes + image.channels);
  }
  return image;
}

}  // namespace factorloom
