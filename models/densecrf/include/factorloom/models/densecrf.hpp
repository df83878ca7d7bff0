// The fully connected CRF of Kraehenbuehl and Koltun (2011), for refining a segmentation.
#pragma once

#include "factorloom/models/image.hpp"

#include "factorloom/solvers/mean_field.hpp"

namespace factorloom {

/// Two normalized Gaussian kernels with Potts terms. A weight of zero omits its kernel.
struct DenseCrfOptions {
  double gaussian_width = 3;  ///< in pixels
  double gaussian_weight = 3;
  double bilateral_width = 80;  ///< in pixels
  double colour_width = 13;
  double bilateral_weight = 10;
};

/// Builds the model from unaries of shape (H, W, K) or (D, H, W, K). `colors` has the same grid axes,
/// followed by any number of channels.
Model dense_crf(const Array& colors, const Array& unaries, const DenseCrfOptions& options = {});

/// Returns the mean-field options of DenseCRF: parallel updates with the i = j term, and no early stopping.
MeanFieldOptions dense_crf_updates(Index iterations = 10);

/// Returns the negative logarithms, with the label as last axis. Zero forbids a label, but a site whose
/// probabilities are all zero is uniform. Throws on a negative, infinite or NaN value.
Array convert_probabilities(const Array& probabilities);
Array convert_logits(const Array& logits);

/// An approximate labeling of some pixels. Black and transparent pixels are unmarked. The other colors, in
/// ascending order of 65536 R + 256 G + B, are the labels from 0 up.
class Annotation {
 public:
  static constexpr Index max_color_count = 1024;

  explicit Annotation(const Image& image);

  const std::vector<Color>& colors() const { return colors_; }
  /// Returns unaries in which a marked pixel has its label with probability `confidence`, and the other
  /// labels are equally likely. An unmarked pixel is uniform. `label_count` must be at least the number of
  /// colors.
  Array make_unaries(Label label_count, double confidence) const;

 private:
  Shape shape_;
  std::vector<std::int32_t> codes_;  // by pixel; zero if unmarked
  std::vector<Color> colors_;
};

}  // namespace factorloom
