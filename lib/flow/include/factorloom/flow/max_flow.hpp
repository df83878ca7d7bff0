#pragma once

#include <functional>

#include "factorloom/flow/grid_network.hpp"
#include "factorloom/flow/sparse_network.hpp"

namespace factorloom {

/// The initial strategy of `MaxFlow::solve`. All give the same cut, up to rounding.
enum class FlowStart : std::uint8_t {
  /// Sweeps of over-relaxation first, which route most of the flow at a lower cost than a search.
  cold,
  /// A search first, and sweeps only if that exceeds its limit. For a solved network after a small change.
  warm,
  /// No sweeps. A sweep can move a flow as large as the maximum capacity through any node, whereas the search
  /// moves large flows only through nodes whose side they decide, so rounding never hides small costs.
  careful,
};

/// Finds a minimum cut of a `GridNetwork` or a `SparseNetwork`. The flow stays in the network, as excesses
/// and residual capacities; to reuse it, change the excesses and solve again.
template <class Network>
class MaxFlow {
 public:
  using Node = typename Network::Node;

  /// Pushes flow until no positive excess can reach a negative one. Returns false if `interrupted` returned
  /// true first; `sides` is then a heuristic cut.
  bool solve(Network& network, FlowStart start = FlowStart::cold,
             const std::function<bool()>& interrupted = {});

  /// By node: positive on the sink's side, and zero on the source's. Of the minimum cuts, this is the one
  /// with the fewest nodes on the sink's side.
  const std::int32_t* sides() const { return levels_.data() + margin_; }

 private:
  Index margin_ = 0;
  Buffer<std::int32_t> levels_;
  Buffer<typename Network::Arc> parents_;
};

extern template class MaxFlow<GridNetwork<std::int32_t>>;
extern template class MaxFlow<GridNetwork<double>>;
extern template class MaxFlow<SparseNetwork>;

}  // namespace factorloom
