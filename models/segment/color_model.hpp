#pragma once

#include <array>
#include <span>
#include <vector>

#include "factorloom/models/image.hpp"

namespace factorloom {

/// One component of a mixture. Its energy at color x is offset + |whitening * (x - mean)|^2.
struct Gaussian {
  std::array<float, 3> mean;
  std::array<float, 6> whitening;  ///< the lower triangle, by rows
  float offset;
};

/// A mixture of up to five Gaussians over RGB.
using ColorModel = std::vector<Gaussian>;

/// Fits a mixture to the pixels that have this label, of which there must be at least one. It is
/// deterministic.
ColorModel fit_color_model(const Image& rgb, std::span<const Label> labels, Label label);

/// Writes -ln of the density, up to a constant, for consecutive RGB pixels.
void compute_color_energies(const ColorModel& model, const float* rgb, std::span<float> energies);

}  // namespace factorloom
