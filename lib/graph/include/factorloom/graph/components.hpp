#pragma once

#include <memory>
#include <vector>

#include "factorloom/model.hpp"

namespace factorloom {

/// A partition of the integers below a count, with union by rank and path compression.
class DisjointSets {
 public:
  /// Starts with one set for each element.
  explicit DisjointSets(Index count);
  ~DisjointSets();

  /// Returns the representative of the element's set.
  int find(int element);
  /// Merges the sets of two elements, and returns false if they were one set already.
  bool merge(int first, int second);

 private:
  struct Storage;
  std::unique_ptr<Storage> storage_;
};

/// The connected components of a graph, numbered in the order of their first nodes.
struct Components {
  std::vector<int> indices;  ///< by node
  std::vector<Index> sizes;  ///< by component
};

/// Returns the components of the variables, which are connected by the factors that contain them.
Components find_components(const Model& model);

}  // namespace factorloom
