#pragma once

#include "factorloom/registry.hpp"

namespace factorloom {

struct DualDecompositionOptions {
  /// The maximum number of iterations. 0 means no limit under a time limit, and otherwise about a minute of
  /// work.
  Index iterations = 0;
  /// The relative distance of the bound from the linear relaxation at which the solver stops.
  double tolerance = 1e-5;
  /// Whether a cardinality factor on top of a cut, a tree or a matching is solved by a search on its single
  /// multiplier.
  bool exact_parts = true;
  /// The relative gap above which flow packing and a short branch and bound tighten the bound of that search.
  double branch_above = 0.01;

  void read(OptionReader& reader);
};

/// Computes MAP for any mix of factors that have min messages, a MAP oracle or a cut encoding, or are small
/// enough to enumerate. The lower bound converges to that of the linear relaxation in which the factors agree
/// on each variable's marginals. The labeling violates no hard constraint; if none was found, the status is
/// `unknown`.
class DualDecomposition final : public Solver {
 public:
  explicit DualDecomposition(DualDecompositionOptions options = {});
  std::string name() const override { return "dual_decomposition"; }

 private:
  Verdict plan(const Run& run) const override;

  DualDecompositionOptions options_;
};

}  // namespace factorloom
