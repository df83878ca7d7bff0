#pragma once

#include "factorloom/run.hpp"
#include "signed_graph.hpp"

namespace factorloom::multicut {

/// Returns a lower bound on the cut cost of any partition, up to rounding. It visits about `max_arc_visits`
/// arcs, and the bound stays valid if the run is interrupted.
double compute_cycle_bound(const SignedGraph& graph, const Run& run, double max_arc_visits);

}  // namespace factorloom::multicut
