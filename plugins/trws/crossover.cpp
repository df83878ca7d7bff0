#include "crossover.hpp"

#include <algorithm>
#include <numeric>

namespace factorloom::trws {

CrossoverResult choose_regions(std::span<const Band> bands, const Buffer<std::int32_t>& piece_indices,
                               std::span<Label> best, std::span<const Label> other) {
  CrossoverResult result;
  std::vector<Band::Piece> pieces;
  std::vector<Index> first_piece;
  for (const Band& band : bands) {
    first_piece.push_back(std::ssize(pieces));
    pieces.insert(pieces.end(), band.pieces.begin(), band.pieces.end());
    result.differing_count += std::ssize(band.differing_variables);
  }
  // Union-find, in which the parent of a piece never has a higher index.
  std::vector<Index> parents(pieces.size());
  std::iota(parents.begin(), parents.end(), 0);
  const auto get_piece_index = [&](Variable v) { return first_piece[v / Band::size] + piece_indices[v]; };
  const auto find_root = [&](Index piece) {
    while (parents[piece] != piece) piece = parents[piece] = parents[parents[piece]];
    return piece;
  };
  for (const Band& band : bands) {
    for (const auto& [v, u] : band.cross_edges) {
      const auto [low, high] = std::minmax({find_root(get_piece_index(v)), find_root(get_piece_index(u))});
      if (low == high) continue;
      parents[high] = low;
      pieces[low] = {pieces[low].current + pieces[high].current,
                     pieces[low].proposed + pieces[high].proposed};
    }
  }

  // Ties accept the proposal, which lets the labeling move across plateaus.
  std::vector<std::uint8_t> is_accepted(pieces.size());
  for (Index i = 0; i < std::ssize(pieces); ++i) {
    if (parents[i] != i) {
      is_accepted[i] = is_accepted[parents[i]];
    } else if (pieces[i].proposed <= pieces[i].current) {
      is_accepted[i] = 1;
      result.change += pieces[i].proposed - pieces[i].current;
    }
  }
  parallel_tasks(std::ssize(bands), [&](Index b) {
    for (const Variable v : bands[b].differing_variables)
      best[v] = is_accepted[get_piece_index(v)] != 0 ? other[v] : best[v];
  });
  return result;
}

}  // namespace factorloom::trws
