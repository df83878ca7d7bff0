#pragma once

#include <optional>

#include "factorloom/factors/distance.hpp"
#include "factorloom/models/image.hpp"
#include "factorloom/models/solve_function.hpp"
#include "factorloom/registry.hpp"

namespace factorloom {

/// Returns the standard deviation of white noise, in gray levels, estimated from the pixels where the mask is
/// not 0.
double estimate_noise(const Image& image, const std::optional<Image>& mask = {});

/// Returns a total variation prior whose weight is fitted to noise of this standard deviation.
DistanceCost choose_noise_prior(double deviation, const Image& image = {});

struct Restored {
  Image image;    ///< empty if the result has no solution
  Result result;  ///< without labels; energies and bounds are sums over the channels
};

/// Assigns each sample a level from 0 to 255, channel by channel. The energy is the squared difference from
/// the input, plus `prior` between neighbors along each axis. Pixels where the mask is 0 are missing and have
/// no data term, except for a small one that breaks ties under total variation. An untruncated linear prior
/// is solved by `TotalVariation` within `control`, with `solve` for its binary models; an image of high bit
/// depth then keeps 16 bits, in steps of 1/257. Any other prior passes a model with 256 labels to `solve`.
/// Throws if the sizes differ or every pixel is missing.
Restored denoise(const Image& image, const std::optional<Image>& mask, const DistanceCost& prior,
                 const SolveFunction& solve, Control control = {});

}  // namespace factorloom
