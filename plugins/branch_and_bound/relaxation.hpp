// The dual of the linear relaxation. Costs move between factors and nodes without changing any energy, and
// their minima move into the bound. All remaining costs stay non-negative, so the rounding errors on good
// labelings stay small relative to the gap, however large some entries are.
#pragma once

#include "region_graph.hpp"

namespace factorloom::search::bnb {

/// One reparameterization of a network. A label is removed by making its cost infinite.
struct Dual {
  Dual() = default;
  Dual(const CostFunctionNetwork& network, const RegionGraph& regions);
  /// Returns costs in the network's layout, which give the same energies with `bound` as the constant.
  std::vector<double> get_network_costs(const CostFunctionNetwork& network, const RegionGraph& regions) const;

  std::vector<double> costs;
  std::vector<std::uint8_t> retired;  ///< Flags the nodes, then the factors, that send no more messages.
  double bound = 0;                   ///< infinite if no labeling is below the cutoff
};

/// The nodes and edges that a sweep visits.
struct Schedule {
  struct Edge {
    int table = 0;
    const RegionGraph::Projection* projection = nullptr;
  };
  struct Step {
    int first = 0;
    int count = 0;
    int first_edge = 0;
    int end_edge = 0;
    int backward_count = 0;  ///< The number of leading edges, whose factors also have an earlier node.
    int forward_count = 0;   ///< The number of trailing edges, whose factors also have a later node.
    int variable = -1;
  };

  std::vector<Step> steps;
  std::vector<Edge> edges;
  std::vector<double> scratch;
  std::vector<double> beliefs;  ///< of the variables' labels, above the bound, as of the last sweep
};

/// Raises the bound by sequential reweighted message passing (Kolmogorov 2015), and removes labels whose
/// belief reaches the cutoff. It holds only scratch memory, for one dual at a time.
class DualAscent {
 public:
  /// Builds the schedule. Call it first, and again after removing labels. The arguments must outlive their
  /// use.
  void attach(const CostFunctionNetwork& network, const RegionGraph& regions, Dual& dual,
              WorkCounter& counter);
  /// Runs a forward and a backward sweep, and returns the number of removed labels.
  Index iterate(double cutoff, WorkCounter& counter);
  /// Chooses labels greedily in variable order. Returns an empty vector once their energy reaches a finite
  /// `cutoff`.
  std::vector<Label> decode(double cutoff, WorkCounter& counter);

  /// These describe the dual as it was at `attach`.
  Label live_labels(int v) const { return live_[v]; }
  bool is_active(int factor) const { return dual_->retired[regions_->nodes.size() + factor] == 0; }
  /// Returns the fraction of the table entries that are still live.
  double live_fraction() const { return live_fraction_; }

  std::span<const double> beliefs(int v) const {
    return std::span(schedule_.beliefs).subspan(network_->label_offsets[v], network_->label_counts[v]);
  }

 private:
  struct Extent {  // of a factor's edges to nodes that are not retired
    int first_node = -1;
    int last_node = -1;
  };

  bool retire_if_fixed(int n);
  void retire_fixed_nodes();
  void retire_inactive_factors();
  void list_steps();

  const CostFunctionNetwork* network_ = nullptr;
  const RegionGraph* regions_ = nullptr;
  Dual* dual_ = nullptr;
  Schedule schedule_;
  std::vector<Extent> extents_;
  std::vector<Label> live_;
  std::vector<int> offsets_;
  std::vector<double> sums_;
  double live_fraction_ = 1;
  double sweep_work_ = 0;
  Index removed_ = 0;  // labels, since `attach`
};

}  // namespace factorloom::search::bnb
