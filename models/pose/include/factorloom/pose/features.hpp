// Histograms of oriented gradients (Dalal and Triggs 2005), with additional color features.
#pragma once

#include "factorloom/models/image.hpp"
#include "factorloom/pose/skeleton.hpp"

namespace factorloom::pose {

/// In pixels: the distance between cells, and their size in the first octave.
inline constexpr int cell_size = 4;

/// The index of each feature among the channels of one octave. All have a mean of about zero.
namespace channel {
inline constexpr int orientations = 9;
inline constexpr int edges = 0;       ///< gradients at multiples of 20 degrees, whatever their sign
inline constexpr int polarities = 9;  ///< those gradients minus the opposite ones
inline constexpr int contrast = 18;   ///< the gradient magnitude that normalization removes
inline constexpr int skin = 19;
inline constexpr int lightness = 20;
inline constexpr int green = 21;
inline constexpr int saturation = 22;
inline constexpr int ring_contrast = 23;  ///< the color difference from the pixels at a distance of 40
inline constexpr int row_contrast = 24;   ///< the color difference from the pixels to the left and right
inline constexpr int inside = 25;         ///< a constant that distinguishes the image from its zero padding
inline constexpr int per_octave = 26;
}  // namespace channel

/// A cell of a `FeatureMap`.
struct Cell {
  Index y = 0;
  Index x = 0;
};

/// Features of one image on a grid of cells. Each further octave pools over cells twice as wide, on the same
/// grid.
struct FeatureMap {
  Index height = 0;
  Index width = 0;
  int channels = 0;
  std::vector<float> values;  ///< in C order over (height, width, channels)
  double scale = 1;           ///< by which the image was resized

  Shape shape() const { return {height, width}; }
  Index cell_count() const { return height * width; }
  const float* at(Cell cell) const { return &values[(cell.y * width + cell.x) * channels]; }
  /// These convert between pixels of the original image and cell coordinates, in which integers are cell
  /// centers.
  Point to_pixels(Point cells) const;
  Point to_cells(Point pixels) const;
  /// Returns the cell of the map that is nearest to a position in cell coordinates.
  Cell nearest(Point cells) const;
};

/// Returns the features of the image resized by `scale`, with `channel::per_octave` channels for each of 1 to
/// 4 octaves.
FeatureMap extract_features(const Image& image, int octaves = 1, double scale = 1);

/// Converts the features of one cell to those of its mirror image. The conversion is its own inverse.
void mirror_channels(std::span<float> channels);

/// Returns the scales of a feature pyramid, in descending order, that resize people to `model_height` pixels.
///
/// A positive `person_height` gives its scale and the two adjacent ones. With 0, the scales cover heights
/// from 1.15 times the image's longer side down to an eighth of it, but not below the smaller of 110 pixels
/// and 0.65 of that side. Throws if the image is too small, or if a level exceeds `max_pixel_count`.
std::vector<double> get_pyramid_scales(const Image& image, double model_height, double person_height = 0,
                                       double max_pixel_count = 8e6);

/// Returns a log prior on the person's size, which is zero below 0.47 of the image's longer side. A fine
/// level has more poses than a coarse one, and so more false positives; adding a multiple of this to scores
/// compensates for that.
double get_size_prior(const Image& image, double person_height);

/// The maximum pixel count of a level for a detector that processes it in tiles.
inline constexpr double max_tiled_pixel_count = 2e8;

/// Returns the octave of scales for people just smaller than those of `get_pyramid_scales`. It is empty if
/// the image's longer side is below 1.5 times `model_height`, which indicates a crop around one person.
std::vector<double> get_finer_scales(const Image& image, double model_height);

}  // namespace factorloom::pose
