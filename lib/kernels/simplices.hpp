// Finds the simplex of the permutohedral lattice that holds each of a batch of points.
//
// In d dimensions a vertex is an integer combination of d + 1 directions that sum to zero. Its key is the
// same combination of d + 1 random 64-bit numbers that sum to zero. A key is therefore one word in any
// dimension and at any range, and a step along a direction adds a constant. Among a million vertices, two
// share a key, and are then merged, with a probability of 3e-8.
#pragma once

#include <cstdint>
#include <vector>

#include "factorloom/kernels/gaussian_filter.hpp"

namespace factorloom {

/// Returns the key of each of the `dimensions` + 1 directions.
std::vector<std::uint64_t> make_direction_keys(int dimensions);

/// Returns the change of `coordinate` under one step along `direction`.
double get_direction_step(Index direction, Index coordinate);

/// Corner k of point i is at [k * PointSets::batch + i]. Each corner is one step from the one before.
struct SimplexBatch {
  static constexpr Index size = (PointSets::max_dimensions + 1) * PointSets::batch;
  alignas(64) double coordinates[size] = {};
  alignas(64) std::uint64_t keys[size];
  alignas(64) double weights[size];  ///< barycentric
};

/// Fills in the keys and weights of the first `count` points.
void find_simplices(std::span<const std::uint64_t> directions, Index count, SimplexBatch& batch);

}  // namespace factorloom
