#pragma once

#include "factorloom/pose/features.hpp"
#include "factorloom/runtime/buffer.hpp"

namespace factorloom::pose {

/// The receptive field of a filter around its center cell. Cells outside the map are zero.
struct Window {
  /// A rectangle of cells of one octave. In octave k they are 2^k cells apart.
  struct Grid {
    int rows = 5;  ///< odd, as is `columns`
    int columns = 5;
    int octave = 0;
  };
  std::vector<Grid> grids;

  /// Returns the length of a patch or filter, which is ordered by grid, row, column and channel.
  Index size() const;
  /// Returns the number of octaves that the features must have.
  int octaves() const;
  /// Copies the features around a cell.
  void read(const FeatureMap& map, Cell center, std::span<float> patch) const;
  /// Converts a patch or a filter to its mirror image.
  void mirror(std::span<float> patch) const;
};

/// Linear filters with one window, arranged for applying them all at once. The arithmetic is in 16-bit
/// integers: features are rounded to 1/1000 of their largest magnitude, and weights about as finely.
class FilterBank {
 public:
  /// `filters` holds the concatenated filters.
  FilterBank(Window window, std::span<const float> filters);

  const Window& window() const { return window_; }
  Index count() const { return std::ssize(units_); }
  /// Replaces one filter.
  void set(Index filter, std::span<const float> weights);

  /// Returns each filter's dot product with the patch at each cell, in C order over (filter, y, x).
  Buffer<float> apply(const FeatureMap& map) const;

 private:
  static constexpr Index panel = 64;  // the maximum number of filters per kernel call

  Window window_;
  Buffer<std::int16_t> weights_;  // by panel, pair of weights, filter, and weight of the pair
  std::vector<float> units_;      // by filter: the quantization step
};

}  // namespace factorloom::pose
