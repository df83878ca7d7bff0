#include "factorloom/flow/max_flow.hpp"

#include "sink_forest.hpp"

namespace factorloom {
namespace {

constexpr Index visits_per_frontier_node = 30;  // an empirical lower estimate

}  // namespace

template <class Network>
bool MaxFlow<Network>::solve(Network& network, FlowStart start, const std::function<bool()>& interrupted) {
  margin_ = network.margin();
  const Index size = network.node_count() + 2 * margin_;
  std::int32_t* levels = levels_.at_least(size) + margin_;
  auto* parents = parents_.at_least(size) + margin_;
  const std::function<bool()> must_stop = [&] { return interrupted && interrupted(); };

  for (const FlowStage* stage = &Network::stages[start == FlowStart::cold ? 1 : 0];; ++stage) {
    for (Index done = 0; done < stage->sweeps && !must_stop(); done += network.sweeps_per_batch())
      network.relax(network.sweeps_per_batch(), stage->damping);
    SinkForest forest(network, levels, parents, must_stop);
    const bool is_last = start == FlowStart::careful || stage->visits_per_node == infinity;
    const Index budget =
        is_last ? 0 : 2000 + std::llround(stage->visits_per_node * static_cast<double>(network.node_count()));
    const bool exceeds_budget = visits_per_frontier_node * forest.frontier_size() > budget;
    while (!forest.is_finished()) {
      if (forest.is_interrupted() || must_stop()) {
        // A node with remaining excess is more likely to be on the source side.
        for (Index v = 0; v < network.node_count(); ++v)
          levels[v] = network.excess()[v] > 0 ? 0 : std::max(levels[v], 0);
        return false;
      }
      if (!is_last && (exceeds_budget || forest.visits() > budget)) break;
      forest.advance();
    }
    if (forest.is_finished()) return true;
  }
}

template class MaxFlow<GridNetwork<std::int32_t>>;
template class MaxFlow<GridNetwork<double>>;
template class MaxFlow<SparseNetwork>;

}  // namespace factorloom
