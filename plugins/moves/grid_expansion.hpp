#pragma once

#include "energy_change.hpp"
#include "factorloom/flow/max_flow.hpp"
#include "metric_grid.hpp"

namespace factorloom::moves {

/// Expansion moves on an implicit grid. A move is found with costs rounded to integers, and evaluated with
/// the original costs.
class GridExpansion {
 public:
  /// `labels` must outlive this object. The flow of each label is cached if all fit in `available_bytes`,
  /// which saves time and changes no result.
  GridExpansion(const MetricGrid& grid, Array unaries, std::vector<Label> order, double available_bytes,
                std::vector<Label>& labels);

  /// Excludes the cached flows.
  static double estimate_memory_bytes(const MetricGrid& grid);

  /// Applies the best expansion of `order[position]` if it is an improvement.
  EnergyChange expand_label(Index position, const std::function<bool()>& interrupted);

  /// The factors along one step of the network.
  struct Edges {
    Buffer<float> weights;  ///< scaled, by the edge's first site; zero where there is no edge
    float truncation = 0;
    /// By position in `order`: the forward residuals of the label's last move, if cached.
    std::vector<Buffer<std::int32_t>> residuals;
  };

 private:
  float round_unary(Index site, double unary) const {
    return static_cast<float>(std::min(scale_ * (unary - min_unaries_[site]), 1e30));
  }
  const float* get_rounded_unaries(Index position);
  void build_network(Index position);
  EnergyChange evaluate_move(Label label) const;
  void cache_flow(Index position);

  Array unaries_;
  std::vector<Label> order_;
  Label label_count_;
  double scale_;
  bool caches_flows_;
  std::vector<Label>& labels_;
  Index row_size_;               // the site count, plus padding for the last vector
  Buffer<float> padded_labels_;  // also padded by the network's margin
  Buffer<double> min_unaries_;
  Buffer<float> current_unaries_;  // rounded
  Buffer<float> batch_;            // rounded unaries, one row per position in a batch
  Index batch_start_ = -1;
  std::vector<Edges> edges_;
  std::vector<Variable> switched_;
  GridNetwork<std::int32_t> network_;
  MaxFlow<GridNetwork<std::int32_t>> flow_;
};

}  // namespace factorloom::moves
