#pragma once

#include "factorloom/registry.hpp"

namespace factorloom {

struct TreeReweightedOptions {
  /// The solver has converged when the forests' marginals differ from their mean by at most this, on average.
  double tolerance = 1e-5;
  Index iterations = 500;
  /// The work limit in estimated seconds on one core, if there is no time limit. At least one iteration runs.
  double seconds = 10;

  void read(OptionReader& reader);
};

/// Computes a deterministic upper bound on log Z and its pseudo-marginals. The bound is the mean log Z of
/// forests whose mean energy is the model's (Wainwright, Jaakkola and Willsky 2005). It uses the factors'
/// specialized messages, so it applies to models that are too large to tabulate.
class TreeReweighted final : public Solver {
 public:
  explicit TreeReweighted(const TreeReweightedOptions& options = {});
  std::string name() const override { return "tree_reweighted"; }

 private:
  Verdict plan(const Run& run) const override;
  TreeReweightedOptions options_;
};

void register_tree_reweighted(Registry& registry);

}  // namespace factorloom
