#include <algorithm>

#include "factorloom/error.hpp"
#include "factorloom/io/npy.hpp"
#include "factorloom/models/image.hpp"
#include "factorloom/text.hpp"

namespace factorloom {

std::vector<Color> make_distinct_palette(Label count) {
  std::vector<Color> palette(count);
  for (Label label = 0; label < count; ++label) {
    // The label's bits are interleaved over the three channels, from the most significant channel bit down.
    for (int bit = 0; bit < 24; ++bit) palette[label][bit % 3] |= ((label >> bit) & 1) << (7 - bit / 3);
  }
  return palette;
}

std::vector<Color> make_gray_palette(Label count) {
  std::vector<Color> palette(count);
  for (Label label = 1; label < count; ++label) palette[label].fill(std::lround(255.0 * label / (count - 1)));
  return palette;
}

Image render_labels(std::span<const Label> labels, const Shape& shape, std::span<const Color> palette) {
  require(shape.rank() == 2 && shape.size() == std::ssize(labels),
          "an image needs a 2-D grid of labels, not {} labels in the shape {}", labels.size(), shape.text());
  const bool is_gray =
      std::ranges::all_of(palette, [](const Color& c) { return c[0] == c[1] && c[1] == c[2]; });
  Image image = Image::black(shape[0], shape[1], is_gray ? 1 : 3);
  for (Index site = 0; site < shape.size(); ++site) {
    const Label label = labels[site];
    require(label >= 0 && label < std::ssize(palette), "label {} has no color in the palette", label);
    std::copy_n(palette[label].begin(), image.channels, image.pixel(site));
  }
  return image;
}

OutputFormat get_output_format(const std::string& path) {
  const std::string name = lower_case(path);
  if (name.ends_with(".png")) return OutputFormat::png;
  require(name.ends_with(".npy"), "{}: the output's name must end in .png or .npy", path);
  return OutputFormat::npy;
}

void write_labels(const std::string& path, std::span<const Label> labels, const Shape& shape,
                  std::span<const Color> palette) {
  if (get_output_format(path) == OutputFormat::npy) {
    write_npy(path, labels, shape);
  } else {
    write_png(path, render_labels(labels, shape, palette));
  }
}

}  // namespace factorloom
