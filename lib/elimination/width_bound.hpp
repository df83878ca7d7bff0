#pragma once

#include "factorloom/elimination/ordering.hpp"

namespace factorloom {

/// Returns true only if every elimination order has a clique of more than `entries` entries. It takes a few
/// passes over the edges, and detects random graphs and codes but not lattices.
bool proves_clique_larger_than(const InteractionGraph& graph, double entries);

}  // namespace factorloom
