#pragma once

#include <optional>

#include "factorloom/factors/distance.hpp"
#include "factorloom/model.hpp"

namespace factorloom {

/// Returns the cost "potts", "linear" or "quadratic". Throws on a negative or NaN weight or truncation.
DistanceCost make_named_distance(std::string_view name, double weight, double truncation = infinity);

/// Returns a grid in which the edge between neighbors along each axis costs its weight times `cost`.
/// `unaries` has shape (H, W, K) or (D, H, W, K), and is not copied. `edge_weights` has shape (axes, H, W) or
/// (axes, D, H, W). Its entry [axis, site] is the nonnegative weight of the edge to the next site, and is
/// ignored where there is no such edge.
Model grid_model(Array unaries, const DistanceCost& cost, const std::optional<Array>& edge_weights = {});

}  // namespace factorloom
