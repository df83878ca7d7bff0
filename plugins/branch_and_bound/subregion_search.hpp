#pragma once

#include <map>

#include "factorloom/search/subsolver.hpp"
#include "relaxation.hpp"

namespace factorloom::search::bnb {

/// Searches only the subregions where the relaxation and the best labeling disagree (after Savchynskyy and
/// others, 2013). Each is solved with its boundary variables relaxed, so the optima add up to a lower bound.
/// A subregion grows wherever its optimum differs from the best labeling.
class SubregionSearch final : public Subsolver {
 public:
  /// The arguments must outlive this object.
  SubregionSearch(const CostFunctionNetwork& network, const RegionGraph& regions, const Dual& start,
                  double memory);

  void advance(TimeSlice& time_slice) override;
  double bound() const override { return bound_; }
  bool is_useful() const override { return failures_ < max_failures; }

 private:
  // The limit on attempts whose subregions merged into most of the network.
  static constexpr int max_failures = 3;

  void ascend(TimeSlice& time_slice);
  void begin_pass(TimeSlice& time_slice);
  void solve_region(const std::vector<int>& variables, TimeSlice& time_slice);
  void mark_neighbors(int v, std::vector<bool>& marks) const;

  const CostFunctionNetwork& network_;
  const RegionGraph& regions_;
  const Dual& start_;
  double memory_;
  Dual dual_;
  DualAscent ascent_;
  Index iterations_ = 0;
  Index next_attempt_ = 16;  // in iterations
  double ascent_work_ = 0;
  int failures_ = 0;
  double bound_ = -infinity;

  // An attempt makes passes over the regions of one reparameterization.
  CostFunctionNetwork snapshot_;
  double remaining_work_ = 0;
  double work_per_variable_ = 0;
  std::vector<bool> grown_;
  std::map<std::vector<int>, double> optima_;  // lower bounds on the regions that have been solved
  std::vector<std::vector<int>> pending_;
  Index region_count_ = 0;
  double pass_bound_ = 0;
};

}  // namespace factorloom::search::bnb
