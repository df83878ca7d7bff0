#pragma once

#include <optional>

#include "factorloom/model.hpp"
#include "factorloom/runtime/buffer.hpp"

namespace factorloom {

inline constexpr Index edges_per_task = 8192;

/// The pairwise factors of a binary model. Each is decomposed into unary terms and an edge, whose cost
/// applies if the two labels differ. Edges are sorted by color, and those of one color share no variable.
struct BinaryEdges {
  struct Node {
    double field = 0;    ///< the energy that its factors add to label 1
    float strength = 0;  ///< the sum of the absolute costs of its edges
    int degree = 0;
  };
  /// The limit on `Node::strength`, which keeps the product of two beliefs within the range of a double.
  static constexpr double max_strength = 100;

  /// Returns nothing if the model is not binary and pairwise, or a node exceeds `max_strength`.
  static std::optional<BinaryEdges> build(const Model& model);

  Buffer<Node> nodes;
  double constant = 0;
  std::vector<Index> color_ends;
  Buffer<Variable> ends[2];
  Buffer<double> affinities;  ///< exp(-cost)
};

}  // namespace factorloom
