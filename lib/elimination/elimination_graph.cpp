#include "elimination_graph.hpp"

#include <algorithm>
#include <utility>

namespace factorloom {
namespace {

std::uint64_t edge_key(int a, int b) {
  return std::uint64_t{static_cast<unsigned>(std::min(a, b))} << 32 | std::max(a, b);
}

}  // namespace

EliminationGraph::EliminationGraph(std::vector<double> weights) : vertices_(weights.size()) {
  for (int v = 0; v < size(); ++v) vertices_[v].weight = weights[v];
}

std::uint64_t& EliminationGraph::find_slot(std::uint64_t key) {
  ++steps_;
  const std::size_t mask = edges_.size() - 1;
  std::size_t at = (key * 0x9e3779b97f4a7c15) >> 32 & mask;
  while (edges_[at] != 0 && edges_[at] != key) at = (at + 1) & mask;
  return edges_[at];
}

void EliminationGraph::mark_changed(int vertex) {
  if (!std::exchange(vertices_[vertex].changed, true)) changed_.push_back(vertex);
}

std::span<const int> EliminationGraph::drain_changed() {
  std::swap(changed_, drained_);
  changed_.clear();
  for (const int vertex : drained_) vertices_[vertex].changed = false;
  return drained_;
}

std::span<const int> EliminationGraph::neighbors(int vertex) {
  std::vector<int>& list = vertices_[vertex].neighbors;
  if (std::ssize(list) > vertices_[vertex].degree)
    std::erase_if(list, [&](int other) { return is_eliminated(other); });
  return list;
}

void EliminationGraph::add_edge(int a, int b) {
  std::uint64_t& entry = find_slot(edge_key(a, b));
  if (entry != 0) return;
  if (vertices_[a].degree > vertices_[b].degree) std::swap(a, b);
  const double pair_weight = vertices_[a].weight * vertices_[b].weight;
  double shared_weight = 0;
  for (const int other : neighbors(a)) {
    if (find_slot(edge_key(other, b)) == 0) continue;
    shared_weight += vertices_[other].weight;
    vertices_[other].fill -= pair_weight;
    mark_changed(other);
  }
  for (const auto& [end, other] : {std::pair(a, b), std::pair(b, a)}) {
    Vertex& vertex = vertices_[end];
    vertex.fill += vertices_[other].weight * (vertex.neighbor_weight - shared_weight);
    vertex.neighbor_weight += vertices_[other].weight;
    vertex.neighbors.push_back(other);
    ++vertex.degree;
    mark_changed(end);
  }
  entry = edge_key(a, b);
  if (3 * ++edge_count_ < edges_.size()) return;
  for (const std::uint64_t key : std::exchange(edges_, std::vector<std::uint64_t>(4 * edges_.size()))) {
    if (key != 0) find_slot(key) = key;
  }
}

void EliminationGraph::eliminate(int vertex) {
  const std::span<const int> adjacent = neighbors(vertex);
  Vertex& removed = vertices_[vertex];
  for (std::size_t i = 0; i < adjacent.size() && removed.fill > 0; ++i) {
    for (std::size_t j = 0; j < i; ++j) add_edge(adjacent[i], adjacent[j]);
  }
  removed.eliminated = true;
  for (const int other : adjacent) {
    Vertex& neighbor = vertices_[other];
    neighbor.neighbor_weight -= removed.weight;
    neighbor.fill -=
        removed.weight * (neighbor.neighbor_weight - (removed.neighbor_weight - neighbor.weight));
    --neighbor.degree;
    mark_changed(other);
  }
  steps_ += 4 + std::ssize(adjacent);
}

}  // namespace factorloom
