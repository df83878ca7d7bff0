#pragma once

#include "disagreement_graph.hpp"

namespace factorloom::dual {

/// Selects a node set of low energy whose total size is about `target`, which lies strictly between 0 and the
/// size of the graph. Returns a flag for each node, or an empty vector if the run is interrupted.
///
/// This is multilevel graph partitioning: strongly connected nodes are contracted, regions grow from many
/// seeds on the coarsest graph, and the best of them are refined on each finer one.
std::vector<char> bisect(const Run& run, const SizedGraph& graph, Index target);

}  // namespace factorloom::dual
