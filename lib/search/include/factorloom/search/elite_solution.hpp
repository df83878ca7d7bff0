#pragma once

#include "factorloom/runtime/work_counter.hpp"
#include "factorloom/search/cost_function_network.hpp"

namespace factorloom::search {

/// The best labeling of a network so far, which absorbs other labelings by partition crossover. Unlike an
/// `Incumbent`, it moves across plateaus, and ranks forbidden labelings by their number of forbidden terms.
class EliteSolution {
 public:
  /// The network must outlive this object.
  EliteSolution(const CostFunctionNetwork& network, std::vector<Label> labels);

  const std::vector<Label>& labels() const { return labels_; }
  double energy() const { return energy_; }

  /// Adopts `other` on each connected component of the difference where it is no worse, so that the result is
  /// at least as good as both labelings. Returns whether that was a strict improvement.
  bool recombine(Labels other, WorkCounter& counter);

 private:
  const CostFunctionNetwork* network_;
  std::vector<Label> labels_;
  double energy_;
};

}  // namespace factorloom::search
