#pragma once

#include <span>
#include <vector>

#include "factorloom/shape.hpp"

namespace factorloom {

/// An undirected graph for vertex elimination. It maintains the fill of each vertex: the sum of weight(a) *
/// weight(b) over the pairs of its neighbors that are not adjacent.
class EliminationGraph {
 public:
  explicit EliminationGraph(std::vector<double> weights);

  /// Does nothing if the edge exists.
  void add_edge(int a, int b);
  /// Connects the neighbors of the vertex pairwise, and removes the vertex.
  void eliminate(int vertex);

  int size() const { return static_cast<int>(vertices_.size()); }
  bool is_eliminated(int vertex) const { return vertices_[vertex].eliminated; }
  double fill(int vertex) const { return vertices_[vertex].fill; }
  double neighbor_weight(int vertex) const { return vertices_[vertex].neighbor_weight; }
  std::span<const int> neighbors(int vertex);
  /// Returns the vertices whose fill or neighbors changed since the last call.
  std::span<const int> drain_changed();
  /// Returns the memory for all edges that were ever added.
  double bytes() const { return 140 * static_cast<double>(edge_count_); }
  /// The number of elementary operations so far, each of a few nanoseconds.
  double steps() const { return static_cast<double>(steps_); }

 private:
  struct Vertex {
    std::vector<int> neighbors;  // eliminated ones are removed when the list is next read
    double weight = 1;
    double neighbor_weight = 0;
    double fill = 0;
    int degree = 0;
    bool eliminated = false;
    bool changed = false;
  };

  std::uint64_t& find_slot(std::uint64_t key);
  void mark_changed(int vertex);

  std::vector<Vertex> vertices_;
  std::vector<std::uint64_t> edges_ =
      std::vector<std::uint64_t>(64);  // an open-addressing hash table; 0 is an empty slot
  std::size_t edge_count_ = 0;
  std::vector<int> changed_;
  std::vector<int> drained_;
  Index steps_ = 0;
};

}  // namespace factorloom
