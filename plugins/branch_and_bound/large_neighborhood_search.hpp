#pragma once

#include "factorloom/kernels/random.hpp"
#include "factorloom/search/subsolver.hpp"

namespace factorloom::search::bnb {

/// Large-neighborhood search. It frees a connected set of variables, fixes the others at the best labeling,
/// and solves that subproblem by branch and bound. The set size adapts to a slowly growing work limit.
class LargeNeighborhoodSearch final : public Subsolver {
 public:
  /// The network must outlive this object.
  LargeNeighborhoodSearch(const CostFunctionNetwork& network, double memory, Random random);
  void advance(TimeSlice& time_slice) override;

 private:
  int choose_center(const EliteSolution& best);
  std::vector<int> grow_neighborhood(int center);

  const CostFunctionNetwork& network_;
  double memory_;
  Random random_;
  std::vector<bool> reached_;
  double size_ = 12;
  double work_per_search_ = 1e5;
  double stalled_visits_ = 0;  // variables freed since the last improvement
};

}  // namespace factorloom::search::bnb
