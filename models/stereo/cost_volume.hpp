#pragma once

#include "factorloom/array.hpp"
#include "factorloom/models/image.hpp"

namespace factorloom {

/// Returns matching costs of shape (H, W, disparities), between 0 and 1, for images of equal size and channel
/// count. The costs are aggregated over nearby pixels. `decays` has shape (2, H, W), and holds the factor by
/// which the weight of a pixel decays across the edge below it and across the edge to its right.
Array compute_cost_volume(const Image& left, const Image& right, Index disparities, const float* decays);

}  // namespace factorloom
