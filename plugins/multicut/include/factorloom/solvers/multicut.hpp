#pragma once

#include "factorloom/registry.hpp"

namespace factorloom {

struct MulticutOptions {
  /// The search stops after this many consecutive non-improving rounds, or ten times as many under a time
  /// limit.
  Index patience = 4;

  void read(OptionReader& reader);
};

/// MAP for correlation clustering: Potts terms of either sign, no unaries, and at least as many labels as
/// variables, so that a labeling is just a partition into regions.
///
/// A multilevel local search moves variables and groups of variables to an adjacent region or a new one,
/// which merges and splits regions. Each round recombines the best partition with new ones that are found on
/// perturbed weights. The lower bound packs cycles that have one repulsive edge (Lange, Karrenbauer and
/// Andres, 2018).
class Multicut final : public Solver {
 public:
  explicit Multicut(const MulticutOptions& options = {});
  std::string name() const override { return "multicut"; }

 private:
  Verdict plan(const Run& run) const override;
  MulticutOptions options_;
};

void register_multicut(Registry& registry);

}  // namespace factorloom
