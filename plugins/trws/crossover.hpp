// Partition crossover. The connected regions in which two labelings differ are independent, so each can take
// the better of its two assignments. Threads find the pieces of the regions within bands of variables.
#pragma once

#include <span>
#include <vector>

#include "factorloom/kernels/parallel.hpp"
#include "factorloom/runtime/buffer.hpp"
#include "factorloom/shape.hpp"

namespace factorloom::trws {

struct CrossoverResult {
  double change = 0;          ///< in the energy of the best labeling; meaningless if that was infinite
  Index differing_count = 0;  ///< the number of variables whose labels differ
};

struct Band {
  static constexpr Index size = 1 << 13;

  struct Piece {
    double current = 0;   ///< the energy of its unaries and edges under the best labeling
    double proposed = 0;  ///< the same under the other labeling
  };

  std::vector<Variable> differing_variables;
  std::vector<Piece> pieces;
  std::vector<std::pair<Variable, Variable>>
      cross_edges;  ///< between differing variables; the second is in an earlier band
};

/// Joins pieces into regions, and copies the better labels of each into `best`. `piece_indices` gives each
/// differing variable's piece within its band.
CrossoverResult choose_regions(std::span<const Band> bands, const Buffer<std::int32_t>& piece_indices,
                               std::span<Label> best, std::span<const Label> other);

/// Improves `best`. `graph.unary(v, label)` gives a unary, and `graph.for_each_neighbor(v, visit)` calls
/// `visit(u, cost)`, where `cost(label of v, label of u)` is the energy of their edge.
template <class Graph>
CrossoverResult cross_over(const Graph& graph, std::span<Label> best, std::span<const Label> other) {
  std::vector<Band> bands((std::ssize(best) + Band::size - 1) / Band::size);
  Buffer<std::int32_t> piece_indices(std::ssize(best));
  parallel_for(std::ssize(best), Band::size, [&](Index begin, Index end) {
    Band band;
    std::fill(piece_indices.data() + begin, piece_indices.data() + end, -1);
    const auto add_to_piece = [&](Variable v) {
      piece_indices[v] = static_cast<std::int32_t>(band.pieces.size());
      band.differing_variables.push_back(v);
    };
    for (auto seed = static_cast<Variable>(begin); seed < end; ++seed) {
      if (best[seed] == other[seed] || piece_indices[seed] >= 0) continue;
      Band::Piece piece;
      add_to_piece(seed);
      for (Index i = std::ssize(band.differing_variables) - 1; i < std::ssize(band.differing_variables);
           ++i) {
        const Variable v = band.differing_variables[i];
        graph.for_each_neighbor(v, [&](Variable u, const auto& cost) {
          if (best[u] != other[u]) {
            if (u < begin) band.cross_edges.emplace_back(v, u);
            if (u >= begin && u < end && piece_indices[u] < 0) add_to_piece(u);
            if (u < v) return;  // an edge inside the region counts once
          }
          piece.current += cost(best[v], best[u]);
          piece.proposed += cost(other[v], other[u]);
        });
      }
      band.pieces.push_back(piece);
    }
    // In a separate loop, the cache misses on the unaries overlap.
    for (const Variable v : band.differing_variables) {
      band.pieces[piece_indices[v]].current += graph.unary(v, best[v]);
      band.pieces[piece_indices[v]].proposed += graph.unary(v, other[v]);
    }
    bands[begin / Band::size] = std::move(band);
  });
  return choose_regions(bands, piece_indices, best, other);
}

}  // namespace factorloom::trws
