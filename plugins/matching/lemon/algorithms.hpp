// An interface of plain C++17 types to two algorithms of LEMON. Both return nothing if the problem is
// infeasible.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace factorloom::lemon_algorithms {

struct Arc {
  int from = 0;
  int to = 0;
  double cost = 0;  ///< finite
  std::int64_t capacity = 1;
};

/// Returns the flow on each arc that meets the supplies, which sum to zero, at minimum cost. Arcs are sorted
/// by `from`.
std::optional<std::vector<std::int64_t>> min_cost_flow(const std::vector<std::int64_t>& supplies,
                                                       const std::vector<Arc>& arcs);

/// Returns for each edge whether it is in a perfect matching of minimum cost. Directions and capacities are
/// ignored.
std::optional<std::vector<bool>> min_cost_perfect_matching(int node_count, const std::vector<Arc>& edges);

}  // namespace factorloom::lemon_algorithms
