#pragma once

#include "factorloom/registry.hpp"

namespace factorloom {

struct GibbsOptions {
  /// The number of sweeps for marginals and MAP. 0 selects 2000, or fewer if they would take over 10 s.
  Index iterations = 0;
  Index burn_in = 100;  ///< The number of discarded initial sweeps; at most `iterations` are used.
  Index thinning = 5;   ///< The number of sweeps between two samples.

  void read(OptionReader& reader);
};

/// Single-site Gibbs sampling computes marginals, correlated samples, and MAP by annealing. It gives no
/// guarantee: hard constraints can disconnect the state space. A chain that finds no allowed labeling
/// continues from the best allowed labeling in which all labels are equal, if there is one.
class Gibbs final : public Solver {
 public:
  explicit Gibbs(const GibbsOptions& options = {});
  std::string name() const override { return "gibbs"; }

 private:
  Verdict plan(const Run& run) const override;
  GibbsOptions options_;
};

void register_gibbs(Registry& registry);

}  // namespace factorloom
