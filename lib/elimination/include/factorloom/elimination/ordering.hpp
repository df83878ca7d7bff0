#pragma once

#include "factorloom/run.hpp"

namespace factorloom {

/// The graph in which two variables are adjacent if they share a table.
struct InteractionGraph {
  std::vector<Label> label_counts;
  std::vector<std::pair<int, int>> edges;  ///< may contain duplicates
  std::vector<bool> is_last;               ///< if not empty, marks the vertices to eliminate last

  bool operator==(const InteractionGraph&) const = default;
};

struct Ordering {
  std::vector<int> vertices;  ///< in order of elimination
  double entries = infinity;  ///< of all the cliques; infinite if no usable order was found
  double work = 0;            ///< estimated nanoseconds to compute this order, excluding other attempts
};

/// Estimated nanoseconds for each entry of a clique, in one pass.
inline constexpr double work_per_entry = 1;

/// Searches by randomized greedy elimination (min-fill, weighted min-fill and sweeps), restarted on the whole
/// graph and on its largest cliques until the search has cost `fraction` of a pass over the best order.
Ordering find_ordering(const InteractionGraph& graph, double fraction, const Run& run);

/// Like `find_ordering`, but starts from the order `vertices` and uses about `work` nanoseconds.
Ordering improve_ordering(const InteractionGraph& graph, std::span<const int> vertices, double work,
                          std::uint64_t seed, const Run& run);

/// Returns an order for a graph of any treewidth, for methods that split its cliques. It follows min-fill,
/// randomized unless `seed` is 0, for up to `work` nanoseconds and `bytes` of memory. Any remaining vertices
/// are then sorted by degree, and `entries` is infinite.
Ordering find_budgeted_ordering(const InteractionGraph& graph, double work, double bytes, std::uint64_t seed,
                                const Run& run);

/// Eliminates in the given order, and then any vertices that it lacks.
Ordering evaluate_ordering(const InteractionGraph& graph, std::span<const int> vertices);

}  // namespace factorloom
