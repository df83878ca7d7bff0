#pragma once

#include "factorloom/kernels/random.hpp"
#include "factorloom/search/incremental_evaluator.hpp"
#include "factorloom/search/subsolver.hpp"

namespace factorloom::search {

/// Simulated annealing with single-variable moves. It restarts alternately from the best labeling and from a
/// random one, with run lengths that follow the ruler sequence.
class SimulatedAnnealing final : public Subsolver {
 public:
  /// The network must outlive this object.
  SimulatedAnnealing(const CostFunctionNetwork& network, Random random);
  void advance(TimeSlice& time_slice) override;

 private:
  void start_run(TimeSlice& time_slice);
  void measure_scale();
  Index sweep(double temperature, WorkCounter& counter);

  const CostFunctionNetwork& network_;
  Random random_;
  IncrementalEvaluator evaluator_;
  double scale_ = 0;          // the median cost of the cheapest move from a good labeling
  std::vector<float> noise_;  // exponentially distributed
  Index runs_ = 0;
  Index sweeps_left_ = 0;
  Index idle_sweeps_ = 0;
  double temperature_ = 0;
  double cooling_ = 1;
};

}  // namespace factorloom::search
