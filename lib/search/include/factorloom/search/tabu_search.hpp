#pragma once

#include "factorloom/kernels/random.hpp"
#include "factorloom/search/incremental_evaluator.hpp"
#include "factorloom/search/subsolver.hpp"

namespace factorloom::search {

/// Tabu search. Each step makes the best single-variable move, except to a label that was left within the
/// tenure, unless that move gives a new best labeling.
class TabuSearch final : public Subsolver {
 public:
  /// Returns whether the network is small or dense enough for steps that scan every label.
  static bool is_applicable(const CostFunctionNetwork& network);

  /// The network must outlive this object.
  TabuSearch(const CostFunctionNetwork& network, Random random);
  void advance(TimeSlice& time_slice) override;

 private:
  void start_run(TimeSlice& time_slice);
  void step(WorkCounter& counter);

  const CostFunctionNetwork& network_;
  Random random_;
  IncrementalEvaluator evaluator_;
  std::vector<Index> tabu_until_;  // by label
  std::vector<Label> best_;        // of this run
  double gap_to_best_ = 0;
  Index steps_ = 0;
  Index last_step_ = 0;  // of this run, unless it improves
  Index runs_ = 0;
  int tenure_ = 0;
};

}  // namespace factorloom::search
